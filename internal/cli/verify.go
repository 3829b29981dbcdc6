package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/diagnose"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// secretFlags are a webhook's secrets. A secret may hold a comma, so none separates them.
type secretFlags struct {
	Secret         []string `required:"" sep:"none" env:"ARAUTO_SECRET" placeholder:"SECRET" help:"The webhook's secret, or its whpk_ public key. Repeat it during a rotation."`
	PreviousSecret string   `env:"ARAUTO_PREVIOUS_SECRET" placeholder:"SECRET" help:"A second secret, for where they come from variables."`
}

func (f *secretFlags) secrets() ([]string, error) {
	secrets := slices.DeleteFunc(append(f.Secret, f.PreviousSecret), func(secret string) bool { return strings.Trim(secret, " \t\r\n\"'") == "" })
	if len(secrets) == 0 {
		return nil, errors.New("--secret: is empty")
	}
	return secrets, nil
}

type verifyCommand struct {
	secretFlags `embed:""`
	Headers     string `required:"" placeholder:"FILE" help:"The delivery's headers, one on each line."`
	Body        string `required:"" placeholder:"FILE" help:"Its raw body; - is standard input."`
	At          moment `placeholder:"TIME" help:"Check the timestamp against this time instead of now: RFC 3339, or seconds since 1970."`
}

func (c *verifyCommand) Run(terminal *Terminal) error {
	secrets, err := c.secrets()
	if err != nil {
		return err
	}
	saved, err := terminal.readText(c.Headers)
	if err != nil {
		return fmt.Errorf("--headers: %w", err)
	}
	header, err := diagnose.ParseHeaders(saved)
	if err != nil {
		return fmt.Errorf("--headers: %w", err)
	}
	body, err := terminal.readAll(c.Body)
	if err != nil {
		return fmt.Errorf("--body: %w", err)
	}

	findings, valid := diagnose.Delivery(header, body, secrets, cmp.Or(time.Time(c.At), time.Now()))
	if len(findings) == 0 {
		return errors.New("--headers: holds no signature, such as a line webhook-signature: v1,…")
	}
	for _, finding := range findings {
		if finding.Err == nil {
			terminal.printf("%s: valid\n", hook.Printable(finding.Header, hook.MaxNameBytes))
		} else {
			terminal.printf("%s: %v\n", hook.Printable(finding.Header, hook.MaxNameBytes), finding.Err)
		}
		if finding.Hint != "" {
			terminal.printf("  %s\n", finding.Hint)
		}
	}
	if !valid {
		return errors.New("the delivery is not valid")
	}
	return nil
}
