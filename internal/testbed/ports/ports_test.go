package ports

import (
	"net"
	"runtime"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAReservedPortGoesOnlyToAServerThatNamesIt(t *testing.T) {
	reserved := map[string]bool{}
	for range 100 {
		address, err := Reserve()
		expect.NoError(t, err)
		reserved[address.String()] = true
	}
	expect.Equal(t, len(reserved), 100)
	runtime.GC()

	// Without the reservation, some of these would get one of the ports.
	for range 2000 {
		expect.Equal(t, reserved[listenBriefly(t, "127.0.0.1:0")], false)
	}
	for address := range reserved {
		expect.Equal(t, listenBriefly(t, address), address)
	}
}

// listenBriefly returns the address that it listened on.
func listenBriefly(t *testing.T, address string) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	expect.NoError(t, err)
	expect.NoError(t, listener.Close())
	return listener.Addr().String()
}
