package store_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/db/sqlite"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/powercut"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
	"github.com/arauto-webhooks/arauto/internal/testbed/testengine"
)

var powerCuts = flag.Uint64("power-cuts", 20, "how many seeds the power cut test runs")

func TestAPowerCutLosesNoAcknowledgedEvent(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()

	events := 0
	for seed := range *powerCuts {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			acknowledged, err := cutPower(t, seed, "")
			expect.NoError(t, err)
			events += acknowledged
		})
	}
	t.Log(events, "events were acknowledged before a cut")
	expect.Equal(t, events > 0, true)
}

func TestAPowerCutDoesLoseEventsThatAreNotSynced(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	t.Parallel()

	for _, synchronous := range []string{"OFF", "NORMAL"} {
		var err error
		for seed := range uint64(20) {
			_, err = cutPower(t, seed, synchronous)
			if err != nil {
				break
			}
		}
		if !regexp.MustCompile("is lost|damaged|malformed|not a database").MatchString(fmt.Sprint(err)) {
			t.Errorf("with %s, got the error %v, want one that shows a loss", synchronous, err)
		}
	}
}

// installation lives through several cuts. Each start is from what the last cut left on the disk.
type installation struct {
	t      *testing.T
	random *rand.Rand
	// synchronous replaces SQLite's setting, unless it is empty.
	synchronous string

	mu    sync.Mutex
	image powercut.Image
	// stepsLeft counts the disk's operations until the cut.
	stepsLeft int
	// acknowledged are the events whose publish returned before a cut.
	acknowledged []hook.Event
}

// cutPower returns how many events were acknowledged, and an error if any of them was lost.
func cutPower(t *testing.T, seed uint64, synchronous string) (int, error) {
	const cuts = 3
	i := &installation{t: t, random: rand.New(rand.NewPCG(seed, 1)), synchronous: synchronous}
	for run := range cuts + 1 {
		if err := i.run(run < cuts); err != nil {
			return 0, err
		}
	}
	return len(i.acknowledged), nil
}

// run starts the store, checks what it has, and then loads it until the cut. The cut may also come while it starts.
func (i *installation) run(withLoad bool) error {
	directory, err := filepath.EvalSymlinks(i.t.TempDir()) // SQLite names its files in this way.
	expect.NoError(i.t, err)
	for name, content := range i.image {
		expect.NoError(i.t, os.WriteFile(filepath.Join(directory, name), content, 0o600))
	}

	i.stepsLeft = 1 + i.random.IntN(1+i.random.IntN(3000))
	stopFollowing := powercut.Follow(directory, i.image, i.random.Uint64(), i.countStep)
	defer stopFollowing()

	opened, err := store.Open(i.t.Context(), testengine.StoreOptions(i.t, testdb.Database{Dir: directory}))
	if err != nil {
		return err
	}
	e := testengine.Start(i.t, opened, testengine.Options{})
	defer e.Close()

	if err := opened.Read(i.t.Context(), i.checkWhole); err != nil {
		return err
	}
	if withLoad {
		i.load(e)
	}
	return nil
}

func (i *installation) countStep(cut func() powercut.Image) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.stepsLeft--
	if i.stepsLeft == 0 {
		i.image = cut()
	}
}

// acknowledge reports whether the power is still on.
func (i *installation) acknowledge(events []hook.Event) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stepsLeft <= 0 {
		return false
	}
	i.acknowledged = append(i.acknowledged, events...)
	return true
}

func (i *installation) load(e *testengine.Engine) {
	if i.synchronous != "" {
		e.UpdateInstallation(func(tx *store.Tx) error {
			return tx.SQL().Script("COMMIT; PRAGMA synchronous = " + i.synchronous + "; BEGIN IMMEDIATE")
		})
	}

	var publishers sync.WaitGroup
	for range 3 {
		orgID := e.NewWebhook().OrgID
		random := rand.New(rand.NewPCG(i.random.Uint64(), 2))
		publishers.Go(func() {
			for i.acknowledge(publishSome(e, orgID, random)) {
				i.maybeCheckpoint(e, random)
			}
		})
	}
	publishers.Wait()
}

func (i *installation) maybeCheckpoint(e *testengine.Engine, random *rand.Rand) {
	switch random.IntN(16) {
	case 0:
		e.UpdateInstallation(func(tx *store.Tx) error {
			sqlite.CountDeleted(tx.SQL(), 1<<30) // This makes a checkpoint due.
			return nil
		})
	case 1:
		_, _ = e.DB.Driver().(*sqlite.Database).EmptyWAL(i.t.Context()) // It may find the WAL busy.
	}
}

// publishSome returns the events once they are acknowledged. Their data hardly compresses, and some of it spans pages.
func publishSome(e *testengine.Engine, orgID int64, random *rand.Rand) []hook.Event {
	var events []hook.Event
	for range 1 + random.IntN(4) {
		data := []byte("1")
		for range random.IntN(1 + random.IntN(600)) {
			data = fmt.Append(data, random.Uint64())
		}
		events = append(events, hook.Event{OrgID: orgID, ID: hook.NewEventID(), Type: testengine.Wanted, Data: data})
	}
	e.PublishEvents(events...)
	return events
}

func (i *installation) checkWhole(tx *store.Tx) error {
	integrity, err := db.QueryValue[string](tx.SQL(), "SELECT group_concat(integrity_check) FROM pragma_integrity_check")
	if err != nil || integrity != "ok" {
		return fmt.Errorf("the database is damaged: %s", fmt.Sprint(integrity, err))
	}

	for _, event := range i.acknowledged {
		stored, err := tx.For(event.OrgID).Events().Get(event.ID)
		if err != nil {
			return fmt.Errorf("an acknowledged event is lost: %w", err)
		}
		deliveries, err := db.QueryValue[int](tx.SQL(), "SELECT COUNT(*) FROM deliveries WHERE event_ref = $1", stored.Ref)
		if err != nil {
			return err
		}
		if deliveries != 1 || !bytes.Equal(stored.Data, event.Data) {
			return fmt.Errorf("an acknowledged event has other data, or %d deliveries", deliveries)
		}
	}
	return nil
}
