package cli_test

import (
	"io"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/cli"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// slowReply does something while the command waits for the user, and then agrees.
type slowReply func()

func (meanwhile slowReply) Read(buffer []byte) (int, error) {
	meanwhile()
	return copy(buffer, "y\n"), io.EOF
}

func TestAJobDoesOnlyWhatItsQuestionCountedAndItsDeliveriesSaySo(t *testing.T) {
	acme := startAcme(t)
	webhook := acme.NewWebhook(testbed.NewReceiver(t).URL, `"status":"paused"`)
	acme.Publish("a")

	var output strings.Builder
	terminal := &cli.Terminal{In: slowReply(func() { acme.Publish("a", "a") }), Out: &output, Err: &output}
	expect.Equal(t, cli.Run(t.Context(), []string{"job", "cancel", "--type", "a"}, terminal), 0)
	log := acme.Get(webhook.Path+"/deliveries").Has("data.*.status", "pending pending cancelled")

	waiting := run(t, "", "delivery", "get", webhook.ID, log.Field("data.0.id")).stdout
	expect.Contains(t, waiting, "the paused webhook to be resumed; delivery "+log.Field("data.1.id")+" (sequence 2)")
	cancelled := run(t, "", "delivery", "get", webhook.ID, log.Field("data.2.id")).stdout
	expect.Contains(t, cancelled, "(operator key), in job ")
}
