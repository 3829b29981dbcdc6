package testbed

import (
	"log"

	"github.com/arauto-webhooks/arauto/internal/testbed/ports"
)

var (
	// RefusingAddress is a host and port on loopback that belongs to this process and refuses every connection.
	// A fixed port would not do, because another program might be listening on it.
	RefusingAddress = refusingAddress()

	// RefusingURL is the URL of a receiver that is down.
	RefusingURL = "http://" + RefusingAddress + "/"
)

func refusingAddress() string {
	address, err := ports.Refusing()
	if err != nil {
		log.Fatal(err)
	}
	return address.String()
}
