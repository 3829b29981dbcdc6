package pgurl

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

func setUserTimeout(socket syscall.RawConn, milliseconds int) error {
	var optionErr error
	err := socket.Control(func(descriptor uintptr) {
		optionErr = unix.SetsockoptInt(int(descriptor), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, milliseconds)
	})
	return errors.Join(err, optionErr)
}

func peerUID(socket syscall.RawConn) (int, error) {
	var credentials *unix.Ucred
	var optionErr error
	err := socket.Control(func(descriptor uintptr) {
		credentials, optionErr = unix.GetsockoptUcred(int(descriptor), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, optionErr); err != nil {
		return 0, err
	}
	return int(credentials.Uid), nil
}
