package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// rejectedPage lists the messages from sources that could not become events.
type rejectedPage struct {
	Messages []*hook.RejectedMessage
}

func (rejectedPage) templateName() string { return "rejected" }

func showRejectedMessages(v *visit) error {
	messages, err := v.Sources.Rejected(v.ctx, v.caller, v.form.text("source"), parseID(v.cursor()), pageSize)
	if err != nil {
		return err
	}

	setPager(v, messages, func(rejected *hook.RejectedMessage) int64 { return rejected.ID })
	return v.render(rejectedPage{Messages: messages.Items})
}
