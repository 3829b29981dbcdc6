package profile

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// TOML returns the profile as a table for a settings file, with everything that it inherits written out.
func (p *Profile) TOML() (string, error) {
	type settingsFile struct {
		Profiles map[string]Spec `toml:"profiles"`
	}

	text, err := toml.Marshal(settingsFile{Profiles: map[string]Spec{p.Name: p.standaloneSpec()}})
	if err != nil {
		return "", fmt.Errorf("write the profile %s as TOML: %w", p.Name, err)
	}
	return strings.TrimPrefix(string(text), "[profiles]\n"), nil
}

// standaloneSpec returns a spec that compiles to the same profile without any other spec.
func (p *Profile) standaloneSpec() Spec {
	if !p.dropsAccept {
		return p.spec
	}
	// Accept is sent by default, so the empty value that removes it must be written out.
	withoutAccept := Spec{Headers: map[string]string{"Accept": ""}}
	return withoutAccept.inheritFrom(p.spec)
}

// freeze sets Frozen. It fills in this release's version, so that a later release renders the same User-Agent.
func (p *Profile) freeze() error {
	spec := p.standaloneSpec()
	spec.UserAgent = new(p.userAgentText())

	text, err := toml.Marshal(spec)
	if err != nil {
		return fmt.Errorf("write the profile %s as TOML: %w", p.Name, err)
	}
	p.Frozen = string(text)
	return nil
}

// FromSnapshot compiles a profile's Frozen text. The result renders the same bytes as the original profile did, even if
// the settings or the release have changed.
func FromSnapshot(name, frozen string) (*Profile, error) {
	var spec Spec
	if err := toml.Unmarshal([]byte(frozen), &spec); err != nil {
		return nil, fmt.Errorf("read TOML: %w", err)
	}
	return compile(name, spec)
}
