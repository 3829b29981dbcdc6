//go:build unix

package server

import "syscall"

// openFileLimit is the soft limit, which Go has raised as far as it goes.
func openFileLimit() int64 {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return int64(min(limit.Cur, 1<<20))
}
