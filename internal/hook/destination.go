package hook

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Destination is a queue or a bucket that a webhook has in place of a URL, or that a source reads. The zero value is none.
// Each type takes some of the fields. Its JSON is a stored format.
type Destination struct {
	Type string `json:"type"`

	URL        string `json:"url,omitempty"`
	Exchange   string `json:"exchange,omitempty"`
	RoutingKey string `json:"routing_key,omitempty"`

	Brokers   []string `json:"brokers,omitempty"`
	Topic     string   `json:"topic,omitempty"`
	TLS       *bool    `json:"tls,omitempty"`
	Mechanism string   `json:"mechanism,omitempty"`
	Username  string   `json:"username,omitempty"`
	Password  string   `json:"password,omitempty"`

	QueueURL        string `json:"queue_url,omitempty"`
	Bucket          string `json:"bucket,omitempty"`
	Prefix          string `json:"prefix,omitempty"`
	Endpoint        string `json:"endpoint,omitempty"`
	Addressing      string `json:"addressing,omitempty"`
	Region          string `json:"region,omitempty"`
	AccessKeyID     string `json:"access_key_id,omitempty"`
	SecretAccessKey string `json:"secret_access_key,omitempty"`
	SessionToken    string `json:"session_token,omitempty"`
}

// IsZero reports whether there is none.
func (d Destination) IsZero() bool { return d.Type == "" && reflect.ValueOf(d).IsZero() }

// OrNil returns nil where there is none.
func (d Destination) OrNil() *Destination {
	if d.IsZero() {
		return nil
	}
	return &d
}

func (d *Destination) secrets() []*string {
	return []*string{&d.Password, &d.SecretAccessKey, &d.SessionToken}
}

// Masked returns what may be shown.
func (d Destination) Masked() Destination {
	for _, secret := range d.secrets() {
		if *secret != "" {
			*secret = Masked
		}
	}
	d.URL = MaskURL(d.URL)
	return d
}

// Unmasked returns d with the stored credentials in place of the masked ones. They go to no other host, where whoever moved them could read them.
func (d Destination) Unmasked(stored Destination) (Destination, error) {
	const again = "must have its credentials given again when its host changes, or its TLS is turned off"
	if d.URL == MaskURL(stored.URL) {
		d.URL = stored.URL
	} else if strings.Contains(d.URL, "://"+Masked+"@") {
		return d, Invalid("destination", again)
	}
	hasMoved := d.Type != stored.Type || !slices.Equal(d.Brokers, stored.Brokers) || d.QueueURL != stored.QueueURL || d.Endpoint != stored.Endpoint ||
		d.TLS != nil && !*d.TLS && stored.TLS != nil && *stored.TLS
	for i, secret := range d.secrets() {
		if *secret == Masked && hasMoved {
			return d, Invalid("destination", again)
		} else if *secret == Masked {
			*secret = *stored.secrets()[i]
		}
	}
	return d, nil
}

// CheckFields accepts plain text in the fields named, which are all required unless they end in "?", and nothing in any other.
func (d *Destination) CheckFields(names ...string) error {
	const longest = 4096
	for field, value := range reflect.ValueOf(*d).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isRequired := name == "type" || slices.Contains(names, name)
		switch {
		case value.IsZero() && isRequired:
			return Invalid(name, "is required")
		case !value.IsZero() && !isRequired && !slices.Contains(names, name+"?"):
			return Invalid(name, "is not a field of the type %s", d.Type)
		case value.Kind() == reflect.String:
			if err := cmp.Or(checkText(name, value.String(), longest, ""), CheckPasted(name, value.String())); err != nil {
				return err
			}
		}
	}
	return nil
}
