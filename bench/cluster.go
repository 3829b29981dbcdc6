package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// partitioningTime is long enough for new nodes to share out the partitions.
const partitioningTime = 5 * time.Second

// cluster compares three nodes with one. They share the machine, so it shows what a cluster costs and not what it gains.
func (l *lab) cluster(ctx context.Context) ([]figure, error) {
	if l.database != "postgres" {
		return nil, nil
	}
	one, err := l.keyedOnNodes(ctx, 1)
	if err != nil {
		return nil, err
	}
	three, err := l.keyedOnNodes(ctx, 3)
	if err != nil {
		return nil, err
	}
	return compare(three, "one node", one), nil
}

func (l *lab) keyedOnNodes(ctx context.Context, count int) ([]figure, error) {
	t := l.keyedTrial()
	return measure(ctx, l, t.setup, func(r *rig) ([]figure, error) {
		nodes := []*process{r.process}
		for len(nodes) < count {
			node, err := l.startSender(ctx, t.setup, r)
			if err != nil {
				return nil, errors.Join(err, stopAll(nodes[1:]))
			}
			nodes = append(nodes, node)
		}
		time.Sleep(partitioningTime)

		figures, err := r.measureCluster(ctx, nodes, t.load)
		// The rig stops the first node.
		if err := errors.Join(err, stopAll(nodes[1:])); err != nil {
			return nil, err
		}
		return figures, nil
	})
}

func stopAll(nodes []*process) error {
	var errs []error
	for _, node := range nodes {
		errs = append(errs, node.stop())
	}
	return errors.Join(errs...)
}

func (r *rig) measureCluster(ctx context.Context, nodes []*process, l load) ([]figure, error) {
	var pids []int
	for _, node := range nodes {
		pids = append(pids, node.pid())
		r.nodeURLs = append(r.nodeURLs, node.url)
	}

	before, err := r.clusterTotals(ctx, pids)
	if err != nil {
		return nil, err
	}
	rate, err := r.rate(ctx, l)
	if err != nil {
		return nil, err
	}
	after, err := r.clusterTotals(ctx, pids)
	if err != nil {
		return nil, err
	}

	figures := []figure{{Name: eventsPerSecond, Value: rate}}
	for i, total := range after {
		perEvent := (total.Value - before[i].Value) / float64(l.events)
		figures = append(figures, figure{Name: total.Name + " an event", Value: perEvent})
	}
	return figures, nil
}

// clusterTotals returns what has been used so far.
func (r *rig) clusterTotals(ctx context.Context, nodePIDs []int) ([]figure, error) {
	var transactions float64
	if err := r.queryPostgres(ctx, "SELECT txid_current()::float8", &transactions); err != nil {
		return nil, fmt.Errorf("count transactions: %w", err)
	}
	return []figure{
		{Name: "µs of the nodes' CPU", Value: microsecondsUsed(nodePIDs...)},
		{Name: "µs of PostgreSQL's CPU", Value: microsecondsUsed(r.postgresPIDs()...)},
		{Name: "µs of the load's CPU", Value: microsecondsUsed(os.Getpid())},
		{Name: "writing transactions", Value: transactions},
	}, nil
}

// postgresPIDs returns PostgreSQL's main process and its children.
func (r *rig) postgresPIDs() []int {
	parent := r.postgres.PID()
	pids := []int{parent}
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", parent, parent))
	for text := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(text)
		pids = append(pids, pid)
	}
	return pids
}

// microsecondsUsed skips a process that has just ended.
func microsecondsUsed(pids ...int) float64 {
	total := 0.0
	for _, pid := range pids {
		used, _ := cpuTimeOf(pid)
		total += float64(used.Microseconds())
	}
	return total
}
