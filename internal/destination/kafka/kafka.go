// Package kafka is the destination that produces to a Kafka topic.
// A record's key is its lane, and a message counts as sent once all in-sync replicas have it.
package kafka

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Kind implements [broker.Kind].
type Kind struct{}

// Fields implements [broker.Kind].
func (Kind) Fields() []string {
	return []string{"brokers", "topic", "tls?", "mechanism?", "username?", "password?"}
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

const maxBrokers = 10

// Check checks the settings of a topic and its brokers, and fills in the default mechanism.
// It returns the brokers' hosts.
func Check(d *hook.Destination) ([]string, error) {
	if err := d.CheckFields(Kind{}.Fields()...); err != nil {
		return nil, err
	}
	hosts, err := hostsOf(d.Brokers)
	if err != nil {
		return nil, err
	}
	if !topicName.MatchString(d.Topic) {
		return nil, hook.Invalid("topic", `must be 1 to 249 letters, digits, ".", "_" or "-"`)
	}
	if d.Mechanism == "" && d.Username == "" && d.Password == "" {
		return hosts, nil
	}

	if d.Username == "" || d.Password == "" {
		return nil, hook.Invalid("username", "and password must both be set to use authentication")
	}
	d.Mechanism = cmp.Or(strings.ToLower(d.Mechanism), "plain")
	if err := hook.CheckOneOf("mechanism", d.Mechanism, "plain", "scram-sha-256", "scram-sha-512"); err != nil {
		return nil, err
	}
	return hosts, nil
}

func hostsOf(brokers []string) ([]string, error) {
	if len(brokers) == 0 || len(brokers) > maxBrokers {
		return nil, hook.Invalid("brokers", "must name 1 to %d brokers", maxBrokers)
	}

	hosts := make([]string, len(brokers))
	for i, address := range brokers {
		parsed, err := url.Parse("//" + address)
		isHostAndPort := err == nil && parsed.Host == address && parsed.Hostname() != "" && parsed.Port() != ""
		if !isHostAndPort || len(address) > hook.MaxNameBytes {
			field := fmt.Sprintf("brokers[%d]", i)
			return nil, hook.Invalid(field, "must be a host and a port, such as kafka.example.com:9093")
		}
		hosts[i] = parsed.Hostname()
	}
	return hosts, nil
}

// Describe implements [broker.Kind]. If the tls field is not set, TLS is on, unless mayBePlain is true and the webhook
// has no password and no TLS settings.
func (Kind) Describe(webhook *hook.Webhook, mayBePlain bool) (broker.Description, error) {
	d := &webhook.Destination
	if d.TLS == nil {
		needsTLS := !mayBePlain || d.Password != "" || webhook.Credentials.TLS != hook.TLS{}
		d.TLS = &needsTLS
	}
	hosts, err := Check(d)
	if err != nil {
		return broker.Description{}, err
	}

	return broker.Description{
		Address: "kafka://" + strings.Join(d.Brokers, ",") + "/" + d.Topic,
		Hosts:   hosts,
		IsPlain: !*d.TLS,
	}, nil
}

// Normalize implements [broker.Kind]. It splits comma-separated broker lists, which is how dashboards show them.
func (Kind) Normalize(d *hook.Destination, _ hook.Destination) error {
	var brokers []string
	for address := range strings.SplitSeq(strings.Join(d.Brokers, ","), ",") {
		address = strings.Trim(address, " ")
		if address != "" {
			brokers = append(brokers, address)
		}
	}
	d.Brokers = brokers

	if d.Topic == "." || d.Topic == ".." {
		return hook.Invalid("topic", "cannot be . or ..")
	}
	return nil
}

// CheckHeaders implements [broker.Kind]. Kafka takes any headers, and limits only the size of the whole record.
func (Kind) CheckHeaders(map[string][]string) error { return nil }
