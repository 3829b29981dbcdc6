# Three nodes on PostgreSQL. docs/operating/installing.md says how to start it.
services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: arauto
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username arauto
      interval: 2s
      retries: 30
    restart: unless-stopped

  arauto:
    build: .
    deploy: { replicas: 3 }
    ports: ["127.0.0.1:8080-8082:8080"]
    environment:
      ARAUTO_DATABASE_URL: postgres://arauto:${POSTGRES_PASSWORD}@postgres/arauto
      ARAUTO_MASTER_KEY: ${ARAUTO_MASTER_KEY:?set it in .env}
      ARAUTO_OPERATOR_KEY: ${ARAUTO_OPERATOR_KEY:?set it in .env}
      ARAUTO_PUBLIC_URL: ${ARAUTO_PUBLIC_URL:-http://127.0.0.1:8080}
    depends_on:
      postgres: { condition: service_healthy }
    stop_grace_period: 90s
    restart: unless-stopped

volumes:
  postgres:
