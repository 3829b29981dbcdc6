FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /arauto ./cmd/arauto && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /arauto /usr/bin/arauto
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# There is no /tmp, and the volume stays writable under --read-only.
ENV ARAUTO_LISTEN=0.0.0.0:8080 ARAUTO_DATA_DIR=/data TMPDIR=/data SQLITE_TMPDIR=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/usr/bin/arauto"]
CMD ["serve"]
