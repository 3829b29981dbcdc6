package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
)

const operatorKey = "arauto_op_for_the_benchmark_only"

// sender is a process under test: Arauto or the relay.
type sender struct {
	url     string
	process *exec.Cmd
	cleanUp func() error
}

func build(ctx context.Context, workDir string) (string, error) {
	binary := filepath.Join(workDir, "arauto")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/arauto-webhooks/arauto/cmd/arauto").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, nil
}

func startArauto(ctx context.Context, binary, workDir, database string) (*sender, error) {
	dataDir := filepath.Join(workDir, "data")
	args := []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dataDir, "--operator-key", operatorKey, "--master-key", seal.NewKeyText(),
		"--allow-http", "--allow-networks", "127.0.0.0/8", "--log-level", "warn"}
	cleanUp := func() error { return os.RemoveAll(dataDir) }
	if database == "postgres" {
		postgres, err := pgserver.New() // with its default, durable, settings
		if err != nil {
			return nil, err
		}
		args, cleanUp = append(args, "--database-url", postgres.URL), postgres.Close
	}
	return start(exec.CommandContext(ctx, binary, args...), cleanUp)
}

func startRelay(ctx context.Context) (*sender, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return start(exec.CommandContext(ctx, self, "--relay"), func() error { return nil })
}

// start waits for the line that ends in the process's URL.
func start(process *exec.Cmd, cleanUp func() error) (*sender, error) {
	process.Stderr = os.Stderr
	output, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, url, found := strings.Cut(lines.Text(), "listening on "); found {
			return &sender{url: url, process: process, cleanUp: cleanUp}, nil
		}
	}
	return nil, errors.Join(errors.New("the process ended before it listened"), process.Wait(), cleanUp())
}

func (s *sender) stop() error {
	return errors.Join(s.process.Process.Signal(os.Interrupt), s.process.Wait(), s.cleanUp())
}
