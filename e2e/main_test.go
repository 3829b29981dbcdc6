// Package e2e tests the built binary, as its users run it.
package e2e

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

var binary string

func TestMain(m *testing.M) {
	directory, err := os.MkdirTemp("", "arauto-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(directory, "arauto")
	if output, err := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "../cmd/arauto").CombinedOutput(); err != nil {
		log.Fatalf("go build: %v\n%s", err, output)
	}
	// Many of these tests mostly wait, as for a lease to run out. -parallel overrides this.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	status := testdb.Around(m).Run()
	_ = os.RemoveAll(directory)
	os.Exit(status)
}

// process is a command that runs until it is stopped.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr *testbed.Output
	// wait returns the exit status, or -1 after a signal.
	wait func() int
	// ended is closed when it has exited.
	ended chan struct{}
}

// command returns arauto with arguments. Those before the first that has no = are variables.
func command(t *testing.T, args ...string) *exec.Cmd {
	variables := slices.IndexFunc(args, func(arg string) bool { return !strings.Contains(arg, "=") })
	made := exec.CommandContext(context.Background(), binary, args[variables:]...)
	made.Env, made.Dir = append(os.Environ(), args[:variables]...), t.TempDir()
	return made
}

func launch(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, stdout: new(testbed.Output), stderr: new(testbed.Output), ended: make(chan struct{})}
	command.Stdout, command.Stderr = p.stdout, p.stderr
	expect.NoError(t, command.Start())
	go func() {
		_ = command.Wait()
		close(p.ended)
	}()
	p.wait = func() int {
		select {
		case <-p.ended:
		case <-time.After(testbed.WaitTimeout):
			t.Fatalf("%v did not end", command.Args)
		}
		return command.ProcessState.ExitCode()
	}
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Logf("%v wrote:\n%.4000s%.8000s", command.Args, p.stdout, p.stderr)
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	p.wait()
}

// stop ends the process as a supervisor would, and expects a clean exit.
func (p *process) stop() {
	p.t.Helper()
	expect.NoError(p.t, p.command.Process.Signal(syscall.SIGTERM))
	expect.Equal(p.t, p.wait(), 0)
}

// await returns the first group of a pattern, once the process has printed it.
func (p *process) await(pattern string) (group string) {
	p.t.Helper()
	compiled := regexp.MustCompile(pattern)
	testbed.Eventually(p.t, "it prints "+pattern, func() bool {
		ended := false
		select {
		case <-p.ended:
			ended = true
		default:
		}
		if match := compiled.FindStringSubmatch(p.stdout.String() + p.stderr.String()); match != nil {
			group = match[1]
		} else if ended {
			p.t.Fatalf("it ended without printing %s", pattern)
		}
		return group != ""
	})
	return group
}

// run runs arauto to its end, expects a status, and returns what it wrote to stdout and to stderr.
func run(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	p := launch(t, command(t, args...))
	expect.Equal(t, p.wait(), status)
	return p.stdout.String(), p.stderr.String()
}

// node is a running arauto serve. Its caller has the operator key.
type node struct {
	*process
	*testbed.Caller
}

// storage returns the flags that name a database.
func storage(database testdb.Database) []string {
	if database.URL != "" {
		return []string{"--database-url", database.URL, "--master-key", testbed.MasterKey}
	}
	return []string{"--data-dir", database.Dir}
}

// serve starts a server that may reach receivers on loopback.
func serve(t *testing.T, database testdb.Database, flags ...string) *node {
	t.Helper()
	return serveWith(t, serveArgs(database, flags...)...)
}

func serveArgs(database testdb.Database, flags ...string) []string {
	return slices.Concat([]string{"serve", "--listen=127.0.0.1:0", "--operator-key", testbed.OperatorKey, "--allow-http", "--allow-networks=127.0.0.1/32"},
		storage(database), flags)
}

func serveWith(t *testing.T, args ...string) *node {
	t.Helper()
	return listening(launch(t, command(t, args...)))
}

func listening(p *process) *node {
	p.t.Helper()
	return &node{p, testbed.NewCaller(p.t, p.await(`listening on (\S+)\n`), testbed.OperatorKey)}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	expect.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// shell runs a script with variables, and returns its output.
func shell(t *testing.T, script string, variables ...string) string {
	t.Helper()
	made := exec.CommandContext(t.Context(), expect.Program(t, "sh"), "-ec", script)
	made.Env = append(os.Environ(), variables...)
	output, err := made.Output()
	expect.NoError(t, err)
	return string(output)
}

// documented returns the first block of code under a heading of a page in docs, so that the manual is what is tested.
func documented(t *testing.T, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	expect.NoError(t, err)
	block := regexp.MustCompile(`(?s)# ` + regexp.QuoteMeta(heading) + "\n.*?```\\w*\n(.*?)```").FindSubmatch(text)
	if block == nil {
		t.Fatalf("%s has no code under %q", page, heading)
	}
	return string(block[1])
}

func requireNodePackages(t *testing.T) {
	expect.Program(t, "node")
	_, err := os.Stat("testdata/node/node_modules")
	expect.Installed(t, err == nil, "e2e/testdata/node/node_modules, which npm ci makes,")
}
