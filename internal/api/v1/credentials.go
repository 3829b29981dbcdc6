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
