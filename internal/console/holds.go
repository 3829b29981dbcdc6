package console

// A hold has no page of its own. Its form and its notice are in parts/holds.html, and several pages show them.

func putHold(v *visit) error {
	err := v.Holds.Put(v.ctx, v.caller, v.form.text("reason"))
	if err == nil {
		return v.redirectDone(v.referrer(), "held")
	}
	if v.inOrg() {
		return v.showFormAgain(showSettings, err)
	}
	return v.showFormAgain(showOverview, err)
}

func releaseHold(v *visit) error {
	if err := v.Holds.Release(v.ctx, v.caller); err != nil {
		return err
	}
	return v.redirectDone(v.referrer(), "released")
}
