// Command bench measures Arauto under named scenarios. Each measurement is compared with a baseline from the same run.
// The baseline is usually a relay that does the same work but stores nothing. With --against, an earlier build is a
// second baseline.
//
// The server runs in its own process, while this process publishes and receives. It needs Linux, for /proc.
//
// scenarios.go lists the scenarios. Each scenario describes a setup, calls measure (environment.go) to start it, and
// returns measurements.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Scenarios  []string      `arg:"" default:"main" help:"The scenarios to run, or all. --list names them."`
	Database   []string      `default:"sqlite" enum:"sqlite,postgres" help:"The databases to measure. The benchmark starts its own PostgreSQL."`
	Runs       int           `default:"3" help:"The number of runs of each scenario. The medians are reported."`
	Scale      float64       `default:"1" help:"Multiplies every size. Only measurements at scale 1 can be compared."`
	Profile    string        `type:"path" placeholder:"FILE" help:"Write a CPU profile of the last server. It ignores --binary."`
	Binary     string        `type:"existingfile" placeholder:"FILE" help:"Measure this build of arauto, not the checkout."`
	Against    string        `placeholder:"COMMIT|FILE" help:"Also measure this commit or build in each run, and compare."`
	FsyncDelay time.Duration `help:"Make every fsync take this much longer, as on a cloud disk. It needs strace."`
	Neighbour  string        `placeholder:"TEXT" help:"In the neighbours scenario, run only the workloads whose name contains this text."`
	JSON       bool          `help:"Print JSON, not a table."`
	List       bool          `help:"List the scenarios."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	for _, name := range o.Scenarios {
		isKnown := slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name })
		if !isKnown && name != "all" {
			return fmt.Errorf("there is no scenario %q; --list names them", name)
		}
	}
	if o.Runs < 1 || o.Scale <= 0 {
		return errors.New("--runs and --scale must be above 0")
	}
	if o.Profile != "" && o.Against != "" {
		return errors.New("--profile always runs the checkout, so it cannot be used with --against")
	}
	return nil
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	if role := os.Getenv(roleVariable); role != "" {
		runAsSender(ctx, role)
		return
	}
	var chosen options
	parser := kong.Parse(&chosen, kong.Name("bench"))
	parser.FatalIfErrorf(run(ctx, chosen))
}

func run(ctx context.Context, chosen options) error {
	if chosen.List {
		for _, s := range scenarios {
			fmt.Printf("%-10s %s\n", s.name, s.description)
		}
		return nil
	}

	// TMPDIR is not used because it may be in memory, where an fsync costs nothing.
	workDir, err := os.MkdirTemp("/var/tmp", "arauto-bench-")
	if err != nil {
		return fmt.Errorf("make the work directory: %w", err)
	}
	err = runIn(ctx, chosen, workDir)
	return errors.Join(err, os.RemoveAll(workDir))
}

func runIn(ctx context.Context, chosen options, workDir string) error {
	b, err := newBenchmark(ctx, chosen, workDir)
	if err != nil {
		return err
	}

	var rows []row
	for _, s := range scenarios {
		if !slices.Contains(chosen.Scenarios, s.name) && !slices.Contains(chosen.Scenarios, "all") {
			continue
		}
		for _, database := range chosen.Database {
			b.database = database
			runs, err := b.repeat(ctx, s)
			if err != nil {
				// What has been measured so far is still reported, since it may have taken hours.
				return errors.Join(fmt.Errorf("%s on %s: %w", s.name, database, err), report(rows, chosen.JSON))
			}
			rows = append(rows, summarize(s.name, database, runs)...)
		}
	}
	return report(rows, chosen.JSON)
}
