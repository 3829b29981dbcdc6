package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/cli"
)

// roleVariable has this program be the relay, or else an Arauto that writes its profile to the file named.
const roleVariable, relayRole = "BENCH_ROLE", "relay"

func play(ctx context.Context, role string) {
	if role == relayRole {
		serveRelay(ctx)
		return
	}
	file, err := os.Create(role)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer pprof.StopCPUProfile()
	cli.Run(ctx, os.Args[1:], &cli.Terminal{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}

// process is a sender under test: Arauto or the relay.
type process struct {
	url       string
	startedIn time.Duration
	command   *exec.Cmd
}

// start waits for the line that ends in the process's URL.
func start(command *exec.Cmd) (*process, error) {
	command.Stderr = os.Stderr
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := command.Start(); err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, url, found := strings.Cut(lines.Text(), "listening on "); found {
			return &process{url: url, startedIn: time.Since(began), command: command}, nil
		}
	}
	return nil, errors.Join(errors.New("the process ended before it listened"), command.Wait())
}

func (p *process) stop() error {
	return errors.Join(p.command.Process.Signal(os.Interrupt), p.command.Wait())
}

// residentMiB reads a field of the process's status, such as VmRSS, which is now, or VmHWM, which is the peak.
func (p *process) residentMiB(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kiB float64
	_, value, _ := strings.Cut(string(status), field+":")
	_, err = fmt.Sscan(value, &kiB)
	return kiB / 1024, err
}

// cpuTimeOf is what the living threads of a process have used so far.
func cpuTimeOf(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(threads) == 0 {
		return 0, errors.New("/proc has no schedstat")
	}
	for _, thread := range threads {
		var used time.Duration
		text, readErr := os.ReadFile(thread)
		_, scanErr := fmt.Sscan(string(text), &used)
		total, err = total+used, errors.Join(err, readErr, scanErr)
	}
	return total, err
}

// percentOfACore watches the process for a while.
func (p *process) percentOfACore(span time.Duration) (float64, error) {
	before, beforeErr := cpuTimeOf(p.command.Process.Pid)
	time.Sleep(span)
	after, err := cpuTimeOf(p.command.Process.Pid)
	return 100 * float64(after-before) / float64(span), errors.Join(beforeErr, err)
}
