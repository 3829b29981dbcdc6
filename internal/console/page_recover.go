package console

import (
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// exactTimeLayout is a form that [visit.readTime] reads, and that loses no part of a second.
const exactTimeLayout = "2006-01-02T15:04:05.999999999"

// recoverPage counts the deliveries that a recover would queue, and has the button that starts it.
type recoverPage struct {
	WebhookPath string
	// Estimate is nil if the form has an error.
	Estimate *service.RecoveryEstimate
	// Until is the end of the period that was counted. It is the time of the count if the form gives no end.
	Until string
}

func (recoverPage) templateName() string { return "recover" }

func showRecover(v *visit) error {
	page := recoverPage{WebhookPath: v.webhookPath()}
	if err := v.attachToForm(page.count(v)); err != nil {
		return err
	}
	return v.render(page)
}

func (p *recoverPage) count(v *visit) error {
	period, err := v.readRecoveryPeriod()
	if err != nil {
		return err
	}
	if period.Until.IsZero() {
		period.Until = hook.Latest(time.Now(), period.Since)
	}
	p.Until = period.Until.UTC().Format(exactTimeLayout)
	p.Estimate, err = v.Deliveries.CountRecovery(v.ctx, v.caller, v.webhookID(), period, v.form.HasAny("missed"))
	return err
}

func recoverDeliveries(v *visit) error {
	period, err := v.readRecoveryPeriod()
	if err != nil {
		return err
	}
	recovery, err := v.startRecover(period)
	if hook.CodeOf(err) == hook.CodeStale {
		return showChangedRecoverCount(v)
	}
	if err != nil {
		return err
	}
	return v.redirectWith(v.webhookPath(), outcome{Done: "recovered", Count: recovery.Recovered + recovery.Missed})
}

// startRecover checks the count that the form carries. A post with no count is unconditional, as a job's is.
func (v *visit) startRecover(period hook.Period) (*service.Recovery, error) {
	includeMissed := v.form.HasAny("missed")
	token := v.request.PostFormValue("count_token")
	if token == "" {
		return v.Deliveries.Recover(v.ctx, v.caller, v.webhookID(), period, includeMissed)
	}
	return v.Deliveries.RecoverCounted(v.ctx, v.caller, v.webhookID(), period, includeMissed, token)
}

// showChangedRecoverCount counts again, and says why the recover did not start.
func showChangedRecoverCount(v *visit) error {
	// The posted end belongs to the earlier count. The query has the end that the visitor chose, if any.
	v.form.Set("until", v.request.URL.Query().Get("until"))
	v.form.addError("", explanation{Text: v.translate("recover.changed")}, http.StatusPreconditionFailed)
	return showRecover(v)
}

// readRecoveryPeriod reads the period to recover. The service requires a start, so an empty field means
// the earliest possible time.
func (v *visit) readRecoveryPeriod() (hook.Period, error) {
	period, err := v.readPeriod()
	if err != nil {
		return hook.Period{}, err
	}
	if period.Since.IsZero() {
		period.Since = hook.AtOnce
	}
	return period, nil
}
