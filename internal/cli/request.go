package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
)

type deliveryRequest struct {
	deliveryGet `embed:""`
	Attempt     int `help:"Its number; the last if absent."`
}

func (c *deliveryRequest) Run(ctx context.Context, api *client.Client, out *output) error {
	if c.Attempt == 0 {
		delivery, err := api.Delivery(ctx, c.Webhook, c.Delivery)
		if err != nil {
			return err
		}
		if c.Attempt = len(delivery.Attempts); c.Attempt == 0 {
			return errors.New("no attempt has been made at this delivery")
		}
	}
	attempt, err := api.Attempt(ctx, c.Webhook, c.Delivery, c.Attempt)
	switch {
	case err != nil:
		return err
	case attempt.Request == nil:
		return errors.New("the request of this attempt is not on record: it is older than such records, or its event has been erased")
	case out.json:
		return printJSON(out.Terminal, attempt)
	case attempt.Request.Body == nil:
		return errors.New("this key may not read events, so it gets no body; --json shows the URL and the headers")
	}
	request := attempt.Request
	out.printf("%s\n", render.Curl(request.URL, hook.Headers(request.Headers), *request.Body))
	if strings.Contains(request.URL, hook.Masked) || slices.Contains(slices.Collect(maps.Values(request.Headers)), hook.Masked) {
		out.notef("Put the credentials in place of %s.\n", hook.Masked)
	}
	return nil
}
