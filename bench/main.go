// Command bench measures how many events a second Arauto takes in, stores and
// delivers, beside a relay that does the same work but stores nothing.
//
// The server runs in its own process. This one publishes and receives.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Webhooks   int           `default:"100" help:"Strict webhooks, each in an org of its own."`
	Publishers int           `default:"64" help:"Concurrent HTTP publishers."`
	Duration   time.Duration `default:"5s" help:"How long each run publishes."`
	Runs       int           `default:"3" help:"Pairs of runs; the medians are reported."`
	Database   string        `default:"sqlite" enum:"sqlite,postgres" help:"With postgres, a throw-away server is started."`
	Relay      bool          `hidden:"" help:"Be the relay."`
}

func main() {
	var chosen options
	parsed := kong.Parse(&chosen, kong.Name("bench"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if chosen.Relay {
		parsed.FatalIfErrorf(serveRelay(ctx))
		return
	}
	parsed.FatalIfErrorf(compare(ctx, chosen))
}

func (o *options) Validate() error {
	if o.Webhooks < 1 || o.Publishers < 1 || o.Runs < 1 || o.Duration <= 0 {
		return errors.New("--webhooks, --publishers, --runs and --duration must be above 0")
	}
	return nil
}

func compare(ctx context.Context, chosen options) error {
	workDir, err := os.MkdirTemp("", "arauto-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(workDir) }()
	fmt.Fprintln(os.Stderr, "building arauto")
	binary, err := build(ctx, workDir)
	if err != nil {
		return err
	}

	var relayRates, arautoRates, ratios []float64
	for run := 1; run <= chosen.Runs; run++ {
		relayRate, err := measure(ctx, chosen, startRelay)
		if err != nil {
			return fmt.Errorf("relay: %w", err)
		}
		arautoRate, err := measure(ctx, chosen, func(ctx context.Context) (*sender, error) { return startArauto(ctx, binary, workDir, chosen.Database) })
		if err != nil {
			return fmt.Errorf("arauto: %w", err)
		}
		relayRates, arautoRates, ratios = append(relayRates, relayRate), append(arautoRates, arautoRate), append(ratios, arautoRate/relayRate)
		fmt.Fprintf(os.Stderr, "run %d of %d: relay %.0f/s, arauto %.0f/s\n", run, chosen.Runs, relayRate, arautoRate)
	}
	fmt.Printf("%s: %d strict webhooks, %d publishers, 1 KiB events; medians of %d paired runs of %s\n", chosen.Database, chosen.Webhooks, chosen.Publishers, chosen.Runs, chosen.Duration)
	fmt.Printf("relay   %6.0f events/s\narauto  %6.0f events/s\nratio   %6.2f\n", median(relayRates), median(arautoRates), median(ratios))
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
