package rest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// Stream is a JSON response that is too large to hold in memory, and is written as it is made.
type Stream struct{ send func(io.Writer) }

// NewStream returns the response that write makes. Whatever can be checked must be checked before, since the status is sent first.
func NewStream(ctx context.Context, write func(context.Context, io.Writer) error) *Stream {
	log := exchangeOf(ctx).style.router.log
	return &Stream{send: func(w io.Writer) { AbortOnError(ctx, log, write(ctx, w)) }}
}

// Schema implements [huma.SchemaProvider].
func (Stream) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// AbortOnError breaks off a response whose status has been sent, so that the client cannot take a part of it for the whole.
func AbortOnError(ctx context.Context, log *slog.Logger, err error) {
	if err == nil {
		return
	}
	_, isGone := errors.AsType[*net.OpError](err)
	if !isGone && ctx.Err() == nil {
		log.Error("a response was cut short", "error", err)
	}
	panic(http.ErrAbortHandler)
}
