//go:build unix

package server

import "syscall"

// openFileLimit returns the soft limit on open files. The Go runtime has already raised that limit at startup.
func openFileLimit() int64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return int64(min(limit.Cur, 1<<20))
}
