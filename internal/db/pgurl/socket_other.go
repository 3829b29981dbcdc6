//go:build !linux

package pgurl

import (
	"errors"
	"syscall"
)

// setUserTimeout does nothing where the system has no such option, as in libpq.
func setUserTimeout(syscall.RawConn, int) error { return nil }

func peerUID(syscall.RawConn) (int, error) {
	return 0, errors.New("is supported only on Linux")
}
