package rest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// LinesContentType is the content type of JSON Lines.
const LinesContentType = "application/x-ndjson"

// Download is a response in JSON Lines, which may take longer than the server's write timeout.
type Download struct {
	// Send writes the response. The status is sent with the first line, so the handler must first make every check that
	// it can. After an error, the connection is aborted.
	Send func(context.Context, http.ResponseWriter) error
}

// HandleDownload is [Handle] for a route that responds with a [Download]. Line documents the lines.
func HandleDownload[Line, Params any](style *Style, route Route, handler Handler[Params, None, Download]) {
	operation := route.operation(style)
	operation.Responses = map[string]*huma.Response{
		"200": {
			Description: "One JSON object on each line.",
			Content:     map[string]*huma.MediaType{LinesContentType: {Schema: schemaOf[Line](style.router)}},
		},
	}

	bound := &boundRoute[Params, None, Download]{Route: route, handler: handler, isBodyOptional: true}
	huma.Register(style.router.api, operation, func(ctx context.Context, params *Params) (*huma.StreamResponse, error) {
		response, err := bound.serve(ctx, params)
		if err != nil {
			return nil, err
		}
		send := func(huma.Context) {
			AbortOnError(ctx, style.router.log, response.Body.Send(ctx, exchangeOf(ctx).writer))
		}
		return &huma.StreamResponse{Body: send}, nil
	})
	bound.document(style, operation)
}

// A client must accept each chunk within the timeout, which is about 4 KiB a second.
const (
	chunkBytes   = 256 << 10
	chunkTimeout = time.Minute
)

// ProgressWriter writes a response that has no overall time limit. It fails only if the client stops reading.
type ProgressWriter struct{ Response http.ResponseWriter }

// Write sends the text at once, and extends the connection's write deadline before each chunk.
func (p ProgressWriter) Write(text []byte) (int, error) {
	controller := http.NewResponseController(p.Response)
	written := 0
	for chunk := range slices.Chunk(text, chunkBytes) {
		if err := controller.SetWriteDeadline(time.Now().Add(chunkTimeout)); err != nil {
			return written, fmt.Errorf("extend the write deadline: %w", err)
		}
		count, err := p.Response.Write(chunk)
		written += count
		if err != nil {
			return written, err
		}
	}
	return written, controller.Flush()
}
