package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/cli/doctor"
	"github.com/arauto-webhooks/arauto/internal/server"
)

type doctorCommand struct {
	Nodes uint16 `default:"1" help:"How many nodes share the database."`
	JSON  bool   `help:"Print JSON, one object on each line."`

	configFlag      `embed:""`
	server.Settings `embed:""`
}

func (c *doctorCommand) Run(ctx context.Context, terminal *Terminal, file *settingsFile) error {
	c.Profiles = file.profiles
	c.Sources = file.sources
	findings := doctor.Examine(ctx, c.Settings, max(1, int(c.Nodes)))

	printFindings := printFindingsAsTable
	if c.JSON {
		printFindings = printFindingsAsJSON
	}
	if err := printFindings(terminal, findings); err != nil {
		return err
	}

	for _, finding := range findings {
		if finding.Severity == doctor.Problem {
			return errors.New("found a problem")
		}
	}
	return nil
}

func printFindingsAsTable(terminal *Terminal, findings []doctor.Finding) error {
	table := newTable(terminal.Out)
	for _, finding := range findings {
		detailOnOneLine := strings.Join(strings.Fields(finding.Detail), " ")
		table.wideRow(string(finding.Severity), finding.Check, detailOnOneLine)
		if finding.Remedy != "" {
			table.wideRow(" ", " ", "→ "+finding.Remedy) // An empty cell would be shown as a dash.
		}
	}
	return table.Flush()
}

func printFindingsAsJSON(terminal *Terminal, findings []doctor.Finding) error {
	for _, finding := range findings {
		if err := printJSON(terminal, &finding); err != nil {
			return err
		}
	}
	return nil
}
