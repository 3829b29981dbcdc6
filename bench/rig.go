package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
)

// setup describes a sender and its receivers.
type setup struct {
	// relay runs the relay in place of Arauto.
	relay bool
	// journal makes the relay the baseline that is called the limit: it syncs each event and each outcome to one file.
	journal bool
	// binary is the lab's own if empty.
	binary string
	flags  []string
	// config is the text of a settings file.
	config string
	// openFiles limits the server's open files, unless it is zero.
	openFiles int

	// orgs are numbered from 1. Each has one webhook, unless perOrg says more.
	orgs   int
	perOrg int
	// importedOrgs come after those, with webhooksPerImportedOrg each. Importing is much quicker than calling the API.
	importedOrgs int

	// These are given to each webhook that is not imported.
	byObject  bool
	batch     int
	transform string

	// These describe the receivers.
	https         bool
	responseDelay time.Duration
}

const webhooksPerImportedOrg = 5

func (s *setup) webhooksPerOrg() int {
	return max(1, s.perOrg)
}

// rig is a running setup.
type rig struct {
	*process
	*sink
	api       *client.Client
	transport *http.Transport
	dataDir   string
	postgres  *pgserver.Server // nil on SQLite
	// nodeURLs are set for a cluster. Publishes are spread over them at random.
	nodeURLs []string
	// webhookIDs are in the order of the sink's paths.
	webhookIDs []string
}

// measure starts a setup on an empty database, lets work use it, and then removes it.
func measure[Result any](ctx context.Context, l *lab, s setup, work func(*rig) (Result, error)) (Result, error) {
	var none Result
	r := &rig{
		sink:      newSink(s),
		transport: &http.Transport{MaxIdleConnsPerHost: 2 * publishers},
		dataDir:   filepath.Join(l.workDir, "data"),
	}
	if err := r.start(ctx, l); err != nil {
		return none, errors.Join(err, r.close())
	}

	result, err := work(r)
	if err := errors.Join(err, r.close()); err != nil {
		return none, err
	}
	return result, nil
}

func (r *rig) start(ctx context.Context, l *lab) error {
	s := r.setup
	if l.database == "postgres" && !s.relay {
		postgres, err := pgserver.NewUnder(l.slowDisk()) // It has its default settings, which are durable.
		if err != nil {
			return fmt.Errorf("start PostgreSQL: %w", err)
		}
		r.postgres = postgres
	}
	if s.importedOrgs > 0 {
		if err := l.importOrgs(ctx, r); err != nil {
			return err
		}
	}

	sender, err := l.startSender(ctx, s, r)
	if err != nil {
		return err
	}
	r.process = sender
	r.api = client.New(r.url, operatorKey)

	r.webhookIDs, err = r.register(ctx, 1, s.orgs, r.receivers.URL)
	if err != nil {
		return err
	}
	syscall.Sync() // Otherwise fsyncs would wait for what the build and the setup have left unwritten.
	return nil
}

// close stops as much as has been started.
func (r *rig) close() error {
	var errs []error
	r.transport.CloseIdleConnections()
	if r.process != nil {
		errs = append(errs, r.stop())
	}
	if r.postgres != nil {
		errs = append(errs, r.postgres.Close())
	}
	errs = append(errs, os.RemoveAll(r.dataDir))
	r.receivers.Close()
	return errors.Join(errs...)
}

// register makes orgs and their webhooks, and returns the webhooks' ids. Their paths under url count from 0.
func (r *rig) register(ctx context.Context, firstOrg, orgs int, url string) ([]string, error) {
	webhook := client.NewWebhook{
		Events:    []string{"order.*"},
		Ordering:  "strict",
		Batch:     client.Batch{MaxEvents: r.setup.batch},
		Transform: client.Transform{Body: r.setup.transform},
	}
	if r.setup.byObject {
		webhook.Ordering = "per_object"
	}

	var ids []string
	for org := firstOrg; org < firstOrg+orgs; org++ {
		if _, err := r.api.CreateOrg(ctx, client.NewOrg{ID: int64(org), Name: "bench"}); err != nil {
			return nil, fmt.Errorf("create org %d: %w", org, err)
		}
		for range r.setup.webhooksPerOrg() {
			webhook.URL = url + "/" + strconv.Itoa(len(ids))
			created, err := r.api.WithOrg(strconv.Itoa(org)).CreateWebhook(ctx, webhook)
			if err != nil {
				return nil, fmt.Errorf("create a webhook in org %d: %w", org, err)
			}
			ids = append(ids, created.ID)
		}
	}
	return ids, nil
}
