package server

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/destination"
	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/destination/kafka"
	"github.com/arauto-webhooks/arauto/internal/destination/rabbitmq"
	"github.com/arauto-webhooks/arauto/internal/destination/s3"
	"github.com/arauto-webhooks/arauto/internal/destination/sqs"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

// Sending says where deliveries may go and what they look like.
type Sending struct {
	AllowNetworks   []string `placeholder:"CIDR" help:"Networks exempt from the address guard, with commas between."`
	AllowHTTP       bool     `help:"Accept http:// webhook URLs, and destinations without TLS."`
	Destinations    []string `placeholder:"TYPE" help:"Queues and buckets that orgs may deliver to: rabbitmq, kafka, sqs, s3. None unless given."`
	CAFile          string   `placeholder:"FILE" help:"PEM file of extra roots for the certificates of receivers and the mail server."`
	EgressProxy     string   `placeholder:"URL" help:"An http:// (CONNECT) or socks5:// proxy that all requests to receivers go through."`
	EgressProxyFile string   `name:"egress-proxy-file" holds:"egress-proxy" placeholder:"FILE" help:"A file that holds --egress-proxy."`
	DefaultProfile  string   `default:"sursa" help:"Profile of the webhooks that name none."`

	// Profiles come from the settings file alone.
	Profiles map[string]profile.Spec `kong:"-"`
}

// CompileProfiles returns the built-in profiles and the operator's own.
func (s *Sending) CompileProfiles() (profile.Set, error) {
	profiles, err := profile.Compile(s.Profiles)
	if err != nil {
		return nil, err
	}
	_, err = profiles.Find("--default-profile", s.DefaultProfile)
	return profiles, err
}

// NewDestinations returns the clients that reach receivers, under a guard that has these settings too.
func (s *Sending) NewDestinations(addresses guard.Guard) (kinds destination.Kinds, err error) {
	addresses.AllowHTTP = s.AllowHTTP
	if addresses.AllowNetworks, err = hook.ParseNetworks("--allow-networks", s.AllowNetworks); err != nil {
		return kinds, err
	}
	if s.EgressProxy != "" {
		if addresses.Dial, err = guard.Through(s.EgressProxy); err != nil {
			return kinds, hook.Invalid("--egress-proxy", "%s", err)
		}
	}
	known, allowed := map[string]broker.Kind{"rabbitmq": rabbitmq.Kind{}, "kafka": kafka.Kind{}, "sqs": sqs.Kind{}, "s3": s3.Kind{}}, map[string]broker.Kind{}
	for name := range strings.FieldsSeq(strings.ToLower(strings.Join(s.Destinations, " "))) {
		if allowed[name] = known[name]; known[name] == nil {
			return kinds, hook.CheckOneOf("--destinations", name, slices.Sorted(maps.Keys(known))...)
		}
	}
	roots, err := s.roots()
	return destination.Kinds{HTTP: httppost.New(addresses, roots), Brokers: broker.NewPool(allowed, addresses, roots)}, err
}

// roots returns nil, which means the system's, where there is no file.
func (s *Sending) roots() (*x509.CertPool, error) {
	if s.CAFile == "" {
		return nil, nil
	}
	certificates, err := textfile.Read(s.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, hook.Invalid("--ca-file", "%s holds no certificate in PEM form", s.CAFile)
	}
	return roots, nil
}
