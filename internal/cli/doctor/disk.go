package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// fileSystem is a kind that does not keep a database safe, or else zero.
type fileSystem int

const (
	inMemory fileSystem = iota + 1
	overNetwork
	inContainer
)

type disk struct {
	kind fileSystem
	// freeBytes is -1 where it is not known.
	freeBytes int64
	syncTime  time.Duration
	err       error
}

// measureDisk looks at a directory, or at the one in which it would be made.
func measureDisk(directory string) *disk {
	if _, err := os.Stat(directory); errors.Is(err, fs.ErrNotExist) && filepath.Dir(directory) != directory {
		return measureDisk(filepath.Dir(directory))
	}
	measured := new(disk)
	measured.kind, measured.freeBytes = describeFileSystem(directory)
	measured.syncTime, measured.err = timeSyncs(directory)
	return measured
}

// timeSyncs returns the median time to add a page to a file and sync it.
func timeSyncs(directory string) (_ time.Duration, err error) {
	file, err := os.CreateTemp(directory, ".doctor-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	times := make([]time.Duration, 21)
	for i := range times {
		began := time.Now()
		_, err := file.Write(make([]byte, 4096))
		if err = errors.Join(err, file.Sync()); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}
