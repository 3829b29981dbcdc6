package cli

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/client"
)

type rejectedCommand struct {
	remote `embed:""`
	List   rejectedList   `cmd:"" help:"List them, oldest first."`
	Get    rejectedGet    `cmd:"" help:"Show one."`
	Retry  rejectedRetry  `cmd:"" help:"Publish some, now that the cause is mended."`
	Delete rejectedDelete `cmd:"" help:"Remove one for good."`
}

var rejectedLayout = layout[client.RejectedMessage]{
	{"id", true, func(r *client.RejectedMessage) string { return number(r.ID) }},
	{"source", true, func(r *client.RejectedMessage) string { return r.Source }},
	{"message", false, func(r *client.RejectedMessage) string { return r.MessageID }},
	{"rejected", true, func(r *client.RejectedMessage) string { return when(r.RejectedAt) }},
	{"reason", true, func(r *client.RejectedMessage) string { return r.Reason }},
	{"body", false, func(r *client.RejectedMessage) string { return r.Body }},
}

type rejectedList struct {
	Source string `help:"Only this source's."`
	Limit  int    `default:"50" help:"How many; 0 is all."`
}

func (c *rejectedList) Run(ctx context.Context, api *client.Client, out *output) error {
	return rejectedLayout.list(out, api.RejectedMessages(ctx, c.Source), c.Limit)
}

type rejectedGet struct {
	ID int64 `arg:"" help:"Its id."`
}

func (c *rejectedGet) Run(ctx context.Context, api *client.Client, out *output) error {
	return rejectedLayout.one(out)(api.RejectedMessage(ctx, c.ID))
}

type rejectedRetry struct {
	IDs []int64 `arg:"" name:"id" help:"Their ids, in the order to publish them. It stops at one that is refused again."`
}

func (c *rejectedRetry) Run(ctx context.Context, api *client.Client, out *output) error {
	for _, id := range c.IDs {
		if err := receiptLayout.one(out)(api.RetryRejectedMessage(ctx, id)); err != nil {
			return fmt.Errorf("message %d: %w", id, err)
		}
	}
	return nil
}

type rejectedDelete struct {
	rejectedGet `embed:""`
	Yes         bool `required:"" help:"Confirm it, since it cannot be undone."`
}

func (c *rejectedDelete) Run(ctx context.Context, api *client.Client, out *output) error {
	return out.gone(number(c.ID), api.DeleteRejectedMessage(ctx, c.ID))
}
