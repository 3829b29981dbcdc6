package cli_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/cli"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// result is what one run of the command did.
type result struct {
	status int
	stdout string
	stderr string
}

// run runs a command line in this process, with input as its standard input.
func run(t *testing.T, input string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	status := cli.Run(t.Context(), args, &cli.Terminal{In: strings.NewReader(input), Out: &stdout, Err: &stderr})
	return result{status: status, stdout: stdout.String(), stderr: stderr.String()}
}

// startAcme starts a server with the org "acme", and points the command's variables at that org.
func startAcme(t *testing.T) *testbed.Caller {
	t.Helper()
	arauto := testbed.Start(t, testdb.SQLite(t))
	acme := arauto.NewOrg("acme")
	t.Setenv("ARAUTO_SERVER", arauto.URL)
	t.Setenv("ARAUTO_KEY", arauto.Key)
	t.Setenv("ARAUTO_ORG", "acme")
	return acme
}

func TestPublishingAFileStopsAtTheFirstBadLine(t *testing.T) {
	const (
		first = `{"type":"first","data":1}` + "\n"
		last  = `{"type":"last","data":1}` + "\n"
	)
	tests := []struct {
		name       string
		file       string
		flags      []string
		wantStatus int
		wantText   []string
		wantFeed   string
	}{
		{
			name:     "every line is good",
			file:     first + "\n" + last,
			wantText: []string{"Published 2 events."},
			wantFeed: "first last",
		},
		{
			name:       "a line is not JSON",
			file:       first + "{\n" + last,
			wantStatus: 1,
			wantText:   []string{"line 2: the JSON is malformed", "1 event before it is published", "--from-line 2"},
			wantFeed:   "first",
		},
		{
			name:       "the server rejects a line after a blank line",
			file:       first + "\n" + `{"type":"not valid","data":1}` + "\n" + last,
			wantStatus: 1,
			wantText:   []string{"line 3: type: ", "1 event before it is published", "--from-line 3"},
			wantFeed:   "first",
		},
		{
			name:       "a line is too long",
			file:       first + strings.Repeat(" ", 3<<20) + last,
			wantStatus: 1,
			wantText:   []string{"line 2 is longer than the limit", "1 event before it is published"},
			wantFeed:   "first",
		},
		{
			name:     "the user continues after the bad line",
			file:     first + "{\n" + last,
			flags:    []string{"--from-line=3"},
			wantText: []string{"Published 1 event."},
			wantFeed: "last",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			acme := startAcme(t)

			got := run(t, test.file, append([]string{"event", "publish", "--file=-"}, test.flags...)...)

			expect.Contains(t, got.stdout+got.stderr, test.wantText...)
			expect.Equal(t, got.status, test.wantStatus)
			acme.Get("/v1/webhook-events").Has("data.*.type", test.wantFeed)
		})
	}
}

func TestAJobStartsOnlyWhenItIsConfirmed(t *testing.T) {
	tests := []struct {
		name       string
		flags      []string
		input      string
		wantStatus int
		wantText   string
		wantJobs   string
	}{
		{name: "the user types y", input: "Y\n", wantText: "finished", wantJobs: "erase"},
		{name: "--yes", flags: []string{"--yes"}, wantText: "finished", wantJobs: "erase"},
		{name: "the user types n", input: "n\n", wantStatus: 1, wantText: "nothing was done"},
		{name: "there is no input", wantStatus: 1, wantText: "nothing was done"},
		{name: "a dry run wins over --yes", flags: []string{"--dry-run", "--yes"}, wantText: "erase the data of 1 event "},
		{name: "nothing matches", flags: []string{"--channel=none"}, input: "y\n", wantText: "Nothing matches in org 1."},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			acme := startAcme(t)
			acme.Publish("a")

			got := run(t, test.input, append([]string{"job", "erase", "--type=a"}, test.flags...)...)

			expect.Contains(t, got.stdout+got.stderr, test.wantText)
			expect.Equal(t, got.status, test.wantStatus)
			acme.Get("/v1/jobs").Has("data.*.action", test.wantJobs)
		})
	}
}

func TestAWebhookUpdateChangesOnlyWhatItNames(t *testing.T) {
	tests := []struct {
		name  string
		flag  string
		field string
		want  string
	}{
		{name: "a new batch size keeps the wait", flag: "--batch=9", field: "batch.max_wait_ms", want: "50"},
		{name: "none means no retries", flag: "--retry-schedule=none", field: "retry_schedule", want: "[]"},
		{name: "empty means the profile's retries", flag: "--retry-schedule=", field: "retry_schedule", want: ""},
		{name: "another flag keeps the retries", flag: "--description=d", field: "retry_schedule.0", want: "1m"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			acme := startAcme(t)
			webhook := acme.NewWebhook(testbed.NewReceiver(t).URL,
				`"profile":"standard","batch":{"max_events":5,"max_wait_ms":50},"retry_schedule":["1m"]`)

			got := run(t, "", "webhook", "update", webhook.ID, test.flag)

			expect.Equal(t, got.stderr, "")
			acme.Get(webhook.Path).Has(test.field, test.want)
		})
	}
}

func TestAListSaysWhenItsLimitHidesItems(t *testing.T) {
	acme := startAcme(t)
	acme.Publish("first", "second")

	cut := run(t, "", "event", "list", "--limit=1")
	expect.Contains(t, cut.stdout, "TYPE", "first")
	expect.Lacks(t, cut.stdout, "second")
	expect.Contains(t, cut.stderr, "There are more")

	whole := run(t, "", "event", "list", "--limit=2")
	expect.Contains(t, whole.stdout, "first", "second")
	expect.Equal(t, whole.stderr, "")
}

func TestTheUsualWaysToAskForHelpAndTheVersionWork(t *testing.T) {
	for usual, own := range map[string]string{"help": "--help", "help hold start": "hold start --help", "--version": "version"} {
		got := run(t, "", strings.Fields(usual)...)
		expect.Equal(t, got.status, 0)
		expect.Equal(t, got.stdout, run(t, "", strings.Fields(own)...).stdout)
	}
}
