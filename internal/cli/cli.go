// Package cli is the arauto command. Each subcommand has a file.
package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

type commands struct {
	Serve       serveCommand       `cmd:"" group:"Running" help:"Run the server."`
	Demo        demoCommand        `cmd:"" group:"Running" help:"Watch events being signed, retried and delivered in order, on a temporary server."`
	Doctor      doctorCommand      `cmd:"" group:"Running" help:"Say what would hurt in production, given the settings of serve."`
	OperatorKey operatorKeyCommand `cmd:"" group:"Running" help:"Manage the operator's keys."`
	Profile     profileCommand     `cmd:"" group:"Running" help:"List and show the wire formats."`
	Import      importCommand      `cmd:"" group:"Running" help:"Bring in orgs, keys and webhooks from an earlier sender, or from Svix."`
	Outbox      outboxCommand      `cmd:"" group:"Running" help:"Set up publishing from your application's own transactions."`
	Backup      backupCommand      `cmd:"" group:"Running" help:"Copy the SQLite database to a file, while the server runs."`
	Copy        copyCommand        `cmd:"" group:"Running" help:"Move a stopped SQLite installation to PostgreSQL."`
	MasterKey   masterKeyCommand   `cmd:"" group:"Running" help:"Change the key that encrypts secrets at rest."`
	Version     versionCommand     `cmd:"" group:"Running" help:"Print the version."`

	Org      orgCommand      `cmd:"" group:"Daily work" help:"Manage orgs."`
	Key      keyCommand      `cmd:"" group:"Daily work" help:"Manage an org's API keys."`
	Webhook  webhookCommand  `cmd:"" group:"Daily work" help:"Manage webhooks."`
	Event    eventCommand    `cmd:"" group:"Daily work" help:"Publish events, search them and read the feed."`
	Catalog  catalogCommand  `cmd:"" group:"Daily work" help:"Describe the event types, and enforce their schemas."`
	Delivery deliveryCommand `cmd:"" group:"Daily work" help:"Read the log, see what was sent, cancel and send again."`

	Hold     holdCommand     `cmd:"" group:"In an incident" help:"Stop all sending, in one org or in all."`
	Job      jobCommand      `cmd:"" group:"In an incident" help:"Cancel, replay or erase in bulk."`
	Backlog  backlogCommand  `cmd:"" group:"In an incident" help:"List who has something pending or failing, the worst first."`
	Tallies  talliesCommand  `cmd:"" group:"In an incident" help:"Count attempts and their times, by hour or by day."`
	Audit    auditCommand    `cmd:"" group:"In an incident" help:"List who changed what, newest first."`
	Rejected rejectedCommand `cmd:"" group:"In an incident" help:"See and retry messages from sources that could not become events."`

	Listen  listenCommand  `cmd:"" group:"Receiving" help:"Follow the feed, and forward it to a local application with no tunnel."`
	Receive receiveCommand `cmd:"" group:"Receiving" help:"Verify and store deliveries, and hand them to your application in order."`
	Inbox   inboxCommand   `cmd:"" group:"Receiving" help:"See and retry what arauto receive has set aside."`
	Verify  verifyCommand  `cmd:"" group:"Receiving" help:"Check a saved delivery, and say why it fails."`
}

// errHelped ends a run that only printed help.
var errHelped = errors.New("help was shown")

// Run runs a command line and returns its exit status: 1 for a failure, 2 for a mistake in the line itself.
func Run(ctx context.Context, args []string, terminal *Terminal) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parseWithSettings(args, terminal)
	status := 2
	if err == nil {
		parsed.BindTo(ctx, (*context.Context)(nil))
		status, err = 1, explainRemote(parsed.Run())
	}
	if err == nil || errors.Is(err, errHelped) {
		return 0
	}
	for line := range strings.Lines(err.Error()) {
		terminal.notef("arauto: %s\n", strings.TrimSpace(hook.Printable(line, hook.MaxDescriptionBytes)))
	}
	return status
}

func parse(args []string, terminal *Terminal, options ...kong.Option) (*kong.Context, error) {
	helped := false
	parser, err := kong.New(new(commands), append(options,
		kong.Name("arauto"),
		kong.Description("Arauto stores events, signs them and delivers them to webhooks, in order."),
		kong.PostBuild(nameVariables),
		kong.Bind(terminal),
		kong.Writers(terminal.Out, terminal.Err),
		kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)...)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(args)
	if helped {
		return nil, errHelped
	}
	if err != nil {
		return parsed, err
	}
	return parsed, checkOrgNotEmpty(parsed)
}

// orgVariable is the variable of --org.
const orgVariable = "ARAUTO_ORG"

// checkOrgNotEmpty rejects an org name that is present but empty, as from a shell variable that is not set.
// With an operator key, the command would otherwise act on every org.
func checkOrgNotEmpty(parsed *kong.Context) error {
	org := flagNamed(parsed.Flags(), "org")
	if org == nil || strings.TrimSpace(org.Target.String()) != "" {
		return nil
	}
	for _, step := range parsed.Path {
		if step.Flag == org {
			return errors.New("--org: is empty; name an org, or leave it out to mean all orgs (or the key's own org)")
		}
	}
	if _, isSet := os.LookupEnv(orgVariable); isSet {
		return errors.New(orgVariable + ": is empty; name an org, or unset it to mean all orgs (or the key's own org)")
	}
	return nil
}
