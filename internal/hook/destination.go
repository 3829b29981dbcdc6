package hook

import (
	"reflect"
	"slices"
	"strings"
)

// Destination is a queue or a bucket that a webhook has in place of a URL, or that a source reads. The zero value
// means none. Each type uses some of the fields. Its JSON is a stored format.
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

// IsZero reports whether there is no destination.
func (d Destination) IsZero() bool { return d.Type == "" && reflect.ValueOf(d).IsZero() }

// OrNil returns nil if there is no destination.
func (d Destination) OrNil() *Destination {
	if d.IsZero() {
		return nil
	}
	return &d
}

func (d *Destination) secrets() []*string {
	return []*string{&d.Password, &d.SecretAccessKey, &d.SessionToken}
}

// Masked returns a copy of the destination that is safe to show.
func (d Destination) Masked() Destination {
	for _, secret := range d.secrets() {
		if *secret != "" {
			*secret = Masked
		}
	}
	d.URL = MaskURL(d.URL)
	return d
}

// Unmasked returns d with the stored credentials in place of the masked ones. It never gives them to another host,
// because whoever changed the host could then read them.
func (d Destination) Unmasked(stored Destination) (Destination, error) {
	const giveAgain = "must have its credentials given again when its host changes, or its TLS is turned off"

	if d.URL == MaskURL(stored.URL) {
		d.URL = stored.URL
	} else if strings.Contains(d.URL, "://"+Masked+"@") {
		return Destination{}, Invalid("destination", giveAgain)
	}

	storedSecrets := stored.secrets()
	for i, secret := range d.secrets() {
		if *secret != Masked {
			continue
		}
		if d.couldExposeSecretsOf(&stored) {
			return Destination{}, Invalid("destination", giveAgain)
		}
		*secret = *storedSecrets[i]
	}
	return d, nil
}

// couldExposeSecretsOf reports whether d connects to a different place than stored does, or turns its TLS off.
func (d *Destination) couldExposeSecretsOf(stored *Destination) bool {
	hadTLS := stored.TLS != nil && *stored.TLS
	turnsTLSOff := hadTLS && d.TLS != nil && !*d.TLS
	return turnsTLSOff ||
		d.Type != stored.Type ||
		d.QueueURL != stored.QueueURL ||
		d.Endpoint != stored.Endpoint ||
		!slices.Equal(d.Brokers, stored.Brokers)
}

// CheckFields checks that only the named fields are set, and that they contain plain text.
// A name that ends in "?" is optional, and the others are required.
func (d *Destination) CheckFields(names ...string) error {
	const maxFieldBytes = 4096

	for field, value := range reflect.ValueOf(*d).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		isRequired := name == "type" || slices.Contains(names, name)
		isAllowed := isRequired || slices.Contains(names, name+"?")
		if isRequired && value.IsZero() {
			return Invalid(name, "is required")
		}
		if !isAllowed && !value.IsZero() {
			return Invalid(name, "is not a field of the type %s", d.Type)
		}

		if value.Kind() != reflect.String {
			continue
		}
		if err := checkLine(name, value.String(), maxFieldBytes); err != nil {
			return err
		}
		if err := CheckNoStrayCharacters(name, value.String()); err != nil {
			return err
		}
	}
	return nil
}
