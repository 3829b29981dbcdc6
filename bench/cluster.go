package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// cluster compares three nodes with one. They share the machine, so it shows what a cluster costs and not what it gains.
func (l *lab) cluster(ctx context.Context) ([]figure, error) {
	if l.database != "postgres" {
		return nil, nil
	}
	one, err := l.keyedOn(ctx, 1)
	if err != nil {
		return nil, err
	}
	three, err := l.keyedOn(ctx, 3)
	for i := range three {
		three[i].Against, three[i].Baseline = "one node", one[i].Value
	}
	return three, err
}

func (l *lab) keyedOn(ctx context.Context, count int) ([]figure, error) {
	t := l.mainTrial()
	t.load.keyed = true
	return measure(ctx, l, t.setup, func(r *rig) (_ []figure, err error) {
		nodes := []int{r.command.Process.Pid}
		for r.urls = []string{r.url}; len(nodes) < count; {
			command, prepareErr := l.prepare(ctx, t.setup, r)
			if prepareErr != nil {
				return nil, prepareErr
			}
			other, startErr := start(command)
			if startErr != nil {
				return nil, startErr
			}
			defer func() { err = errors.Join(err, other.stop()) }()
			nodes, r.urls = append(nodes, command.Process.Pid), append(r.urls, other.url)
		}
		time.Sleep(5 * time.Second) // in which they share out the partitions
		used := func() ([]figure, error) {
			commits, err := r.commits(ctx)
			return []figure{
				{Name: "µs of the nodes' CPU an event", Value: microsecondsUsed(nodes...)},
				{Name: "µs of PostgreSQL's CPU an event", Value: microsecondsUsed(r.postgresProcesses()...)},
				{Name: "µs of the load's CPU an event", Value: microsecondsUsed(os.Getpid())},
				{Name: "writing transactions an event", Value: commits},
			}, err
		}
		before, beforeErr := used()
		rate, rateErr := r.rate(ctx, t.load)
		after, afterErr := used()
		for i := range after {
			after[i].Value = (after[i].Value - before[i].Value) / float64(t.load.events)
		}
		return append([]figure{{Name: eventsPerSecond, Value: rate}}, after...), errors.Join(beforeErr, rateErr, afterErr)
	})
}

func (r *rig) commits(ctx context.Context) (count float64, _ error) {
	conn, err := pgx.Connect(ctx, r.postgres.URL)
	if err != nil {
		return 0, err
	}
	err = conn.QueryRow(ctx, "SELECT txid_current()::float8").Scan(&count)
	return count, errors.Join(err, conn.Close(ctx))
}

func (r *rig) postgresProcesses() []int {
	pids := []int{r.postgres.PID()}
	children, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pids[0]), "task", strconv.Itoa(pids[0]), "children"))
	for text := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(text)
		pids = append(pids, pid)
	}
	return pids
}

// microsecondsUsed passes over a process that has just ended.
func microsecondsUsed(pids ...int) (total float64) {
	for _, pid := range pids {
		used, _ := cpuTimeOf(pid)
		total += float64(used.Microseconds())
	}
	return total
}
