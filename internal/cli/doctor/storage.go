package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
)

func (e *examination) storage() []Finding {
	switch {
	case errors.Is(e.DatabaseError, server.ErrWrongMasterKey):
		return []Finding{found("database", Problem, "%v", e.DatabaseError).mendBy("Give the key that it was made with as --master-key.")}
	case e.DatabaseError != nil:
		return []Finding{found("database", Problem, "%v", e.DatabaseError).mendBy("Check --database-url or --data-dir, the master key, and that this is the release which the servers run.")}
	case e.disk == nil:
		postgres := e.Database.Postgres
		return []Finding{describePostgres(postgres), durability(postgres), connections(postgres, e.nodes), postgresCommits(postgres), e.room()}
	case e.disk.err != nil:
		return []Finding{found("database", Problem, "%v", e.disk.err).mendBy("Run this as the server's user, who must be able to write in --data-dir.")}
	}
	return []Finding{e.describeSQLite(), commits("An fsync in the data directory", e.disk.syncTime), e.room()}
}

func (e *examination) describeSQLite() Finding {
	const check, move = "database", "Put --data-dir on a local disk that outlasts the machine's restarts."
	switch {
	case e.nodes > 1:
		return found(check, Problem, "SQLite serves one node, not %d.", e.nodes).mendBy("Move to PostgreSQL with arauto copy.")
	case e.disk.kind == inMemory:
		return found(check, Problem, "%s is in memory, so a restart loses every event.", e.settings.DataDir).mendBy(move)
	case e.disk.kind == overNetwork:
		return found(check, Problem, "%s is on a network file system, where SQLite's log is not safe.", e.settings.DataDir).mendBy(move)
	case e.disk.kind == inContainer:
		return found(check, Warning, "%s is on an overlay, such as a container's own files, which go with it.", e.settings.DataDir).mendBy("Mount a volume there.")
	case e.Database == nil:
		return found(check, Fine, "SQLite, yet to be made in %s.", e.settings.DataDir)
	}
	return found(check, Fine, "SQLite in %s, and the master key fits.", e.settings.DataDir)
}

func describePostgres(postgres *server.PostgresSurvey) Finding {
	const check, oldest = "database", 15
	switch {
	case postgres.IsReadOnly:
		return found(check, Problem, "It is read-only.").mendBy("Name the primary in --database-url, or every host.")
	case postgres.Encoding != "UTF8":
		return found(check, Problem, "Its encoding is %s.", postgres.Encoding).mendBy("Use a database made with ENCODING 'UTF8' TEMPLATE template0; pg_dump can move the data.")
	case postgres.Version < oldest:
		return found(check, Problem, "It is PostgreSQL %d.", postgres.Version).mendBy("Upgrade to %d or later.", oldest)
	case !postgres.Autovacuum:
		return found(check, Problem, "Autovacuum is off, so the queues slow down and the disk fills.").mendBy("Set autovacuum = on.")
	}
	return found(check, Fine, "PostgreSQL %d, in UTF8.", postgres.Version)
}

func durability(postgres *server.PostgresSurvey) Finding {
	const check = "durability"
	switch {
	case !postgres.Fsync:
		return found(check, Problem, "fsync is off, so a power cut loses acknowledged events.").mendBy("Set fsync = on.")
	case !postgres.FullPageWrites:
		return found(check, Warning, "full_page_writes is off, so a power cut can corrupt the database.").mendBy("Turn it on, unless the storage never tears a page.")
	case postgres.StandbyNames == "":
		return found(check, Warning, "PostgreSQL waits for no standby, so a fail-over to one can lose acknowledged events.").mendBy("Set synchronous_standby_names, unless the storage itself is replicated.")
	case postgres.SynchronousCommit == "local":
		return found(check, Warning, "synchronous_commit is local, so a fail-over can lose acknowledged events.").mendBy("Set it to on for Arauto's user.")
	}
	return found(check, Fine, "A commit waits for the disk and for a standby.")
}

func connections(postgres *server.PostgresSurvey, nodes int) Finding {
	const check, fewest = "connections", 2
	wanted, verdict := nodes*server.ConnectionsPerNode, Warning
	switch {
	case postgres.IsPooled:
		return found(check, Unknown, "A pooler is in between, whose limits cannot be read.").mendBy("Let it take %d clients, over at least %d connections to the database.", wanted, fewest)
	case postgres.Connections >= wanted:
		return found(check, Fine, "Arauto may have %d, and wants up to %d.", postgres.Connections, wanted)
	case postgres.Connections < nodes*fewest:
		verdict = Problem
	}
	return found(check, verdict, "Arauto may have %d, and wants up to %d.", postgres.Connections, wanted).mendBy("Raise max_connections, or the CONNECTION LIMIT of the user or the database, or use PgBouncer.")
}

func postgresCommits(postgres *server.PostgresSurvey) Finding {
	switch err := postgres.CommitError; {
	case errors.Is(err, context.DeadlineExceeded):
		return found("commits", Problem, "They do not finish.").mendBy("See whether the synchronous standby is connected, and the disk works.")
	case err != nil:
		return found("commits", Unknown, "None could be timed: %v", err).mendBy("Let the user make temporary tables.")
	}
	return commits("A commit", postgres.CommitTime)
}

func commits(what string, took time.Duration) Finding {
	const slow = 5 * time.Millisecond
	if took = took.Round(time.Microsecond); took > slow {
		return found("commits", Warning, "%s takes %s, so a strict webhook gets at most %d requests a second.", what, took, time.Second/took).
			mendBy("Use a quicker disk or a nearer database, or send in batches.")
	}
	return found("commits", Fine, "%s takes %s.", what, took)
}

// room estimates from the last day's traffic what a whole retention of it takes.
func (e *examination) room() Finding {
	const check, day, scarce = "disk", 24 * time.Hour, 1 << 30
	const remedy = "Add disk, or shorten --retention."
	stored, verdict, free := e.Database, Unknown, "The free space cannot be read from here."
	isKnown := e.disk != nil && e.disk.freeBytes >= 0
	var room float64
	if isKnown {
		if room = float64(e.disk.freeBytes); stored != nil {
			room += float64(stored.SpareBytes)
		}
		verdict, free = Fine, size(room)+" is free."
	}
	if isKnown && room < scarce {
		return found(check, Problem, "Only %s", free).mendBy(remedy)
	}
	if stored == nil || stored.Oldest.IsZero() || e.now.Sub(stored.Oldest) < time.Hour {
		return found(check, Unknown, "%s There is less than an hour of events to tell a rate from.", free)
	}
	daily := float64(stored.UsedBytes) * stored.LastDayShare * float64(day) / float64(min(day, e.now.Sub(stored.Oldest)))
	kept := daily * float64(e.settings.Retention) / float64(day)
	estimate := fmt.Sprintf("%s At the last day's rate, about %s a day, the events take about %s.", free, size(daily), size(kept))
	if isKnown && kept-float64(stored.UsedBytes) > room {
		return found(check, Problem, "%s The disk could be full in %.1f days.", estimate, room/daily).mendBy(remedy)
	}
	return found(check, verdict, "%s", estimate)
}

func size(bytes float64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.1f MiB", bytes/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", bytes/(1<<30))
}
