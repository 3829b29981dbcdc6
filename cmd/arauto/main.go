// Command arauto stores events, signs them and delivers them to webhooks, in order.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/arauto-webhooks/arauto/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], &cli.Terminal{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
