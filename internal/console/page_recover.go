package console

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// recoverPage counts the deliveries that a recover would queue, and has the button that starts it.
type recoverPage struct {
	WebhookPath string
	// Estimate is nil if the form has an error.
	Estimate *service.RecoveryEstimate
}

func (recoverPage) templateName() string { return "recover" }

func showRecover(v *visit) error {
	estimate, err := v.estimateRecovery()
	if err := v.attachToForm(err); err != nil {
		return err
	}
	return v.render(recoverPage{WebhookPath: v.webhookPath(), Estimate: estimate})
}

func (v *visit) estimateRecovery() (*service.RecoveryEstimate, error) {
	period, err := v.readRecoveryPeriod()
	if err != nil {
		return nil, err
	}
	return v.Deliveries.CountRecovery(v.ctx, v.caller, v.webhookID(), period, v.form.HasAny("missed"))
}

func recoverDeliveries(v *visit) error {
	period, err := v.readRecoveryPeriod()
	if err != nil {
		return err
	}
	recovery, err := v.Deliveries.Recover(v.ctx, v.caller, v.webhookID(), period, v.form.HasAny("missed"))
	if err != nil {
		return err
	}
	return v.redirectWith(v.webhookPath(), outcome{Done: "recovered", Count: recovery.Recovered + recovery.Missed})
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
