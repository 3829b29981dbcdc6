package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/importer/fromfile"
	"github.com/arauto-webhooks/arauto/internal/importer/fromsvix"
	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type importCommand struct {
	File     string `arg:"" optional:"" help:"JSON Lines of orgs, keys and webhooks; - is standard input."`
	FromSvix string `placeholder:"URL" help:"Instead of a file, copy from this Svix server, with the token in SVIX_TOKEN."`
	DryRun   bool   `help:"Check every line and change nothing."`
	Update   bool   `help:"Overwrite what exists already and differs from its line."`

	configFlag     `embed:""`
	server.Storage `embed:""`
	server.Sending `embed:""`
}

func (c *importCommand) Run(ctx context.Context, terminal *Terminal, settings *settingsFile) (err error) {
	c.Profiles = settings.profiles
	read := c.readFile
	if c.FromSvix != "" {
		read = c.readSvix
	}
	source, err := read(ctx, terminal)
	if err != nil {
		return err
	}
	defer source.close()
	if c.IsNew() && c.FromSvix != "" {
		_, _ = fmt.Fprintf(terminal.Err, "%s has no database yet. If your server has one, give this command its --config or --data-dir.\n", c.DataDir)
	}
	if c.DryRun && c.IsNew() { // a dry run must not leave an installation behind
		if c.DataDir, err = os.MkdirTemp("", "arauto-dry-run-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(c.DataDir)) }()
	}
	return c.WithImporter(ctx, &c.Sending, func(importer *service.Import) error {
		return c.importAll(ctx, terminal, importer, source)
	})
}

func (c *importCommand) importAll(ctx context.Context, terminal *Terminal, importer *service.Import, source *importSource) error {
	how := service.ImportOptions{DryRun: c.DryRun, Update: c.Update}
	verdicts, err := importer.Types(ctx, source.types, how)
	if err != nil {
		return err
	}
	// Small transactions let a running server get its own writes in between.
	const orgsAtOnce = 50
	progress, done := newProgress(terminal), 0
	for page, readErr := range source.tenants {
		for tenants := range slices.Chunk(page, orgsAtOnce) {
			var more []service.LineResult
			if more, err = importer.Tenants(ctx, tenants, how); err != nil {
				break
			}
			verdicts, done = append(verdicts, more...), done+len(tenants)
			progress.report("%d%s orgs", done, source.outOf)
		}
		if err = cmp.Or(err, readErr); err != nil {
			_ = c.summarize(terminal, verdicts, source.name) // the error below says more
			return fmt.Errorf("stopped after %d%s orgs; run it again to go on: %w", done, source.outOf, err)
		}
	}
	return c.summarize(terminal, append(verdicts, source.refused...), source.name)
}

// Validate implements kong's check of a whole command.
func (c *importCommand) Validate() error {
	if (c.File == "") == (c.FromSvix == "") {
		return errors.New("give a file or --from-svix, and not both")
	}
	return nil
}

// importSource is what there is to import.
type importSource struct {
	types   []service.ImportedType
	tenants iter.Seq2[[]*service.Tenant, error]
	refused []service.LineResult
	// outOf follows a count of orgs, where their number is known.
	outOf string
	name  func(line int) string
	close func()
}

func (c *importCommand) readFile(_ context.Context, terminal *Terminal) (*importSource, error) {
	input, err := terminal.open(c.File)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	file, err := fromfile.Read(input)
	if err != nil {
		return nil, err
	}
	return &importSource{
		tenants: func(yield func([]*service.Tenant, error) bool) { yield(file.Tenants, nil) }, refused: file.Refused,
		outOf: " of " + number(len(file.Tenants)), name: func(line int) string { return "line " + number(line) }, close: func() {},
	}, nil
}

func (c *importCommand) readSvix(ctx context.Context, terminal *Terminal) (*importSource, error) {
	reader, err := fromsvix.NewReader(c.FromSvix, os.Getenv("SVIX_TOKEN"), func(warning string) { terminal.notef("%s\n", hook.Printable(warning, hook.MaxDescriptionBytes)) })
	if err != nil {
		return nil, err
	}
	types, err := reader.Types(ctx)
	name := func(line int) string { return hook.Printable(reader.Name(line), hook.MaxDescriptionBytes) }
	return &importSource{types: types, tenants: reader.Tenants(ctx), name: name, close: reader.Close}, err
}

func (c *importCommand) summarize(terminal *Terminal, verdicts []service.LineResult, name func(line int) string) error {
	slices.SortFunc(verdicts, func(a, b service.LineResult) int { return cmp.Compare(a.Line, b.Line) })
	counts := map[service.Effect]int{}
	for _, verdict := range verdicts {
		counts[verdict.Effect]++
		if verdict.Warning != "" {
			terminal.notef("%s: warning: %s\n", name(verdict.Line), verdict.Warning)
		}
		switch {
		case verdict.Err != nil:
			terminal.notef("%s: %s\n", name(verdict.Line), hook.Printable(verdict.Err.Error(), hook.MaxDescriptionBytes))
		case verdict.Effect == service.Kept && c.Update:
			terminal.notef("%s: the key was revoked, and stays so\n", name(verdict.Line))
		case verdict.Effect == service.Kept:
			terminal.notef("%s: differs from what is stored, which is kept; --update overwrites it\n", name(verdict.Line))
		}
	}
	if c.DryRun {
		terminal.printf("Dry run, nothing was changed: ")
	}
	terminal.printf("%d created, %d updated, %d unchanged, %d kept, %d refused\n",
		counts[service.Created], counts[service.Updated], counts[service.Unchanged], counts[service.Kept], counts[service.Rejected])
	if refused := counts[service.Rejected]; refused > 0 {
		return fmt.Errorf("%d of %d %s", refused, len(verdicts), cmp.Or(onlyIf(c.File == "", "records were refused; mend them and run it again"), "lines were refused; mend them and import the file again"))
	}
	return nil
}
