//go:build !linux

package doctor

func describeFileSystem(string) (_ fileSystem, freeBytes int64) { return 0, -1 }

func isClockSet() *bool { return nil }
