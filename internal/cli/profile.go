package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

type profileCommand struct {
	configFlag `embed:""`

	List profileList `cmd:"" help:"List the built-in profiles and the profiles of the settings file."`
	Show profileShow `cmd:"" help:"Print a profile as TOML, with a sample signed request."`
}

type profileList struct{}

func (*profileList) Run(terminal *Terminal, file *settingsFile) error {
	profiles, err := profile.Compile(file.profiles)
	if err != nil {
		return err
	}

	table := newTable(terminal.Out, "NAME", "ORDERING", "ATTEMPTS", "OVER", "SIGNATURES")
	for _, name := range profiles.Names() {
		listed := profiles[name]
		attempts := len(listed.Policy.Schedule) + 1
		var totalDelay time.Duration
		for _, delay := range listed.Policy.Schedule {
			totalDelay += delay
		}
		signatures := strings.Join(listed.SignatureHeaders(), ", ")
		table.row(name, string(listed.Ordering), formatInt(attempts), totalDelay.String(), signatures)
	}
	return table.Flush()
}

type profileShow struct {
	Name   string `arg:"" help:"The profile's name."`
	Secret string `default:"whsec_c2FtcGxlIHNlY3JldCwgbm90IGZvciB1c2Ug" help:"The secret to sign the sample with."`
}

func (c *profileShow) Run(terminal *Terminal, file *settingsFile) error {
	profiles, err := profile.Compile(file.profiles)
	if err != nil {
		return err
	}
	shown, err := profiles.Find("the profile", c.Name)
	if err != nil {
		return err
	}
	if err := hook.CheckSecretText("--secret", c.Secret); err != nil {
		return err
	}

	text, err := shown.TOML()
	if err != nil {
		return fmt.Errorf("write the profile as TOML: %w", err)
	}
	sample := profile.Sample(c.Secret)
	sample.Webhook.Profile = shown.Name
	message, _, err := render.Message(shown, *sample)
	if err != nil {
		return fmt.Errorf("build the sample request: %w", err)
	}

	// The sample is printed as comments, so that the whole output can be saved as a settings file.
	terminal.printf("%s\n# A sample, signed with %s\n#\n# POST /webhooks HTTP/1.1\n", text, c.Secret)
	for _, name := range slices.Sorted(maps.Keys(message.Header)) {
		terminal.printf("# %s: %s\n", name, strings.Join(message.Header[name], ", "))
	}
	terminal.printf("#\n# %s\n", message.Body.Bytes())
	return nil
}
