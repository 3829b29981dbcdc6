package dispatch_test

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestLargeDataCountsOnceForAllItsWebhooks(t *testing.T) {
	inWorld(t, exact, func(w *world) {
		for range 40 { // where the org has room for twelve copies
			w.webhook("hung", strict)
		}
		w.handle(func(http.ResponseWriter, arrival) { time.Sleep(9 * time.Second) })
		data := bytes.Repeat([]byte("1"), hook.MaxDataBytes)
		_, err := w.services.Events.Publish(w.t.Context(), w.caller, service.NewEvent{Type: "large", Data: data})
		expect.NoError(w.t, err)
		w.publish("behind")
		arrivals := w.pass(time.Second)
		expect.Equal(w.t, len(arrivals), 40)
		for _, got := range arrivals {
			expect.Equal(w.t, bytes.Contains(got.body, data), true)
		}
		expect.Equal(w.t, len(w.pass(time.Minute)), 40)
	})
}

func TestAShortageOnThisNodeIsNoAttempt(t *testing.T) {
	for _, shortage := range []syscall.Errno{syscall.EMFILE, syscall.EADDRNOTAVAIL, syscall.ENOBUFS} {
		inWorld(t, exact, func(w *world) {
			var isShort atomic.Bool
			isShort.Store(true)
			w.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if isShort.Load() {
					return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("socket", shortage)}
				}
				return w.network.Dial(ctx, network, address)
			}
			webhook := w.webhook("a", strict)
			w.publish("a1")
			w.expect(10*time.Minute+time.Millisecond, "")
			expect.Error(w.t, w.dispatcher.Check(), "short of files")
			expect.Equal(w.t, []int{w.queue(webhook).Failures, w.log(webhook)[0].Attempts}, []int{0, 0})
			isShort.Store(false)
			w.expect(5*time.Second, "a1@10m1s")
			expect.NoError(w.t, w.dispatcher.Check())
		})
	}
}
