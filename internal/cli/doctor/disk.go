package doctor

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// fileSystem is a kind of file system. Only ordinaryDisk is safe for a database.
type fileSystem int

const (
	ordinaryDisk fileSystem = iota
	inMemory
	overNetwork
	inContainer
)

const unknownFreeBytes = -1

type disk struct {
	kind fileSystem
	// freeBytes may be unknownFreeBytes.
	freeBytes int64
	// syncTime is valid only if writeErr is nil.
	syncTime time.Duration
	writeErr error
}

// measureDisk measures the disk of a directory. If the directory does not exist yet, it uses the nearest parent.
func measureDisk(directory string) *disk {
	parent := filepath.Dir(directory)
	_, err := os.Stat(directory)
	if errors.Is(err, fs.ErrNotExist) && parent != directory {
		return measureDisk(parent)
	}

	measured := new(disk)
	measured.kind, measured.freeBytes = describeFileSystem(directory)
	measured.syncTime, measured.writeErr = measureSyncTime(directory)
	return measured
}

func measureSyncTime(directory string) (time.Duration, error) {
	file, err := os.CreateTemp(directory, ".doctor-")
	if err != nil {
		return 0, err
	}

	median, err := medianSyncTime(file)
	closeErr := file.Close()
	removeErr := os.Remove(file.Name())
	if err := errors.Join(err, closeErr, removeErr); err != nil {
		return 0, err
	}
	return median, nil
}

// medianSyncTime returns the median time that it takes to append one page to a file and sync the file.
func medianSyncTime(file *os.File) (time.Duration, error) {
	const (
		samples   = 21
		pageBytes = 4096
	)
	page := make([]byte, pageBytes)
	times := make([]time.Duration, samples)
	for i := range times {
		start := time.Now()
		if _, err := file.Write(page); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}

	slices.Sort(times)
	return times[samples/2], nil
}
