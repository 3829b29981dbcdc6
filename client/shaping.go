package client

import (
	"context"
	"net/http"
)

// Transform makes a webhook's body, in place of its profile. The zero value is none.
type Transform struct {
	// Body is a CEL expression over id, type, created_at, object and data.
	Body string `json:"body"`
	// ContentType is required where Body gives a string.
	ContentType string `json:"content_type,omitzero"`
}

// Batch has a webhook get several events in one request. The zero value is none.
type Batch struct {
	MaxEvents int `json:"max_events"`
	// MaxWaitMS is how long an event waits for others.
	MaxWaitMS int `json:"max_wait_ms,omitzero"`
}

// TransformTrial is a transformation to try on the latest events.
type TransformTrial struct {
	Transform Transform `json:"transform"`
	// Types are types or patterns.
	Types []string `json:"type,omitempty"`
	// Example is a type whose example in the catalog is used instead.
	Example    string `json:"example,omitzero"`
	APIVersion string `json:"api_version,omitzero"`
}

// TransformResult is the body for one event, or else the Problem.
type TransformResult struct {
	EventID     string `json:"event_id"`
	EventType   string `json:"event_type"`
	Body        string `json:"body"`
	ContentType string `json:"content_type"`
	Problem     string `json:"problem,omitzero"`
}

// PreviewTransform tries a transformation, and sends nothing.
func (c *Client) PreviewTransform(ctx context.Context, trial TransformTrial) ([]TransformResult, error) {
	found, err := call[page[TransformResult]](ctx, c, http.MethodPost, "/transform-preview", &trial)
	if err != nil {
		return nil, err
	}
	return found.Data, nil
}

// TransformStarter is a transformation to begin from.
type TransformStarter struct {
	Name string `json:"name"`
	Body string `json:"body"`
	// MaxRequestsPerSecond is the rate that a webhook gets with this starter, unless it is given another.
	MaxRequestsPerSecond float64 `json:"max_requests_per_second"`
	// Query is a parameter that the server adds to the URL of a webhook with this starter.
	Query string `json:"query,omitzero"`
}

// TransformStarters returns those that the server has, such as "slack".
func (c *Client) TransformStarters(ctx context.Context) ([]TransformStarter, error) {
	found, err := get[page[TransformStarter]](ctx, c, "/transform-starters")
	if err != nil {
		return nil, err
	}
	return found.Data, nil
}
