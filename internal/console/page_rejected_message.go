package console

import (
	"errors"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// rejectedMessagePage shows one message from a source, and why it could not become an event.
type rejectedMessagePage struct {
	Rejected *hook.RejectedMessage
}

func (rejectedMessagePage) templateName() string { return "rejected-message" }

func showRejectedMessage(v *visit) error {
	rejected, err := v.Sources.GetRejected(v.ctx, v.caller, v.messageID())
	if err != nil {
		return err
	}
	return v.render(rejectedMessagePage{Rejected: rejected})
}

func retryRejectedMessage(v *visit) error {
	if _, err := v.Sources.Retry(v.ctx, v.caller, v.messageID()); err != nil {
		return v.showFormAgain(showRejectedMessage, withFieldInText(err))
	}
	return v.redirectDone(v.root+"/rejected", "published")
}

// withFieldInText moves the name of an error's field into its text.
// The field belongs to the rejected message, so it must not be mistaken for an input of a form.
func withFieldInText(err error) error {
	problem, ok := errors.AsType[*hook.Error](err)
	if !ok || problem.Field == "" {
		return err
	}
	return hook.Invalid("", "%s", problem.Detail())
}

func deleteRejectedMessage(v *visit) error {
	if err := v.Sources.DeleteRejected(v.ctx, v.caller, v.messageID()); err != nil {
		return err
	}
	return v.redirectDone(v.root+"/rejected", "deleted")
}
