// Package cli is the arauto command. Each command is a struct that kong fills from the command line, with a Run
// method that does the work.
//
// There are two kinds of command. Those that embed [remote] call a running server through the public client.
// Those that embed [configFlag] work on an installation itself, through the server package.
package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

type commands struct {
	Serve       serveCommand       `cmd:"" group:"Running" help:"Run the server."`
	Demo        demoCommand        `cmd:"" group:"Running" help:"Watch a temporary server sign, retry and deliver events."`
	Doctor      doctorCommand      `cmd:"" group:"Running" help:"Check the server's settings for production problems."`
	OperatorKey operatorKeyCommand `cmd:"" group:"Running" help:"Manage the operator's keys."`
	Staff       staffCommand       `cmd:"" group:"Running" help:"List and off-board the people who sign in."`
	Profile     profileCommand     `cmd:"" group:"Running" help:"List and show the wire formats."`
	Import      importCommand      `cmd:"" group:"Running" help:"Import orgs, keys and webhooks from a file or Svix."`
	Outbox      outboxCommand      `cmd:"" group:"Running" help:"Set up publishing from your application's transactions."`
	Backup      backupCommand      `cmd:"" group:"Running" help:"Copy the SQLite database to a file while the server runs."`
	Restore     restoreCommand     `cmd:"" group:"Running" help:"Declare that the database was restored from a backup."`
	Copy        copyCommand        `cmd:"" group:"Running" help:"Move a stopped SQLite installation to PostgreSQL."`
	MasterKey   masterKeyCommand   `cmd:"" group:"Running" help:"Change the key that protects payloads and secrets."`
	Version     versionCommand     `cmd:"" group:"Running" help:"Print the version."`

	Whoami   whoamiCommand   `cmd:"" group:"Daily work" help:"Show who you are signed in as, and your scopes."`
	Login    loginCommand    `cmd:"" group:"Daily work" help:"Sign in with single sign-on instead of a key."`
	Logout   logoutCommand   `cmd:"" group:"Daily work" help:"End the session from arauto login."`
	Org      orgCommand      `cmd:"" group:"Daily work" help:"Manage orgs."`
	Key      keyCommand      `cmd:"" group:"Daily work" help:"Manage an org's API keys."`
	Webhook  webhookCommand  `cmd:"" group:"Daily work" help:"Manage webhooks."`
	Event    eventCommand    `cmd:"" group:"Daily work" help:"Publish events, search them and read the feed."`
	Catalog  catalogCommand  `cmd:"" group:"Daily work" help:"Describe the event types, and enforce their schemas."`
	Delivery deliveryCommand `cmd:"" group:"Daily work" help:"List, inspect, cancel and resend deliveries."`
	Usage    usageCommand    `cmd:"" group:"Daily work" help:"Count events, deliveries, attempts and bytes, for billing."`

	Hold     holdCommand     `cmd:"" group:"In an incident" help:"Stop all sending, in one org or in all orgs."`
	Job      jobCommand      `cmd:"" group:"In an incident" help:"Cancel or replay deliveries, or erase events, in bulk."`
	Backlog  backlogCommand  `cmd:"" group:"In an incident" help:"List the orgs or webhooks that have a backlog or failures."`
	Tallies  talliesCommand  `cmd:"" group:"In an incident" help:"Count attempts and their durations, by hour or by day."`
	Audit    auditCommand    `cmd:"" group:"In an incident" help:"List who changed or read what, newest first."`
	Rejected rejectedCommand `cmd:"" group:"In an incident" help:"List and retry source messages that did not become events."`

	Listen  listenCommand  `cmd:"" group:"Receiving" help:"Follow the feed, and forward it to a local application."`
	Receive receiveCommand `cmd:"" group:"Receiving" help:"Verify and store deliveries, and forward them in order."`
	Inbox   inboxCommand   `cmd:"" group:"Receiving" help:"List and retry the events that arauto receive has set aside."`
	Verify  verifyCommand  `cmd:"" group:"Receiving" help:"Check a saved delivery's signatures, and say why they fail."`
}

// These are the exit statuses.
const (
	exitSuccess = 0
	exitFailure = 1
	exitUsage   = 2
)

// errHelpShown ends a run that only printed help.
var errHelpShown = errors.New("help was shown")

// Run runs a command line and returns its exit status. The status is 1 if the command failed, and 2 if the command
// line itself is wrong.
func Run(ctx context.Context, args []string, terminal *Terminal) int {
	args = withUsualSpellings(args)

	parsed, err := parseWithSettings(args, terminal)
	if errors.Is(err, errHelpShown) {
		return exitSuccess
	}
	if err != nil {
		printError(terminal, err)
		return exitUsage
	}

	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(); err != nil {
		printError(terminal, withLoginAdvice(parsed, withFlagNames(err)))
		return exitFailure
	}
	return exitSuccess
}

// withUsualSpellings accepts the ways in which other programs are asked for their help and their version.
func withUsualSpellings(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return slices.Concat(args[1:], []string{"--help"})
	case len(args) == 1 && args[0] == "--version":
		return []string{"version"}
	}
	return args
}

func printError(terminal *Terminal, err error) {
	for line := range strings.Lines(err.Error()) {
		terminal.notef("arauto: %s\n", strings.TrimSpace(hook.Printable(line, hook.MaxDescriptionBytes)))
	}
}

// parse reads the command line and the environment variables.
func parse(args []string, terminal *Terminal, options ...kong.Option) (*kong.Context, error) {
	helpShown := false
	options = append(options,
		kong.Name("arauto"),
		kong.Description("Arauto stores events, signs them and delivers them to webhooks, in order."),
		kong.PostBuild(addSettingVariables),
		kong.Bind(terminal),
		kong.Writers(terminal.Out, terminal.Err),
		kong.Exit(func(int) { helpShown = true }), // Kong would otherwise end the process after printing help.
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
	parser, err := kong.New(new(commands), options...)
	if err != nil {
		return nil, err
	}

	parsed, err := parser.Parse(args)
	if helpShown {
		return nil, errHelpShown
	}
	if err != nil {
		return nil, err
	}
	if err := checkOrgNotEmpty(parsed); err != nil {
		return nil, err
	}
	return parsed, nil
}
