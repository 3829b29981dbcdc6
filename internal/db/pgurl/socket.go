package pgurl

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/user"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// applySocket applies the parameters for keep-alives, the TCP user timeout and requirepeer.
func applySocket(config *pgx.ConnConfig, params parameters) error {
	keepAlive, err := takeKeepAlive(params)
	if err != nil {
		return err
	}
	userTimeout, err := params.takeNumber("tcp_user_timeout", 0)
	if err != nil {
		return err
	}
	peer := params.take("requirepeer")

	dialer := &net.Dialer{KeepAlive: -1, KeepAliveConfig: keepAlive}
	dialer.Control = func(network, _ string, socket syscall.RawConn) error {
		if network == "unix" || userTimeout == 0 {
			return nil
		}
		return setUserTimeout(socket, userTimeout)
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		local, isLocal := conn.(*net.UnixConn)
		if !isLocal || peer == "" {
			return conn, nil
		}
		if err := checkPeer(local, peer); err != nil {
			return nil, errors.Join(fmt.Errorf("requirepeer: %w", err), conn.Close())
		}
		return conn, nil
	}
	return nil
}

func takeKeepAlive(params parameters) (net.KeepAliveConfig, error) {
	enabled, err := params.takeNumber("keepalives", 1)
	if err != nil {
		return net.KeepAliveConfig{}, err
	}
	idle, err := params.takeNumber("keepalives_idle", 0)
	if err != nil {
		return net.KeepAliveConfig{}, err
	}
	interval, err := params.takeNumber("keepalives_interval", 0)
	if err != nil {
		return net.KeepAliveConfig{}, err
	}
	count, err := params.takeNumber("keepalives_count", 0)
	if err != nil {
		return net.KeepAliveConfig{}, err
	}
	return net.KeepAliveConfig{
		Enable:   enabled != 0,
		Idle:     time.Duration(idle) * time.Second,
		Interval: time.Duration(interval) * time.Second,
		Count:    count,
	}, nil
}

// checkPeer returns an error unless the server behind a Unix socket runs as the named user.
func checkPeer(conn *net.UnixConn, name string) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	uid, err := peerUID(socket)
	if err != nil {
		return err
	}
	peer, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return err
	}
	if peer.Username != name {
		return fmt.Errorf("the server runs as %q, and not as %q", peer.Username, name)
	}
	return nil
}
