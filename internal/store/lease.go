package store

import (
	"context"
	"fmt"
	"time"
)

// Partitions is how many shares the webhooks are hashed into. It is part of the stored format.
const Partitions = 64

// PartitionOf returns a webhook's partition. Refs come in runs with any stride, so they are mixed first.
func PartitionOf(webhookRef int64) int { return int(uint64(webhookRef) * 0x9e3779b97f4a7c15 >> 58) }

// Fence is a node's right to record the attempts of a partition. Its number rises whenever the partition changes hands.
type Fence struct {
	Partition int
	Number    int64
}

// Heartbeat is what a node tells the cluster.
type Heartbeat struct {
	// Lease is how long from now, by the database's clock, the node keeps its partitions.
	Lease time.Duration
	// Leaving asks for no share.
	Leaving bool
	// Released are partitions in which the node has nothing in flight, and gives up.
	Released []Fence
}

// Holdings is what a node has after a heartbeat.
type Holdings struct {
	Fences []Fence
	// Share is how many it should have. It releases the rest when it can.
	Share int
}

const databaseNow = "(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000)::bigint"

// Beat renews this node's lease, ends those that have run out, and takes free partitions up to its share.
func (s *Store) Beat(ctx context.Context, beat Heartbeat) (*Holdings, error) {
	holdings, node, alone := new(Holdings), s.notifier.node, false
	err := s.transact(ctx, beating, func(tx *Tx) error {
		if err := tx.renew(node, beat); err != nil {
			return err
		}
		var nodes, sharing, ahead, held int
		err := tx.query(`
			SELECT COUNT(*), COUNT(*) FILTER (WHERE NOT leaving), COUNT(*) FILTER (WHERE NOT leaving AND id < $1),
				(SELECT COUNT(*) FROM leases WHERE node = $1)
			FROM nodes`, args{node}, into(&nodes, &sharing, &ahead, &held))
		if err != nil {
			return err
		}
		if alone = nodes == 1; !beat.Leaving {
			holdings.Share = (Partitions + sharing - 1 - ahead) / sharing
		}
		if held < holdings.Share {
			err := tx.exec(`
				UPDATE leases SET node = $1, fence = fence + 1 WHERE partition IN (
					SELECT partition FROM leases WHERE node NOT IN (SELECT id FROM nodes) ORDER BY partition LIMIT $2)`, node, holdings.Share-held)
			if err != nil {
				return err
			}
		}
		return tx.fences("WHERE node = $1 ORDER BY partition", args{node}, &holdings.Fences)
	})
	if err != nil {
		return nil, err
	}
	s.notifier.alone.Store(alone)
	return holdings, nil
}

func (tx *Tx) renew(node string, beat Heartbeat) error {
	if err := tx.lockCluster(); err != nil {
		return err
	}
	// The key may have been rotated while this node was starting or frozen.
	if err := tx.checkMasterKey(); err != nil {
		return err
	}
	err := tx.exec("INSERT INTO nodes VALUES ($1, $2, "+databaseNow+" + $3) ON CONFLICT (id) DO UPDATE SET leaving = $2, expires_at = excluded.expires_at",
		node, beat.Leaving, beat.Lease.Microseconds())
	if err != nil {
		return err
	}
	// A node that froze halfway through sending a statement is not idle, and no timeout would free its locks.
	err = tx.exec(`
		WITH expired AS (DELETE FROM nodes WHERE expires_at <= `+databaseNow+` RETURNING id)
		SELECT (SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'arauto ' || id AND usename = current_user
			AND xact_start IS NOT NULL)
		FROM expired WHERE id <> $1`, node)
	if err != nil {
		return err
	}
	released := make([]args, len(beat.Released))
	for i, fence := range beat.Released {
		released[i] = args{int64(fence.Partition), fence.Number}
	}
	return tx.execEach("UPDATE leases SET node = '' WHERE partition = $1 AND fence = $2", released)
}

func (tx *Tx) lockCluster() error { return tx.exec("SELECT pg_advisory_xact_lock($1)", clusterLock) }

func (tx *Tx) fences(clauses string, input args, found *[]Fence) error {
	return tx.query("SELECT partition, fence FROM leases "+clauses, input, func(rows cursor) error {
		var fence Fence
		err := rows.Scan(&fence.Partition, &fence.Number)
		*found = append(*found, fence)
		return err
	})
}

// checkNoNodes refuses work that needs the cluster stopped, and keeps nodes from joining until it commits.
func (tx *Tx) checkNoNodes() error {
	if err := tx.lockCluster(); err != nil {
		return err
	}
	var running int
	if err := tx.query("SELECT COUNT(*) FROM nodes WHERE expires_at > "+databaseNow, nil, into(&running)); err != nil || running == 0 {
		return err
	}
	return fmt.Errorf("%d nodes are running on this database, or were killed and their leases have yet to run out; stop them first", running)
}

// readFences reads the fences of the group's outcomes as they stand, and keeps them so until it commits.
func (g *group) readFences() error {
	var partitions []int64
	for _, r := range g.recordings {
		if r.Fence != (Fence{}) {
			partitions = append(partitions, int64(r.Fence.Partition))
		}
	}
	if len(partitions) == 0 {
		return nil
	}
	return g.tx.fences("WHERE partition = ANY($1) FOR SHARE", args{partitions}, &g.fences)
}
