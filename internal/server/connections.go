package server

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// connections bounds a listener's. At the bound a new one takes the place of the one that has been idle
// longest, so that connections which send nothing cannot shut anyone out.
type connections struct {
	most int64

	mu sync.Mutex
	// open has each connection's place in idle, or nil while it serves a request.
	open map[net.Conn]*list.Element
	idle list.List
}

func newConnections(most int64) *connections {
	return &connections{most: most, open: map[net.Conn]*list.Element{}}
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, isOpen := c.open[conn]
	if !isOpen && state != http.StateNew { // it was closed here
		return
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
	if int64(len(c.open)) > c.most {
		oldest := c.idle.Remove(c.idle.Front()).(net.Conn)
		delete(c.open, oldest)
		if secured, isTLS := oldest.(*tls.Conn); isTLS { // whose own Close may wait for the peer
			oldest = secured.NetConn()
		}
		_ = oldest.Close()
	}
}
