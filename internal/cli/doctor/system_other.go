//go:build !linux

package doctor

// Only Linux is asked about its file systems and its clock.

func describeFileSystem(string) (fileSystem, int64) { return ordinaryDisk, unknownFreeBytes }

func isClockSynced() *bool { return nil }
