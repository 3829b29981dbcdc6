package store

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/powercut"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

var powerCuts = flag.Uint64("power-cuts", 20, "how many seeds the power cut test runs")

func TestAPowerCutLosesNoAcknowledgedEvent(t *testing.T) {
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
	t.Parallel()
	for _, synchronous := range []string{"OFF", "NORMAL"} {
		var err error
		for seed := uint64(0); err == nil && seed < 20; seed++ {
			_, err = cutPower(t, seed, synchronous)
		}
		if !regexp.MustCompile("is lost|damaged|malformed|not a database").MatchString(fmt.Sprint(err)) {
			t.Errorf("with %s, the error is %v", synchronous, err)
		}
		t.Log(synchronous+":", err)
	}
}

// outage is an installation's life through several cuts. Each start is from what the last cut left.
type outage struct {
	t      *testing.T
	random *rand.Rand
	image  powercut.Image
	// owed are the events that were acknowledged before a cut.
	owed []hook.Event
}

func cutPower(t *testing.T, seed uint64, synchronous string) (acknowledged int, err error) {
	o := &outage{t: t, random: rand.New(rand.NewPCG(seed, 1))}
	for cuts := 3; cuts >= 0 && err == nil; cuts-- {
		err = o.run(synchronous, cuts > 0)
	}
	return len(o.owed), err
}

// run starts the store, checks what it has, and then loads it until the cut. That may also come while it starts.
func (o *outage) run(synchronous string, isCut bool) error {
	directory, err := filepath.EvalSymlinks(o.t.TempDir()) // as SQLite names it
	expect.NoError(o.t, err)
	for name, content := range o.image {
		expect.NoError(o.t, os.WriteFile(filepath.Join(directory, name), content, 0o600))
	}
	var mu sync.Mutex
	owed, stepsLeft := o.owed, 1+o.random.IntN(1+o.random.IntN(3000))
	defer powercut.Follow(directory, o.image, o.random.Uint64(), func(cut func() powercut.Image) {
		mu.Lock()
		defer mu.Unlock()
		if stepsLeft--; stepsLeft == 0 {
			o.image = cut()
		}
	})()
	// acknowledge reports whether the power is still on.
	acknowledge := func(events ...hook.Event) bool {
		mu.Lock()
		defer mu.Unlock()
		if stepsLeft > 0 {
			o.owed = append(o.owed, events...)
		}
		return stepsLeft > 0
	}

	opened, err := Open(o.t.Context(), optionsFor(testdb.Database{Dir: directory}, testKey(o.t)))
	if err != nil {
		return err
	}
	defer func() { expect.NoError(o.t, opened.Close()) }()
	if err := opened.View(o.t.Context(), func(tx *Tx) error { return checkWhole(tx, owed) }); err != nil || !isCut {
		return err
	}
	f, database := fixture{opened, o.t}, opened.database.(*sqliteDatabase)
	if synchronous != "" {
		writer := <-database.idle[writing]
		_, err := writer.conn.ExecContext(o.t.Context(), "PRAGMA synchronous = "+synchronous)
		writer.home <- writer
		expect.NoError(o.t, err)
	}
	var publishers sync.WaitGroup
	for range 3 {
		webhook, random := f.webhook(), rand.New(rand.NewPCG(o.random.Uint64(), 2))
		publishers.Go(func() {
			for events := []hook.Event(nil); acknowledge(events...); {
				events = f.publishSome(webhook, random)
				switch random.IntN(16) {
				case 0:
					database.checkpointer.due <- struct{}{}
				case 1:
					_, _ = database.emptyWAL(o.t.Context()) // which may find it busy
				}
			}
		})
	}
	publishers.Wait()
	return nil
}

// publishSome returns the events once they are acknowledged. Their data hardly compresses, and some of it spans pages.
func (f fixture) publishSome(webhook *hook.Webhook, random *rand.Rand) (events []hook.Event) {
	for range 1 + random.IntN(4) {
		data := []byte("1")
		for range random.IntN(1 + random.IntN(600)) {
			data = fmt.Append(data, random.Uint64())
		}
		events = append(events, hook.Event{OrgID: webhook.OrgID, ID: hook.NewEventID(), Type: "wanted", Data: data})
	}
	if _, err := f.Publish(f.t.Context(), Publication{Events: slices.Clone(events)}); err != nil {
		f.t.Error(err)
	}
	return events
}

func checkWhole(tx *Tx, owed []hook.Event) error {
	var verdict string
	if err := tx.query("SELECT group_concat(integrity_check) FROM pragma_integrity_check", nil, into(&verdict)); err != nil || verdict != "ok" {
		return fmt.Errorf("the database is damaged: %s", fmt.Sprint(verdict, err))
	}
	for _, event := range owed {
		stored, err := tx.Event(event.OrgID, event.ID)
		if err != nil {
			return fmt.Errorf("an acknowledged event is lost: %w", err)
		}
		var deliveries int
		if err := tx.query("SELECT COUNT(*) FROM deliveries WHERE event_ref = $1", args{stored.Ref}, into(&deliveries)); err != nil || deliveries != 1 || !bytes.Equal(stored.Data, event.Data) {
			return fmt.Errorf("an acknowledged event has other data, or %d deliveries: %s", deliveries, fmt.Sprint(err))
		}
	}
	return nil
}
