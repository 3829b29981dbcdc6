// Package powercut stands between SQLite and its files, and tells what a disk could hold if the power went at
// some moment.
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

// Image is what is on the disk after a cut, by file name.
type Image map[string][]byte

// Disk follows the files that SQLite opens in one directory. It treats creating and removing a file as durable at once.
type Disk struct {
	mu     sync.Mutex
	files  map[string]*file
	random *rand.Rand
	// beforeStep is called before each write, truncation and sync, while no other is under way.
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

// Follow starts with what the directory holds. It lasts until stop is called.
func Follow(directory string, holds Image, seed uint64, beforeStep func(cut func() Image)) (stop func()) {
	disk := &Disk{files: map[string]*file{}, random: rand.New(rand.NewPCG(seed, 0)), beforeStep: beforeStep}
	for name, content := range holds {
		disk.files[name] = &file{synced: bytes.Clone(content)}
	}
	disks.Store(directory, disk)
	return func() { disks.Delete(directory) }
}

// step runs one of SQLite's calls on a file, and notes it.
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

// afterCut keeps none, some or all of the sectors that were not synced. A few of the others are filled with noise.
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
