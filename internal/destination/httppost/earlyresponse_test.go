package httppost_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/destination/httppost"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// lateReader reads nothing until a write has failed, which is the order of events that loses a response.
type lateReader struct {
	net.Conn
	mayRead chan struct{}
	release func()
	// reset is closed when the server has closed the connection.
	reset   chan struct{}
	written int
}

func (c *lateReader) Write(data []byte) (int, error) {
	if c.written > 0 {
		<-c.reset
	}
	written, err := c.Conn.Write(data)
	c.written += written
	if err != nil {
		c.release()
	}
	return written, err
}

func (c *lateReader) Read(data []byte) (int, error) {
	<-c.mayRead
	return c.Conn.Read(data)
}

func (c *lateReader) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// postToImpatientServer sends 3.5 MB to a server that reads the headers, writes a response and closes.
func postToImpatientServer(t *testing.T, response string) hook.Attempt {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer func() { expect.NoError(t, listener.Close()) }()
	reset := make(chan struct{})
	go func() {
		defer close(reset)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = fmt.Fprint(conn, response)
		_ = conn.Close()
	}()

	options := loopback
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		mayRead := make(chan struct{})
		return &lateReader{
			Conn:    conn,
			mayRead: mayRead,
			release: sync.OnceFunc(func() { close(mayRead) }),
			reset:   reset,
		}, err
	}
	client := options.client()
	defer client.CloseIdle()
	target, err := client.Target(&hook.Webhook{URL: "http://" + listener.Addr().String()})
	expect.NoError(t, err)
	return client.Post(t.Context(), httppost.Request{
		Target: target, Header: http.Header{}, Body: hook.Body{make([]byte, 3_500_000)}, Timeout: testbed.WaitTimeout,
	})
}

func TestAResponseThatComesWhileTheBodyIsBeingWrittenIsSeen(t *testing.T) {
	for range 20 {
		attempt := postToImpatientServer(t, "HTTP/1.1 413 Too Large\r\nContent-Length: 7\r\n\r\ntoo big")
		expect.Equal(t, attempt.Failure(), "HTTP 413 Request Entity Too Large")
		expect.Equal(t, attempt.TooLarge, true)
		expect.Equal(t, string(attempt.ResponseBody), "too big")
	}
	limited := postToImpatientServer(t, "HTTP/1.1 429 Slow Down\r\nRetry-After: 1.5\r\nConnection: close\r\n\r\n")
	expect.Equal(t, limited.RetryAfter.String(), "1.5s")
	expect.Equal(t, postToImpatientServer(t, "").Fault, "connection")
}
