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

// benchmark is the state that all scenarios share.
type benchmark struct {
	options
	workDir string
	// self is the path of this program, which also runs as the relay and as the profiled server.
	self string
	// earlierBinary is the build that --against names, if any.
	earlierBinary string
	// database is the database being measured: "sqlite" or "postgres".
	database string
}

// newBenchmark builds the binaries that are needed.
func newBenchmark(ctx context.Context, chosen options, workDir string) (*benchmark, error) {
	variedFillings() // Build the fillings in advance, so that no measurement includes that work.

	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program: %w", err)
	}
	b := &benchmark{options: chosen, workDir: workDir, self: self}

	// Every binary is built without cgo, as a release is.
	if err := os.Setenv("CGO_ENABLED", "0"); err != nil {
		return nil, fmt.Errorf("turn cgo off: %w", err)
	}
	if b.Binary == "" {
		b.Binary, err = buildCheckout(ctx, workDir)
		if err != nil {
			return nil, err
		}
	}
	if b.Against != "" {
		b.earlierBinary, err = findOrBuild(ctx, b.Against, workDir)
		if err != nil {
			return nil, fmt.Errorf("--against %s: %w", b.Against, err)
		}
	}
	return b, nil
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

// repeat runs a scenario the number of times given by --runs, and returns each run's measurements.
func (b *benchmark) repeat(ctx context.Context, s scenario) ([][]measurement, error) {
	var runs [][]measurement
	for number := 1; number <= b.Runs; number++ {
		steal := watchSteal()
		measurements, err := b.runOnce(ctx, s, number)
		if err != nil {
			return nil, err
		}
		log.Printf("%s on %s, run %d of %d, %s: %v", s.name, b.database, number, b.Runs, steal(), measurements)
		runs = append(runs, measurements)
	}
	return runs, nil
}

// runOnce runs a scenario. With --against it runs the earlier build too, and adds a comparison for each measurement.
func (b *benchmark) runOnce(ctx context.Context, s scenario, number int) ([]measurement, error) {
	// An earlier build may need more memory for the broadcast than the machine has.
	if b.earlierBinary == "" || s.name == broadcastName {
		return s.run(b, ctx)
	}
	earlier := new(*b)
	earlier.Binary = b.earlierBinary

	// Alternate which build runs first, so that a change in the machine's speed affects both equally.
	order := []*benchmark{earlier, b}
	if number%2 == 0 {
		slices.Reverse(order)
	}
	results := map[*benchmark][]measurement{}
	for _, build := range order {
		measurements, err := s.run(build, ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Base(build.Binary), err)
		}
		results[build] = measurements
	}
	return slices.Concat(results[b], compare(results[b], filepath.Base(b.Against), results[earlier])), nil
}

func (b *benchmark) scaled(count int) int {
	return max(1, int(float64(count)*b.Scale))
}

func (b *benchmark) scaledTime(span time.Duration) time.Duration {
	return time.Duration(float64(span) * b.Scale)
}
