// Package pgserver runs a temporary PostgreSQL on loopback, optionally behind PgBouncer.
package pgserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/arauto-webhooks/arauto/internal/testbed/ports"
)

// ErrNotInstalled means that a program is missing.
var ErrNotInstalled = errors.New("not installed")

// Server is PostgreSQL or PgBouncer.
type Server struct {
	// URL connects to the database "postgres" as a superuser.
	URL string

	directory   string
	port        int
	owner       *syscall.Credential // nil unless this process runs as root
	commandLine []string
	process     *exec.Cmd
}

// find returns the path of a program. It searches the PATH, and then Debian's directories for server programs.
func find(program string) (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	slices.Reverse(debian)
	for _, candidate := range slices.Concat([]string{program, "/usr/sbin/" + program}, debian) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", program, ErrNotInstalled)
}

// prepare returns a server that has a port and a directory, and is not started.
func prepare() (*Server, error) {
	const nobody = 65534

	address, err := ports.Reserve()
	if err != nil {
		return nil, err
	}
	// TMPDIR is not used, because the unprivileged user may be unable to enter it.
	directory, err := os.MkdirTemp("/tmp", "arauto-pg-")
	if err != nil {
		return nil, err
	}

	s := &Server{
		URL:       fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable", address),
		directory: directory,
		port:      int(address.Port()),
	}
	// Neither PostgreSQL nor PgBouncer runs as root.
	if os.Geteuid() == 0 {
		s.owner = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(directory, nobody, nobody); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// New starts an empty PostgreSQL with settings such as "fsync=off".
func New(settings ...string) (*Server, error) { return NewUnder(nil, settings...) }

// NewUnder is like New, but starts the server through a wrapper command, which must exec it.
func NewUnder(wrapper []string, settings ...string) (*Server, error) {
	initdb, err := find("initdb")
	if err != nil {
		return nil, err
	}
	s, err := prepare()
	if err != nil {
		return nil, err
	}
	create := s.command(initdb, "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	output, err := create.CombinedOutput()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("initdb: %w\n%s", err, output), s.Close())
	}
	s.commandLine = slices.Concat(wrapper, []string{
		filepath.Join(filepath.Dir(initdb), "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port),
		"-k", "",
	})
	for _, setting := range settings {
		s.commandLine = append(s.commandLine, "-c", setting)
	}
	return s, s.Start()
}

// NewStandby starts a standby that replicates from s.
func (s *Server) NewStandby() (*Server, error) {
	standby, err := prepare()
	if err != nil {
		return nil, err
	}
	standby.commandLine = append(slices.Clone(s.commandLine), "-p", strconv.Itoa(standby.port))
	if err := standby.Follow(s); err != nil {
		return nil, errors.Join(err, standby.Close())
	}
	return standby, nil
}

// Follow starts a stopped server as a standby, from a new copy of the primary's data.
func (s *Server) Follow(primary *Server) error {
	program, err := find("pg_basebackup")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(s.directory, "data")); err != nil {
		return err
	}
	backup := s.command(program, "-d", primary.URL, "-D", "data", "-R", "--checkpoint=fast", "--no-sync")
	output, err := backup.CombinedOutput()
	if err != nil {
		return fmt.Errorf("pg_basebackup: %w\n%s", err, output)
	}
	return s.Start()
}

// RestartAsStandby crashes a primary and brings it back read-only, as a fail-over does.
func (s *Server) RestartAsStandby() error {
	s.Crash()
	if err := os.WriteFile(filepath.Join(s.directory, "data", "standby.signal"), nil, 0o644); err != nil {
		return err
	}
	return s.Start()
}

// NewBouncer starts a PgBouncer in transaction mode, with few connections to the database at url.
func NewBouncer(url string) (*Server, error) {
	program, err := find("pgbouncer")
	if err != nil {
		return nil, err
	}
	target, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	s, err := prepare()
	if err != nil {
		return nil, err
	}
	database := fmt.Sprintf("host=%s port=%d dbname=%s user=%s", target.Host, target.Port, target.Database, target.User)
	if target.Password != "" {
		database += " password=" + target.Password
	}
	settings := fmt.Sprintf("[databases]\npostgres = %s\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
		"auth_type = any\npool_mode = transaction\ndefault_pool_size = 5\n", database, s.port)
	if err := os.WriteFile(filepath.Join(s.directory, "pgbouncer.ini"), []byte(settings), 0o644); err != nil {
		return nil, err
	}
	s.commandLine = []string{program, "pgbouncer.ini"}
	return s, s.Start()
}

func (s *Server) command(line ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), line[0], line[1:]...)
	command.Dir = s.directory
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	return command
}

// Start starts a stopped server, on the same port and data, and returns once it takes connections.
func (s *Server) Start() error {
	var output bytes.Buffer
	s.process = s.command(s.commandLine...)
	s.process.Stderr = &output
	if err := s.process.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := pgconn.Connect(ctx, s.URL); err == nil {
			return conn.Close(ctx)
		}
	}
	s.Crash()
	return fmt.Errorf("%s did not start:\n%s", s.commandLine[0], &output)
}

// PID returns the id of the server's main process.
func (s *Server) PID() int { return s.process.Process.Pid }

// Crash stops the server at once, without a checkpoint.
func (s *Server) Crash() {
	if s.process != nil {
		signal := syscall.SIGQUIT // This is PostgreSQL's immediate shutdown, which also stops its child processes.
		if filepath.Base(s.commandLine[0]) == "pgbouncer" {
			signal = syscall.SIGKILL
		}
		_ = s.process.Process.Signal(signal)
		_ = s.process.Wait()
		s.process = nil
	}
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Crash()
	return os.RemoveAll(s.directory)
}
