package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/importfile"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type importCommand struct {
	File   string `arg:"" help:"JSON Lines of orgs, keys and webhooks; - is standard input."`
	DryRun bool   `help:"Check every line and change nothing."`
	Update bool   `help:"Overwrite what exists already and differs from its line."`

	configFlag     `embed:""`
	server.Storage `embed:""`
	server.Sending `embed:""`
}

func (c *importCommand) Run(ctx context.Context, terminal *Terminal, settings *settingsFile) (err error) {
	c.Profiles = settings.profiles
	options := service.Options{DefaultProfile: c.DefaultProfile}
	if options.Profiles, err = c.CompileProfiles(); err != nil {
		return err
	}
	if options.Destinations, err = c.NewDestinations(guard.Guard{}); err != nil {
		return err
	}
	input, err := terminal.open(c.File)
	if err != nil {
		return err
	}
	defer input.Close()
	file, err := importfile.Read(input)
	if err != nil {
		return err
	}

	if c.DryRun && c.IsNew() { // a dry run must not leave an installation behind
		if c.DataDir, err = os.MkdirTemp("", "arauto-dry-run-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(c.DataDir)) }()
	}
	if options.Store, err = c.Open(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, options.Store.Close()) }()

	// Small transactions let a running server get its own writes in between.
	const orgsAtOnce = 50
	importer, verdicts := service.New(options).Import, file.Refused
	progress, done := newProgress(terminal), 0
	for tenants := range slices.Chunk(file.Tenants, orgsAtOnce) {
		more, err := importer.Tenants(ctx, tenants, service.ImportOptions{DryRun: c.DryRun, Update: c.Update})
		if err != nil {
			return fmt.Errorf("stopped after %d of %d orgs; run it again to go on: %w", done, len(file.Tenants), err)
		}
		verdicts, done = append(verdicts, more...), done+len(tenants)
		progress.report("%d of %d orgs", done, len(file.Tenants))
	}
	return c.summarize(terminal, verdicts)
}

func (c *importCommand) summarize(terminal *Terminal, verdicts []service.Verdict) error {
	slices.SortFunc(verdicts, func(a, b service.Verdict) int { return cmp.Compare(a.Line, b.Line) })
	counts := map[service.Effect]int{}
	for _, verdict := range verdicts {
		counts[verdict.Effect]++
		if verdict.Warning != "" {
			terminal.notef("line %d: warning: %s\n", verdict.Line, verdict.Warning)
		}
		switch {
		case verdict.Refusal != nil:
			terminal.notef("line %d: %s\n", verdict.Line, hook.Printable(verdict.Refusal.Error(), hook.MaxDescriptionBytes))
		case verdict.Effect == service.Kept && c.Update:
			terminal.notef("line %d: the key was revoked, and stays so\n", verdict.Line)
		case verdict.Effect == service.Kept:
			terminal.notef("line %d: differs from what is stored, which is kept; --update overwrites it\n", verdict.Line)
		}
	}
	if c.DryRun {
		terminal.printf("Dry run, nothing was changed: ")
	}
	terminal.printf("%d created, %d updated, %d unchanged, %d kept, %d refused\n",
		counts[service.Created], counts[service.Updated], counts[service.Unchanged], counts[service.Kept], counts[service.Refused])
	if refused := counts[service.Refused]; refused > 0 {
		return fmt.Errorf("%d of %d lines were refused; mend them and import the file again", refused, len(verdicts))
	}
	return nil
}
