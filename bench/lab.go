package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
)

const operatorKey = "arauto_op_for_the_benchmark_only"

var masterKey = seal.NewKeyText()

// lab is what all scenarios share.
type lab struct {
	options
	workDir, self string
	database      string
}

func newLab(ctx context.Context, chosen options) (l *lab, err error) {
	l = &lab{options: chosen}
	variedFillings() // before any clock starts
	if l.self, err = os.Executable(); err != nil {
		return nil, err
	}
	// Not TMPDIR, which may be memory, where an fsync costs nothing.
	if l.workDir, err = os.MkdirTemp("/var/tmp", "arauto-bench-"); err != nil {
		return nil, err
	}
	if l.Binary != "" {
		return l, nil
	}
	log.Print("building arauto")
	l.Binary = filepath.Join(l.workDir, "arauto")
	build := exec.CommandContext(ctx, "go", "build", "-o", l.Binary, "github.com/arauto-webhooks/arauto/cmd/arauto")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as a release is built
	if output, err := build.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("go build: %w\n%s", err, output), os.RemoveAll(l.workDir))
	}
	return l, nil
}

func (l *lab) scaled(count int) int { return max(1, int(float64(count)*l.Scale)) }

func (l *lab) scaledTime(span time.Duration) time.Duration {
	return time.Duration(float64(span) * l.Scale)
}

// setup describes a sender and its receivers.
type setup struct {
	// journal makes the relay the limit: it syncs each event and each outcome to one file.
	relay, journal bool
	// binary is the lab's own if empty.
	binary string
	// orgs are numbered from 1. Each has one webhook unless perOrg says more.
	orgs, perOrg int
	byObject     bool
	// batch and transform are given to each webhook.
	batch       int
	transform   string
	https       bool
	answerAfter time.Duration
	// imported names a file to import before the server starts.
	imported string
	flags    []string
	// openFiles limits the server's, unless it is zero.
	openFiles int
	config    string
}

// rig is a running setup.
type rig struct {
	*process
	*sink
	api       *client.Client
	transport *http.Transport
	dataDir   string
	postgres  *pgserver.Server
	// urls are a cluster's, over which publishes are spread at random.
	urls []string
	// webhookIDs are in the order of the sink's paths.
	webhookIDs []string
}

// measure starts a setup on an empty database, lets work use it, and removes it.
func measure[Result any](ctx context.Context, l *lab, s setup, work func(*rig) (Result, error)) (result Result, err error) {
	r := &rig{sink: newSink(s), transport: &http.Transport{MaxIdleConnsPerHost: 2 * publishers}, dataDir: filepath.Join(l.workDir, "data")}
	defer r.receivers.Close()
	defer func() { err = errors.Join(err, os.RemoveAll(r.dataDir)) }()
	if l.database == "postgres" && !s.relay {
		if r.postgres, err = pgserver.NewUnder(l.slowDisk()); err != nil { // with its default, durable, settings
			return result, err
		}
		defer func() { err = errors.Join(err, r.postgres.Close()) }()
	}
	command, err := l.prepare(ctx, s, r)
	if err != nil {
		return result, err
	}
	if r.process, err = start(command); err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, r.stop()) }()
	defer r.transport.CloseIdleConnections()
	r.api = client.New(r.url, operatorKey)
	ordering := map[bool]string{false: "strict", true: "per_object"}[s.byObject]
	r.webhookIDs, err = r.register(ctx, 1, s.orgs, max(1, s.perOrg), r.receivers.URL, ordering)
	if err != nil {
		return result, err
	}
	syscall.Sync() // or fsyncs would wait for what the build and the setup have left unwritten
	return work(r)
}

