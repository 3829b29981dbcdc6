package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/cli/diagnose"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/signature"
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
	for _, secret := range secrets {
		if err := signature.CheckSecret(secret); err != nil {
			return nil, fmt.Errorf("--secret: %w", err)
		}
	}
	return secrets, nil
}

type verifyCommand struct {
	secretFlags `embed:""`
	Headers     string `placeholder:"FILE" help:"The delivery's headers, one on each line."`
	Body        string `placeholder:"FILE" help:"Its raw body; - is standard input."`
	Attempt     string `placeholder:"FILE" help:"Instead of those two: a logged attempt, from arauto delivery request --json. It is checked as of when it was sent."`
	At          moment `placeholder:"TIME" help:"Check the timestamp against this time instead of now: RFC 3339, or seconds since 1970."`
}

func (c *verifyCommand) Run(terminal *Terminal) error {
	secrets, err := c.secrets()
	if err != nil {
		return err
	}
	read := c.readSaved
	if c.Attempt != "" {
		read = c.readAttempt
	}
	header, body, err := read(terminal)
	if err != nil {
		return err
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
	if batch := diagnose.Batch(header, body); batch != "" {
		terminal.printf("%s\n", batch)
	}
	return nil
}

// Validate implements kong's check of a whole command.
func (c *verifyCommand) Validate() error {
	if isSaved := c.Headers != "" && c.Body != ""; c.Attempt == "" && !isSaved || c.Attempt != "" && c.Headers+c.Body != "" {
		return errors.New("give --headers and --body, or else --attempt")
	}
	return nil
}

func (c *verifyCommand) readSaved(terminal *Terminal) (header http.Header, body []byte, _ error) {
	saved, err := terminal.readText(c.Headers)
	if err == nil {
		header, err = diagnose.ParseHeaders(saved)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--headers: %w", err)
	}
	if body, err = terminal.readAll(c.Body); err != nil {
		return nil, nil, fmt.Errorf("--body: %w", err)
	}
	return header, body, nil
}

func (c *verifyCommand) readAttempt(terminal *Terminal) (http.Header, []byte, error) {
	text, err := terminal.readJSON("--attempt", "@"+c.Attempt)
	if err != nil {
		return nil, nil, err
	}
	var attempt client.Attempt
	if json.Unmarshal(text, &attempt) != nil || attempt.Request == nil || attempt.Request.Body == nil {
		return nil, nil, errors.New("--attempt: holds no request with a body; give what arauto delivery request --json prints for a key that may read events")
	}
	header := http.Header{}
	for name, value := range attempt.Request.Headers {
		header.Set(name, value)
	}
	c.At = moment(cmp.Or(time.Time(c.At), attempt.StartedAt))
	return header, []byte(*attempt.Request.Body), nil
}
