package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/release"
)

// lab is what all scenarios share.
type lab struct {
	options
	workDir string
	// self is this program, which is also the relay and the profiled server.
	self string
	// earlierBinary is the build that --against names, if any.
	earlierBinary string
	// database is the one that is being measured: "sqlite" or "postgres".
	database string
}

// newLab builds the binaries that are needed.
func newLab(ctx context.Context, chosen options, workDir string) (*lab, error) {
	variedFillings() // They are made now so that no measurement includes the work.

	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	l := &lab{options: chosen, workDir: workDir, self: self}

	// Every binary is built without cgo, as a release is.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		return nil, fmt.Errorf("turn cgo off: %w", err)
	}
	if l.Binary == "" {
		l.Binary, err = buildCheckout(ctx, workDir)
		if err != nil {
			return nil, err
		}
	}
	if l.Against != "" {
		l.earlierBinary, err = findOrBuild(ctx, l.Against, workDir)
		if err != nil {
			return nil, fmt.Errorf("--against %s: %w", l.Against, err)
		}
	}
	return l, nil
}

func buildCheckout(ctx context.Context, workDir string) (string, error) {
	log.Print("building arauto")
	binary := filepath.Join(workDir, "arauto")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/arauto-webhooks/arauto/cmd/arauto")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, nil
}

func findOrBuild(ctx context.Context, fileOrCommit, workDir string) (string, error) {
	if info, err := os.Stat(fileOrCommit); err == nil && !info.IsDir() {
		return filepath.Abs(fileOrCommit)
	}
	log.Print("building ", fileOrCommit)
	return release.Build(ctx, fileOrCommit, filepath.Join(workDir, "against"))
}

// repeat runs a scenario as often as --runs says, and returns each run's figures.
func (l *lab) repeat(ctx context.Context, s scenario) ([][]figure, error) {
	var runs [][]figure
	for number := 1; number <= l.Runs; number++ {
		steal := watchSteal()
		figures, err := l.runOnce(ctx, s, number)
		if err != nil {
			return nil, err
		}
		log.Printf("%s on %s, run %d of %d, %s: %v", s.name, l.database, number, l.Runs, steal(), figures)
		runs = append(runs, figures)
	}
	return runs, nil
}

// runOnce runs a scenario. With --against it runs the earlier build too, and adds a comparison for each figure.
func (l *lab) runOnce(ctx context.Context, s scenario, number int) ([]figure, error) {
	// An earlier build may need more memory for the broadcast than the machine has.
	if l.earlierBinary == "" || s.name == broadcastName {
		return s.run(l, ctx)
	}
	earlier := new(*l)
	earlier.Binary = l.earlierBinary

	// The builds take turns at going first, so that a machine which warms up or slows down favours neither.
	order := []*lab{earlier, l}
	if number%2 == 0 {
		slices.Reverse(order)
	}
	results := map[*lab][]figure{}
	for _, build := range order {
		figures, err := s.run(build, ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(build.Binary), err)
		}
		results[build] = figures
	}
	return slices.Concat(results[l], compare(results[l], filepath.Base(l.Against), results[earlier])), nil
}

func (l *lab) scaled(count int) int {
	return max(1, int(float64(count)*l.Scale))
}

func (l *lab) scaledTime(span time.Duration) time.Duration {
	return time.Duration(float64(span) * l.Scale)
}
