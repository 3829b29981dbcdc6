package main

import (
	"errors"
	"log"
	"os"
	"sync"
	"syscall"
)

// journalVariable names the relay's journal.
const journalVariable = "BENCH_JOURNAL"

// journal is one file, with one fsync for all who wait. No sender that keeps its events can do less, so a relay with one is the limit.
type journal struct {
	wake chan struct{}

	mu      sync.Mutex
	pending []byte
	synced  chan struct{}
}

func startJournal(path string) *journal {
	file, err := os.Create(path)
	if err != nil {
		log.Fatal(err)
	}
	j := &journal{wake: make(chan struct{}, 1), synced: make(chan struct{})}
	go func() {
		var writing []byte
		for range j.wake {
			j.mu.Lock()
			synced := j.synced
			writing, j.pending, j.synced = j.pending, writing[:0], make(chan struct{})
			j.mu.Unlock()
			if len(writing) > 0 {
				if _, err := file.Write(writing); errors.Join(err, syscall.Fdatasync(int(file.Fd()))) != nil {
					log.Fatal("cannot write the journal")
				}
			}
			close(synced)
		}
	}()
	return j
}

// write returns once the record is on disk. A nil journal keeps nothing.
func (j *journal) write(record []byte) {
	if j == nil {
		return
	}
	j.mu.Lock()
	synced := j.synced
	j.pending = append(j.pending, record...)
	j.mu.Unlock()
	select {
	case j.wake <- struct{}{}:
	default:
	}
	<-synced
}
