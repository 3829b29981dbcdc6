package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// fillWebhook shows a webhook's settings in the form.
func (v *visit) fillWebhook(webhook *hook.Webhook) {
	unlessZero := func(value float64) string {
		if value == 0 {
			return ""
		}
		return v.decimal(value)
	}
	masked := webhook.Credentials.Masked()
	values := map[string]string{
		"description": webhook.Description, "payload": string(webhook.Payload), "profile": webhook.Profile, "ordering": string(webhook.Ordering),
		"max_in_flight": strconv.Itoa(webhook.MaxInFlight), "max_requests_per_second": unlessZero(webhook.MaxRequestsPerSecond), "filter": webhook.Filter,
		"batch_max_events": unlessZero(float64(webhook.Batch.MaxEvents)), "batch_max_wait_ms": unlessZero(float64(webhook.Batch.MaxWaitMS)), "api_version": webhook.APIVersion,
		"transform_body": webhook.Transform.Body, "transform_content_type": webhook.Transform.ContentType, "headers": masked.Headers.String(),
		"channels": strings.Join(webhook.Channels, ", "),
	}
	for name, value := range credentialInputs(&masked) {
		values[name] = *value
	}
	destination := webhook.Destination.Masked()
	for name, value := range destinationInputs(&destination) {
		values[destination.Type+"_"+name] = *value
	}
	if values["destination_type"], values[destination.Type+"_brokers"] = destination.Type, strings.Join(destination.Brokers, ", "); destination.IsZero() {
		values["url"] = hook.MaskURL(webhook.URL)
	} else if destination.TLS != nil {
		values[destination.Type+"_tls"] = strconv.FormatBool(*destination.TLS)
	}
	v.fill(values)
	if v.form.Values["types"] = rest.Strings(webhook.Patterns); slices.Contains(webhook.Patterns, "*") {
		v.form.Set("types", "*")
	}
}

// decimal writes a number as the form reads it.
func (v *visit) decimal(value float64) string {
	return strings.Replace(strconv.FormatFloat(value, 'f', -1, 64), ".", v.decimalMark(), 1)
}

func (v *visit) decimalMark() string {
	if v.locale() == hook.BrazilianPortuguese {
		return ","
	}
	return "."
}

func credentialInputs(c *hook.Credentials) map[string]*string {
	return map[string]*string{
		"oauth2_token_url": &c.OAuth2.TokenURL, "oauth2_client_id": &c.OAuth2.ClientID, "oauth2_client_secret": &c.OAuth2.ClientSecret,
		"oauth2_scope": &c.OAuth2.Scope, "oauth2_audience": &c.OAuth2.Audience,
		"tls_client_certificate": &c.TLS.ClientCertificate, "tls_client_key": &c.TLS.ClientKey, "tls_ca": &c.TLS.CA,
	}
}

func destinationInputs(d *hook.Destination) map[string]*string {
	return map[string]*string{
		"url": &d.URL, "exchange": &d.Exchange, "routing_key": &d.RoutingKey, "topic": &d.Topic, "mechanism": &d.Mechanism, "username": &d.Username, "password": &d.Password,
		"queue_url": &d.QueueURL, "bucket": &d.Bucket, "prefix": &d.Prefix, "endpoint": &d.Endpoint, "region": &d.Region,
		"addressing":    &d.Addressing,
		"access_key_id": &d.AccessKeyID, "secret_access_key": &d.SecretAccessKey, "session_token": &d.SessionToken,
	}
}

// destination reads the inputs of the chosen type alone.
func (v *visit) destination() *hook.Destination {
	kind := v.form.Get("destination_type")
	if kind == "" {
		return nil
	}
	destination := &hook.Destination{Type: kind}
	for name, value := range destinationInputs(destination) {
		*value = v.form.text(kind + "_" + name)
	}
	if brokers := v.form.words(kind + "_brokers"); len(brokers) > 0 {
		destination.Brokers = brokers
	}
	if text := v.form.Get(kind + "_tls"); text != "" {
		destination.TLS = new(text == "true")
	}
	return destination
}

// destinationFields describes the inputs of each type that is allowed.
func (v *visit) destinationFields() map[string][]field {
	fields := map[string][]field{}
	for kind, names := range v.DestinationFields {
		for _, name := range names {
			name, isOptional := strings.CutSuffix(name, "?")
			input := v.choice("destination_"+name, nil, nil)
			if input.Name, input.Value = kind+"_"+name, v.form.Get(kind+"_"+name); kind != v.form.Get("destination_type") {
				input.Error = ""
			}
			if isOptional {
				input.Hint = strings.TrimSpace(v.say("console.label.optional") + " " + input.Hint)
			}
			if name == "tls" {
				input.Choices = []string{"", "true", "false"}
				input.Labels = map[string]string{"": v.say("console.choice.tls_auto"), "true": v.say("console.choice.tls_on"), "false": v.say("console.choice.tls_off")}
			}
			fields[kind] = append(fields[kind], input)
		}
	}
	return fields
}

// chosenPatterns lets any type that is ticked or typed win over "all events", which starts ticked.
func (v *visit) chosenPatterns() []string {
	chosen := append(slices.DeleteFunc(slices.Clone(v.form.Values["types"]), func(pattern string) bool { return pattern == "*" }), v.form.words("events")...)
	if len(chosen) == 0 {
		return v.form.Values["types"]
	}
	return chosen
}

func (v *visit) transform() hook.Transform {
	if !v.form.HasAny("transform_body") {
		return hook.Transform{}
	}
	return hook.Transform{Body: v.form.Get("transform_body"), ContentType: v.form.text("transform_content_type")}
}

func (v *visit) webhookChange() (change service.WebhookChange, _ error) {
	get := func(name string) *string { return new(v.form.text(name)) }
	var credentials hook.Credentials
	for name, value := range credentialInputs(&credentials) {
		*value = *get(name)
	}
	headers, headersErr := hook.ParseHeaders(strings.Split(v.form.Get("headers"), "\n"))
	inFlight, inFlightErr := v.whole("max_in_flight")
	batchSize, batchErr := v.whole("batch_max_events")
	batchWait, waitErr := v.whole("batch_max_wait_ms")
	change = service.WebhookChange{
		Destination: v.destination(), Events: new(v.chosenPatterns()), Filter: get("filter"), Description: get("description"), Profile: rest.OrNull(*get("profile")),
		Payload: (*hook.Payload)(get("payload")), Ordering: rest.OrNull(hook.Ordering(*get("ordering"))), MaxInFlight: &inFlight,
		APIVersion: get("api_version"), Transform: new(v.transform()), Batch: &hook.Batch{MaxEvents: batchSize, MaxWaitMS: batchWait},
		Channels: new(hook.Channels(v.form.words("channels"))), Headers: &headers, OAuth2: &credentials.OAuth2, TLS: &credentials.TLS,
	}
	if change.Destination == nil {
		change.URL, change.Destination = get("url"), new(hook.Destination)
	}
	if text := *get("max_requests_per_second"); text != "" || v.webhookID() != "" {
		// The other mark groups thousands in this language, or is a slip; either guess could be a thousand times off.
		rate, err := strconv.ParseFloat(strings.Replace("0"+text, v.decimalMark(), ".", 1), 64)
		if err != nil || strings.Trim(text, "0123456789"+v.decimalMark()) != "" {
			return change, hook.Invalid("max_requests_per_second", "must be a number")
		}
		change.MaxRequestsPerSecond = &rate
	}
	return change, cmp.Or(headersErr, inFlightErr, batchErr, waitErr)
}
