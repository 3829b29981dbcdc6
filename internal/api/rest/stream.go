package rest

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// Stream is a JSON response that is too large to keep in memory, so it is written while it is produced.
type Stream struct{ send func(io.Writer) }

// NewStream returns the response that write produces.
// The status is sent before write runs, so the handler must make every check that it can before it returns the stream.
func NewStream(ctx context.Context, write func(context.Context, io.Writer) error) *Stream {
	log := exchangeOf(ctx).style.router.log
	send := func(w io.Writer) {
		err := write(ctx, w)
		AbortOnError(ctx, log, err)
	}
	return &Stream{send: send}
}

// Schema implements [huma.SchemaProvider].
func (Stream) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// AbortOnError aborts a response whose status has already been sent, unless err is nil.
// The client then sees a broken connection, and cannot mistake a part of the response for the whole.
func AbortOnError(ctx context.Context, log *slog.Logger, err error) {
	if err == nil {
		return
	}
	isExpected := isDisconnect(err) || ctx.Err() != nil || errors.Is(err, http.ErrAbortHandler)
	if !isExpected {
		log.Error("a response was cut short", "error", err)
	}
	panic(http.ErrAbortHandler)
}
