// Package powercut simulates power failures for SQLite. It intercepts SQLite's file operations, and computes what the
// disk could contain if the power failed at a given moment.
package powercut

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
)

const sectorBytes = 512

// Image maps file names to their contents after a power cut.
type Image map[string][]byte

// Disk tracks the writes to the files that SQLite opens in one directory. It treats creating and removing a file as
// immediately durable.
type Disk struct {
	mu     sync.Mutex
	files  map[string]*file
	random *rand.Rand
	// beforeStep is called before each write, truncation and sync, while no other operation is running.
	beforeStep func(cut func() Image)
}

type file struct {
	synced   []byte
	unsynced []change
}

// change is a write or, without data, a truncation.
type change struct {
	offset int
	data   []byte
}

// Follow tracks a directory until stop is called. The initial image must be the directory's current contents.
func Follow(directory string, initial Image, seed uint64, beforeStep func(cut func() Image)) (stop func()) {
	disk := &Disk{files: map[string]*file{}, random: rand.New(rand.NewPCG(seed, 0)), beforeStep: beforeStep}
	for name, content := range initial {
		disk.files[name] = &file{synced: bytes.Clone(content)}
	}
	disks.Store(directory, disk)
	return func() { disks.Delete(directory) }
}

// step runs one of SQLite's operations on a file. If the operation succeeds, step calls note to record it.
func (d *Disk) step(path string, call func() int32, note func(*file)) int32 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.beforeStep(d.cut)
	name := filepath.Base(path)
	if d.files[name] == nil {
		d.files[name] = new(file)
	}
	result := call()
	if result == 0 {
		note(d.files[name])
	}
	return result
}

func (d *Disk) remove(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.files, filepath.Base(path))
}

func (f *file) sync() {
	for _, made := range f.unsynced {
		f.synced = made.applyTo(f.synced)
	}
	f.unsynced = nil
}

func (c change) applyTo(content []byte) []byte {
	content = append(content, make([]byte, max(0, c.offset+len(c.data)-len(content)))...)
	if c.data == nil {
		return content[:c.offset]
	}
	copy(content[c.offset:], c.data)
	return content
}

// cut returns what the disk could contain after a power cut at this moment.
func (d *Disk) cut() Image {
	image := Image{}
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		image[name] = d.files[name].afterCut(d.random)
	}
	return image
}

// afterCut returns the file's contents after a simulated power cut. A random share of the unsynced sectors is written.
// A few of the remaining sectors are filled with garbage.
func (f *file) afterCut(random *rand.Rand) []byte {
	const noiseOneIn = 8
	shares := []float64{0, 0.5, 0.95, 0.995, 1}
	keptShare := shares[random.IntN(len(shares))]

	content := bytes.Clone(f.synced)
	for _, made := range f.unsynced {
		for _, sector := range made.sectors() {
			if random.Float64() < keptShare {
				content = sector.applyTo(content)
			} else if sector.data != nil && random.IntN(noiseOneIn) == 0 {
				noise := bytes.Repeat([]byte{byte(random.Uint32())}, len(sector.data))
				content = change{sector.offset, noise}.applyTo(content)
			}
		}
	}
	return content
}

// sectors splits a change at the boundaries of the disk's sectors.
func (c change) sectors() []change {
	var parts []change
	for {
		room := sectorBytes - c.offset%sectorBytes
		if len(c.data) <= room {
			return append(parts, c)
		}
		parts = append(parts, change{c.offset, c.data[:room]})
		c = change{c.offset + room, c.data[room:]}
	}
}
