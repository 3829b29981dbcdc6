package console

import (
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func showRejectedMessages(v *visit) error {
	found, err := v.Sources.Rejected(v.ctx, v.caller, v.form.text("source"), number(v.cursor()), pageSize)
	if err != nil {
		return err
	}
	turnPage(v, found, func(m *hook.RejectedMessage) int64 { return m.ID })
	return v.render("rejected", found.Items)
}

func (v *visit) messageID() int64 { return number(v.request.PathValue("message")) }

func showRejectedMessage(v *visit) error {
	rejected, err := v.Sources.GetRejected(v.ctx, v.caller, v.messageID())
	if err != nil {
		return err
	}
	return v.render("rejected-message", rejected)
}

func retryRejectedMessage(v *visit) error {
	_, err := v.Sources.Retry(v.ctx, v.caller, v.messageID())
	if refusal, ok := errors.AsType[*hook.Error](err); ok && refusal.Field != "" { // which is one of the message's, and not of a form
		err = hook.Invalid("", "%s", refusal.Detail())
	}
	if err != nil {
		return v.refuse(err, showRejectedMessage)
	}
	return v.done(nil, v.root+"/rejected", "published")
}

func deleteRejectedMessage(v *visit) error {
	return v.done(v.Sources.DeleteRejected(v.ctx, v.caller, v.messageID()), v.root+"/rejected", "deleted")
}
