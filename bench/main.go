// Command bench measures Arauto under named scenarios. Each figure stands beside a
// baseline from the same run: mostly a relay that does the same work but stores nothing.
//
// The server runs in its own process. This one publishes and receives. It needs Linux, for /proc.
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
	Scenarios  []string      `arg:"" default:"main" help:"Which to run, or all. --list names them."`
	Database   []string      `default:"sqlite" enum:"sqlite,postgres" help:"One or both. A throw-away PostgreSQL is started."`
	Runs       int           `default:"3" help:"How often each is run; the medians are reported."`
	Scale      float64       `default:"1" help:"Multiplies every size. Figures compare only at 1."`
	Profile    string        `type:"path" placeholder:"FILE" help:"Write a CPU profile of the last server that ran, which is then the checkout's whatever --binary says."`
	Binary     string        `type:"existingfile" placeholder:"FILE" help:"Measure this build of arauto, not the checkout."`
	FsyncDelay time.Duration `help:"Make every fsync take this much longer, as on a cloud disk. It needs strace."`
	Neighbour  string        `placeholder:"TEXT" help:"Run only the parts of neighbours with this in their name."`
	JSON       bool          `help:"Print JSON, not a table."`
	List       bool          `help:"List the scenarios."`
}

// scenario is one experiment. Its run fails if an acknowledged event, other than a flood's, is missing or out of order.
type scenario struct {
	name, about string
	run         func(*lab, context.Context) ([]figure, error)
}

var scenarios = []scenario{
	{"main", "100 strict webhooks, 64 publishers, an event a request", (*lab).main},
	{"keyed", "main, with an Idempotency-Key and varied JSON", (*lab).keyed},
	{"cluster", "keyed, on three nodes against one; PostgreSQL only", (*lab).cluster},
	{"svix", "keyed, published in Svix's style", (*lab).svix},
	{"transform", "keyed, with a small transformation on each webhook", (*lab).transform},
	{"batch", "main, published in batches of 100", (*lab).batch},
	{"rabbitmq", "main, from a RabbitMQ queue", (*lab).rabbitMQ},
	{"single", "one strict webhook, an event a request and in batches of 100", (*lab).single},
	{"https", "main, with HTTPS receivers", (*lab).https},
	{"fanout", "each event to 100 webhooks", (*lab).fanOut},
	{"slow", "a receiver that takes 50 ms, by object, strictly, and strictly in batches", (*lab).slow},
	{"latency", "from publish to receiver, at 100 events a second", (*lab).latency},
	{"hang", "1,000 webhooks hang while 100 are healthy", (*lab).hang},
	{"flood", "one org floods while another is quiet", (*lab).flood},
	{"neighbours", "a quiet org beside each of the ways in which another might slow it", (*lab).neighbours},
	{"idle", "a server with nothing to do", (*lab).idle},
	{"many", "100,000 webhooks in 20,000 orgs, 100 of them busy", (*lab).many},
	{"steady", "steady load with a short retention", (*lab).steady},
	{"backlog", "1,000,000 deliveries behind a pause, then resumed", (*lab).backlog},
	{"history", "200,000 and then 2,000,000 events stored, a quarter of them in one org", (*lab).history},
	{"cancel", "a job cancels 1,000,000 pending deliveries beside a quiet org", (*lab).cancel},
	{"upgrade", "2,000,000 events in format 1, and a new server started on them", (*lab).upgrade},
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if role := os.Getenv(roleVariable); role != "" {
		play(ctx, role)
		return
	}
	var chosen options
	kong.Parse(&chosen, kong.Name("bench")).FatalIfErrorf(run(ctx, chosen))
}

func (o *options) Validate() error {
	for _, name := range o.Scenarios {
		if name != "all" && !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			return fmt.Errorf("there is no scenario %q; --list names them", name)
		}
	}
	if o.Runs < 1 || o.Scale <= 0 {
		return errors.New("--runs and --scale must be above 0")
	}
	return nil
}

func run(ctx context.Context, chosen options) (err error) {
	if chosen.List {
		for _, s := range scenarios {
			fmt.Printf("%-10s %s\n", s.name, s.about)
		}
		return nil
	}
	l, err := newLab(ctx, chosen)
	if err != nil {
		return err
	}
	var rows []row
	defer func() { err = errors.Join(err, report(rows, chosen.JSON), os.RemoveAll(l.workDir)) }()
	for _, s := range scenarios {
		if !slices.Contains(chosen.Scenarios, s.name) && !slices.Contains(chosen.Scenarios, "all") {
			continue
		}
		for _, l.database = range chosen.Database {
			runs := make([][]figure, chosen.Runs)
			for i := range runs {
				steal := watchSteal()
				if runs[i], err = s.run(l, ctx); err != nil {
					return fmt.Errorf("%s on %s: %w", s.name, l.database, err)
				}
				log.Printf("%s on %s, run %d of %d, %s: %v", s.name, l.database, i+1, len(runs), steal(), runs[i])
			}
			rows = append(rows, summarize(s.name, l.database, runs)...)
		}
	}
	return nil
}
