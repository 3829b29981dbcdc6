package console

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render"
	"github.com/arauto-webhooks/arauto/internal/service"
)

func (v *visit) deliveryID() int64 { return number(v.request.PathValue("delivery")) }

func (v *visit) deliveryPath() string {
	return fmt.Sprint(v.webhookPath(), "/deliveries/", v.deliveryID())
}

func showDelivery(v *visit) error {
	detail, err := v.Deliveries.Get(v.ctx, v.caller, v.webhookID(), v.deliveryID(), 0)
	if err != nil {
		return err
	}
	slices.Reverse(detail.History)
	return v.render("delivery", struct {
		*service.DeliveryDetail
		Path, WebhookPath string
	}{detail, v.deliveryPath(), v.webhookPath()})
}

// attempt returns a nil request where that was not kept.
func (v *visit) attempt() (*hook.Attempt, *render.Request, error) {
	wanted := int(min(number(v.request.PathValue("attempt")), math.MaxInt32))
	detail, err := v.Deliveries.Get(v.ctx, v.caller, v.webhookID(), v.deliveryID(), wanted)
	for i := 0; err == nil && i < len(detail.History); i++ {
		if detail.History[i].Number == wanted {
			return &detail.History[i], detail.Requests[wanted], nil
		}
	}
	return nil, nil, cmp.Or(err, hook.NotFound("attempt"))
}

func showAttempt(v *visit) error {
	attempt, request, err := v.attempt()
	if err != nil {
		return err
	}
	return v.render("attempt", struct {
		*hook.Attempt
		Request            *render.Request
		Path, DeliveryPath string
		IsHTTP             bool
	}{attempt, request, v.here(), v.deliveryPath(), request != nil && request.IsHTTP})
}

// copyAttempt answers with the bytes that were sent, which a page would alter, or with a command that sends them.
func copyAttempt(v *visit) error {
	_, request, err := v.attempt()
	switch err = cmp.Or(v.caller.Require(auth.ReadEvents), err); {
	case err != nil:
		return err
	case request == nil:
		return hook.NotFound("request")
	}
	text := string(request.Body.Bytes())
	if v.request.PathValue("form") == "curl" {
		text = render.Curl(request.URL, request.Headers, text)
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(v.w, text) // fails only when the visitor has gone
	return nil
}

func redeliver(v *visit) error {
	_, redeliverErr := v.Deliveries.Redeliver(v.ctx, v.caller, v.webhookID(), v.deliveryID())
	webhook, err := v.Webhooks.Get(v.ctx, v.caller, v.webhookID())
	switch err = cmp.Or(redeliverErr, err); {
	case err == nil && webhook.Held:
		return v.done(nil, v.deliveryPath(), "redelivering_after_hold")
	case err == nil && time.Until(webhook.NotBefore(time.Now())) > time.Second:
		return v.conclude(v.deliveryPath(), outcome{Done: "redelivering_at", At: webhook.NotBefore(time.Now())})
	}
	return v.done(err, v.deliveryPath(), "redelivering")
}

func cancelDelivery(v *visit) error {
	_, err := v.Deliveries.Cancel(v.ctx, v.caller, v.webhookID(), v.deliveryID())
	return v.done(err, v.deliveryPath(), "cancelled")
}

func actOnChosen(v *visit) error {
	var ids []int64
	for _, id := range v.form.Values["chosen"] {
		ids = append(ids, number(id))
	}
	changed, err := v.Deliveries.ActOn(v.ctx, v.caller, v.webhookID(), v.form.Get("act"), ids)
	if err != nil {
		return err
	}
	return v.conclude(v.referrer(), outcome{Done: "chosen_" + v.form.Get("act"), Count: *changed})
}

// recoveryPeriod has no start unless one is given.
func (v *visit) recoveryPeriod() (hook.Period, error) {
	period, err := v.period()
	period.Since = cmp.Or(period.Since, hook.AtOnce)
	return period, err
}

func showRecovery(v *visit) error {
	var prospect *service.RecoveryEstimate
	period, err := v.recoveryPeriod()
	if err == nil {
		prospect, err = v.Deliveries.CountRecovery(v.ctx, v.caller, v.webhookID(), period, v.form.HasAny("missed"))
	}
	if err := v.note(err); err != nil {
		return err
	}
	return v.render("recover", struct {
		*service.RecoveryEstimate
		WebhookPath string
	}{prospect, v.webhookPath()})
}

func recoverWebhook(v *visit) error {
	period, err := v.recoveryPeriod()
	if err != nil {
		return err
	}
	counts, err := v.Deliveries.Recover(v.ctx, v.caller, v.webhookID(), period, v.form.HasAny("missed"))
	if err != nil {
		return err
	}
	return v.conclude(v.webhookPath(), outcome{Done: map[bool]string{false: "recovered", true: "recovered_some"}[counts.HasMore], Count: counts.Recovered + counts.Missed})
}
