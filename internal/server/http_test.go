package server_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pipes"
)

func TestASlowClientIsCutOff(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: x\r\n"
	cases := map[string]struct {
		// The client sends one text at once, and then drips another every second.
		sends, drips string
		reads        bool
		// within is when the server must close the connection.
		within time.Duration
	}{
		"says nothing":             {"", "", true, 10 * time.Second},
		"drips its headers":        {head, "A: b\r\n", true, 10 * time.Second},
		"drips its body":           {head + "Content-Length: 99999\r\n\r\n", "x", true, time.Minute},
		"never reads its response": {head + "\r\n", "", false, 2 * time.Minute},
		"idles after its request":  {head + "\r\n", "", true, 2 * time.Minute},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener := pipes.Listen()
				stopped := make(chan error)
				ctx, stop := context.WithCancel(t.Context())
				handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
					_, _ = io.Copy(io.Discard, request.Body)
					_, _ = io.WriteString(w, strings.Repeat("x", 1<<16))
				})
				go func() { stopped <- server.Serve(ctx, listener, handler, slog.New(slog.DiscardHandler)) }()

				conn, _ := listener.Dial(ctx, "", "")
				if c.reads {
					go func() { _, _ = io.Copy(io.Discard, conn) }()
				}
				go drip(conn, c.sends, c.drips)

				// Setting a deadline on a pipe fails once the other end has closed it.
				time.Sleep(c.within - time.Second)
				expect.NoError(t, conn.SetDeadline(time.Time{}))
				time.Sleep(2 * time.Second)
				expect.Error(t, conn.SetDeadline(time.Time{}), "closed")
				stop()
				expect.NoError(t, <-stopped)
				time.Sleep(time.Second)
			})
		})
	}
}

func drip(conn net.Conn, first, then string) {
	for text := first; text != ""; text = then {
		if _, err := io.WriteString(conn, text); err != nil {
			return
		}
		time.Sleep(time.Second)
	}
}

func TestABodyThatIsNeverReadKeepsNoConnection(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(ctx, listener, http.NotFoundHandler(), slog.New(slog.DiscardHandler)) })
	defer serving.Wait()
	defer stop()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	expect.NoError(t, err)
	_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n")
	expect.NoError(t, errors.Join(err, conn.SetReadDeadline(time.Now().Add(30*time.Second))))
	response, err := io.ReadAll(conn)
	expect.NoError(t, errors.Join(err, conn.Close()))
	expect.Contains(t, string(response), "404")
}
