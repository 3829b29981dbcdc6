package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type rejectedMessage struct {
	ID         int64        `json:"id"`
	Source     string       `json:"source"`
	MessageID  string       `json:"message_id" doc:"Its id or offset at the broker."`
	OrgID      *int64       `json:"org_id" doc:"Null where it named no org that existed."`
	Reason     string       `json:"reason"`
	RejectedAt time.Time    `json:"rejected_at"`
	Headers    hook.Headers `json:"headers"`
	Size       int          `json:"size" doc:"The bytes of the body as it came."`
	Body       string       `json:"body" doc:"The first 4 KiB in a list, and otherwise 2 MiB, with what is not UTF-8 replaced."`
}

var rejectedMessages = listing[hook.RejectedMessage, rejectedMessage]{
	List:     "rejected",
	position: func(r *hook.RejectedMessage) string { return decimal(r.ID) },
	view: func(r *hook.RejectedMessage) rejectedMessage {
		return rejectedMessage{
			ID: r.ID, Source: r.Source, MessageID: r.Message.ID, OrgID: rest.OrNull(r.OrgID), Reason: r.Reason, RejectedAt: r.RejectedAt,
			Headers: rest.Map(r.Message.Header), Size: r.Size, Body: string(r.Message.Body),
		}
	},
}

type rejectedParams struct {
	rest.Paging
	Source string `query:"source"`
}

type rejectedPath struct {
	ID int64 `path:"rejected"`
}

func (a api) registerRejected(style *rest.Style) {
	const tag, path = "Sources", " /rejected-messages/{rejected}"
	rest.Handle(style, rest.Route{Pattern: "GET /rejected-messages", ID: "listRejectedMessages", Tag: tag, Summary: "List messages that could not become events, oldest first", Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, params *rejectedParams, _ *none) (*pageOf[rejectedMessage], error) {
			after, err := rejectedMessages.Number(params.Cursor)
			if err != nil {
				return nil, err
			}
			return rejectedMessages.page(a.Sources.Rejected(ctx, caller, params.Source, after, params.Limit))
		})
	rest.Handle(style, rest.Route{Pattern: "GET" + path, ID: "getRejectedMessage", Tag: tag, Summary: "Get a rejected message", Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, path *rejectedPath, _ *none) (*rejectedMessage, error) {
			return rejectedMessages.one(a.Sources.GetRejected(ctx, caller, path.ID))
		})
	rest.Handle(style, rest.Route{
		Pattern: "POST" + path + "/retry", ID: "retryRejectedMessage", Tag: tag, Summary: "Try a rejected message again", Status: http.StatusAccepted,
		Description: needsOperator + " If it is refused again, the answer says why, and it stays.",
	}, func(ctx context.Context, caller *service.Caller, path *rejectedPath, _ *none) (*receipt, error) {
		stored, err := a.Sources.Retry(ctx, caller, path.ID)
		if err != nil {
			return nil, err
		}
		return new(viewReceipt(stored)), nil
	})
	rest.Handle(style, rest.Route{Pattern: "DELETE" + path, ID: "deleteRejectedMessage", Tag: tag, Summary: "Delete a rejected message", Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, path *rejectedPath, _ *none) (*none, error) {
			return nil, a.Sources.DeleteRejected(ctx, caller, path.ID)
		})
}
