// Package job runs the jobs that cancel, replay or erase any number of things, or publish to every org.
//
// A job walks the events that it covers in order of acceptance. Each step commits together with the job's new position, and
// only if the job still stands where the step was planned from. So a job resumes after a crash, any node may take a step, and none is taken twice.
package job

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/arauto-webhooks/arauto/internal/engine/ingest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
)

// pollInterval is how soon a node takes up a job whose own node has stopped.
const pollInterval = 5 * time.Second

// Worker takes one window of each org's job in turn.
type Worker struct {
	store    *store.Store
	ingester *ingest.Ingester
	log      *slog.Logger
	metrics  *telemetry.Metrics
	started  chan struct{}
}

// New returns a worker that hears of new jobs. It must be called before the store is shared.
func New(s *store.Store, ingester *ingest.Ingester, log *slog.Logger, metrics *telemetry.Metrics) *Worker {
	w := &Worker{store: s, ingester: ingester, log: log, metrics: metrics, started: make(chan struct{}, 1)}
	s.Listen(func(commit *store.Commit) {
		if commit.JobStarted {
			select {
			case w.started <- struct{}{}:
			default:
			}
		}
	})
	return w
}

// Run works until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	for ctx.Err() == nil {
		more, err := w.Round(ctx)
		if err != nil && ctx.Err() == nil {
			w.log.Error("cannot go on with a job; will try again", "error", err)
		}
		if more {
			continue
		}
		select {
		case <-w.started:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// errOvertaken means that the job was stopped, or that another node is working on it.
var errOvertaken = errors.New("the job has moved on")

// Round advances each org's oldest job, and reports whether any has moved.
func (w *Worker) Round(ctx context.Context) (moved bool, failures error) {
	running, failures := store.Read(ctx, w.store, (*store.Tx).NextJobs)
	for _, job := range running {
		err := w.advance(ctx, job)
		if hook.CodeOf(err) == hook.CodeInternal && !errors.Is(err, errOvertaken) && ctx.Err() == nil {
			w.log.Error("a job has failed", "job", job.ID, "error", err)
			err = w.change(ctx, job.OrgID, job, func(tx *store.Tx, current *hook.Job) error {
				current.Error = "the database refused one of its steps; the server's log says why"
				current.End(hook.JobFailed, tx.Now())
				return tx.SaveJob(current)
			})
		}
		switch {
		case err == nil, hook.CodeOf(err) == hook.CodeNotFound: // the org was deleted, which the next plan sees
			moved = true
		case errors.Is(err, errOvertaken):
			moved = moved || !w.store.IsShared()
		default:
			failures = errors.Join(failures, err)
		}
	}
	return moved, failures
}

func (w *Worker) advance(ctx context.Context, job *hook.Job) error {
	if job.Action == hook.BroadcastJob {
		return w.broadcast(ctx, job)
	}
	if job.Action == hook.EraseJob && job.Position.OrgID == 0 {
		return w.eraseMessages(ctx, job)
	}
	steps, err := w.plan(ctx, job)
	if err != nil {
		return err
	}
	if len(steps) == 0 {
		return w.finish(ctx, job)
	}
	for i := range steps {
		if err := w.takeStep(ctx, job, &steps[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) takeStep(ctx context.Context, job *hook.Job, step *store.JobStep) error {
	if err := w.store.PrepareStep(ctx, job, step); err != nil {
		return err
	}
	began := time.Now()
	var done int64
	err := w.change(ctx, step.To.OrgID, job, func(tx *store.Tx, current *hook.Job) error {
		before := current.Done
		err := tx.TakeStep(current, step)
		done = current.Done - before
		return err
	})
	if err == nil {
		w.metrics.JobDid(job.Action, done)
	}
	time.Sleep(time.Since(began)) // so that live traffic has the writer for at least half of the time
	return err
}

func (w *Worker) finish(ctx context.Context, job *hook.Job) error {
	return w.change(ctx, job.OrgID, job, func(tx *store.Tx, current *hook.Job) error {
		current.End(hook.JobFinished, tx.Now())
		return tx.SaveJob(current)
	})
}

// plan passes over some windows that hold nothing, which spares each a commit.
func (w *Worker) plan(ctx context.Context, job *hook.Job) (steps []store.JobStep, err error) {
	const mostWindows = 16
	err = w.store.View(ctx, func(tx *store.Tx) error {
		for from, windows := job.Position, 0; windows < mostWindows; windows++ {
			next, err := tx.PlanJob(job, from)
			if err != nil || len(next) == 0 {
				steps = nil
				return err
			}
			if steps, from = next, next[0].To; !next[0].IsEmpty() {
				break
			}
		}
		return nil
	})
	return steps, err
}

// change commits work on a job that still stands as it does here, and then brings this copy up to date.
func (w *Worker) change(ctx context.Context, orgID int64, job *hook.Job, work func(*store.Tx, *hook.Job) error) error {
	var current *hook.Job
	err := w.store.Update(ctx, orgID, func(tx *store.Tx) (err error) {
		if current, err = tx.LockJob(job.OrgID, job.ID); err != nil {
			return err
		}
		if current.Status != hook.JobRunning || current.Position != job.Position {
			return errOvertaken
		}
		return work(tx, current)
	})
	if err == nil {
		*job = *current
	}
	return err
}
