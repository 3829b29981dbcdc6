package server

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// connections limits the number of a listener's connections. At the limit, a new connection replaces the one that has
// been idle longest, so that connections which send nothing cannot lock others out.
type connections struct {
	limit int64

	mu sync.Mutex
	// open maps each connection to its element in idle. The value is nil while the connection serves a request.
	open map[net.Conn]*list.Element
	idle list.List
}

func newConnections(limit int64) *connections {
	return &connections{limit: limit, open: map[net.Conn]*list.Element{}}
}

// track is an [http.Server.ConnState] callback.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()

	place, isOpen := c.open[conn]
	if !isOpen && state != http.StateNew {
		return // closeLongestIdle has already removed it.
	}
	if place != nil {
		c.idle.Remove(place)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		c.open[conn] = c.idle.PushBack(conn)
	case http.StateActive:
		c.open[conn] = nil
	case http.StateHijacked, http.StateClosed:
		delete(c.open, conn)
	}

	if int64(len(c.open)) > c.limit {
		c.closeLongestIdle()
	}
}

// closeLongestIdle closes the connection that has been idle longest.
// The idle list is never empty here, because the new connection that exceeded the limit is itself idle.
func (c *connections) closeLongestIdle() {
	oldest := c.idle.Remove(c.idle.Front()).(net.Conn)
	delete(c.open, oldest)
	// Closing a TLS connection may wait for the peer, so the socket under it is closed instead.
	if secured, isTLS := oldest.(*tls.Conn); isTLS {
		oldest = secured.NetConn()
	}
	_ = oldest.Close()
}