func (l *lab) prepare(ctx context.Context, s setup, r *rig) (*exec.Cmd, error) {
	caFile := filepath.Join(l.workDir, "ca.pem")
	storage := []string{"--data-dir", r.dataDir, "--master-key", masterKey, "--allow-http", "--allow-networks", "127.0.0.0/8"}
	if r.postgres != nil {
		storage = append(storage, "--database-url", r.postgres.URL)
	}
	args := slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--operator-key", operatorKey, "--log-level", "warn"}, storage, s.flags)
	if s.config != "" {
		args = append(args, "--config", filepath.Join(l.workDir, "config.toml"))
		if err := os.WriteFile(args[len(args)-1], []byte(s.config), 0o600); err != nil {
			return nil, err
		}
	}
	if s.https {
		args = append(args, "--ca-file", caFile)
		if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.receivers.Certificate().Raw}), 0o600); err != nil {
			return nil, err
		}
	}
	if s.imported != "" {
		log.Print("importing")
		if output, err := exec.CommandContext(ctx, l.Binary, append([]string{"import", s.imported}, storage...)...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("import: %w\n%s", err, output)
		}
	}
	program := cmp.Or(s.binary, l.Binary)
	if s.relay || l.Profile != "" {
		program = l.self
	}
	line := slices.Concat(l.slowDisk(), []string{program}, args)
	if s.openFiles > 0 {
		line = append([]string{"prlimit", fmt.Sprint("--nofile=", s.openFiles)}, line...)
	}
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Env = append(os.Environ(), "SSL_CERT_FILE="+caFile, roleVariable+"="+map[bool]string{true: relayRole, false: l.Profile}[s.relay])
	if s.journal {
		command.Env = append(command.Env, journalVariable+"="+filepath.Join(l.workDir, "journal"))
	}
	return command, nil
}

// slowDisk returns the command under which a program's every fsync is delayed, if that is asked for. Other calls are not traced.
func (l *lab) slowDisk() []string {
	if l.FsyncDelay == 0 {
		return nil
	}
	return []string{"strace", "-DDf", "--seccomp-bpf", "-qq", "-o", os.DevNull, "-e", "trace=fsync,fdatasync", "-e", fmt.Sprintf("inject=fsync,fdatasync:delay_exit=%d", l.FsyncDelay.Microseconds())}
}

// register makes orgs, and webhooks whose paths count from 0.
func (r *rig) register(ctx context.Context, firstOrg, orgs, perOrg int, url, ordering string) (ids []string, _ error) {
	for org := firstOrg; org < firstOrg+orgs; org++ {
		if _, err := r.api.CreateOrg(ctx, client.NewOrg{ID: int64(org), Name: "bench"}); err != nil {
			return nil, err
		}
		for range perOrg {
			webhook, err := r.api.WithOrg(strconv.Itoa(org)).CreateWebhook(ctx,
				client.NewWebhook{URL: url + "/" + strconv.Itoa(len(ids)), Events: []string{"order.*"}, Ordering: ordering, Batch: client.Batch{MaxEvents: r.setup.batch}, Transform: client.Transform{Body: r.setup.transform}})
			if err != nil {
				return nil, err
			}
			ids = append(ids, webhook.ID)
		}
	}
	return ids, nil
}

func (r *rig) sqlitePath() string { return filepath.Join(r.dataDir, "arauto.db") }

// diskUse is in KiB.
type diskUse struct{ data, wal float64 }

func (r *rig) diskUse(ctx context.Context) (use diskUse, _ error) {
	if r.postgres == nil {
		path := r.sqlitePath()
		wal, statErr := os.Stat(path + "-wal")
		db, err := sql.Open("sqlite", path)
		if err := errors.Join(statErr, err); err != nil {
			return use, err
		}
		use.wal = float64(wal.Size()) / 1024
		// The file itself lacks the pages that are still in the WAL.
		err = db.QueryRowContext(ctx, "SELECT page_count * page_size / 1024.0 FROM pragma_page_count, pragma_page_size").Scan(&use.data)
		return use, errors.Join(err, db.Close())
	}
	conn, err := pgx.Connect(ctx, r.postgres.URL)
	if err != nil {
		return use, err
	}
	err = conn.QueryRow(ctx, "SELECT pg_database_size(current_database()) / 1024.0, SUM(size) / 1024.0 FROM pg_ls_waldir()").Scan(&use.data, &use.wal)
	return use, errors.Join(err, conn.Close(ctx))
}
