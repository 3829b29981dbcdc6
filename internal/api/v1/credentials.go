package v1

type oAuth2 struct {
	TokenURL     string `json:"token_url"`
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret" doc:"Shown as ***, which when sent back keeps it."`
	Scope        string `json:"scope,omitempty" doc:"Scopes, with spaces between."`
	Audience     string `json:"audience,omitempty"`
}

type webhookTLS struct {
	ClientCertificate string `json:"client_certificate,omitempty" doc:"In PEM form, followed by any intermediates."`
	ClientKey         string `json:"client_key,omitempty" doc:"In PEM form. Shown as ***, which when sent back keeps it."`
	CA                string `json:"ca,omitempty" doc:"In PEM form. The receiver's certificate must then come from it."`
}

type destination struct {
	Type            string   `json:"type" doc:"rabbitmq, kafka, sqs or s3, if the operator allows it."`
	URL             string   `json:"url,omitempty" doc:"rabbitmq: amqps://user:password@host/vhost."`
	Exchange        string   `json:"exchange,omitempty" doc:"rabbitmq."`
	RoutingKey      string   `json:"routing_key,omitempty" doc:"rabbitmq."`
	Brokers         []string `json:"brokers,omitempty" doc:"kafka: hosts with their ports."`
	Topic           string   `json:"topic,omitempty" doc:"kafka."`
	TLS             *bool    `json:"tls,omitempty" doc:"kafka."`
	Mechanism       string   `json:"mechanism,omitempty" doc:"kafka: plain, scram-sha-256 or scram-sha-512."`
	Username        string   `json:"username,omitempty" doc:"kafka."`
	Password        string   `json:"password,omitempty" doc:"kafka. Shown as ***."`
	QueueURL        string   `json:"queue_url,omitempty" doc:"sqs."`
	Bucket          string   `json:"bucket,omitempty" doc:"s3."`
	Prefix          string   `json:"prefix,omitempty" doc:"s3."`
	Endpoint        string   `json:"endpoint,omitempty" doc:"s3, other than at AWS."`
	Addressing      string   `json:"addressing,omitempty" doc:"s3: path or virtual, for the bucket's name in the path or in the host. With an endpoint the default is path."`
	Region          string   `json:"region,omitempty" doc:"sqs and s3."`
	AccessKeyID     string   `json:"access_key_id,omitempty" doc:"sqs and s3."`
	SecretAccessKey string   `json:"secret_access_key,omitempty" doc:"sqs and s3. Shown as ***."`
	SessionToken    string   `json:"session_token,omitempty" doc:"sqs and s3. Shown as ***."`
}
