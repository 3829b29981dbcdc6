package cli

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/cli/doctor"
	"github.com/arauto-webhooks/arauto/internal/server"
)

type doctorCommand struct {
	Nodes uint16 `default:"1" help:"How many nodes share the database."`
	JSON  bool   `help:"Print JSON: one object on each line."`

	configFlag      `embed:""`
	server.Settings `embed:""`
}

func (c *doctorCommand) Run(ctx context.Context, terminal *Terminal, file *settingsFile) (err error) {
	c.Profiles, c.Sources = file.profiles, file.sources
	findings, table := doctor.Examine(ctx, c.Settings, max(1, int(c.Nodes))), newTable(terminal.Out)
	for _, finding := range findings {
		if c.JSON {
			err = errors.Join(err, json.NewEncoder(terminal.Out).Encode(finding))
			continue
		}
		if table.wideRow(string(finding.Verdict), finding.Check, strings.Join(strings.Fields(finding.Detail), " ")); finding.Remedy != "" {
			table.wideRow(" ", " ", "→ "+finding.Remedy)
		}
	}
	if slices.ContainsFunc(findings, func(finding doctor.Finding) bool { return finding.Verdict == doctor.Problem }) {
		err = errors.Join(err, errors.New("found a problem"))
	}
	return errors.Join(table.Flush(), err)
}
