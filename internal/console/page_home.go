package console

// showHome serves the console's root. The operator sees the overview, and a customer goes to their org.
func showHome(v *visit) error {
	err := v.resumeSession()

	// The browser sends a customer's session only to the pages of that org, so look for the session there.
	latestOrgID := parseID(v.cookie(latestOrgCookie))
	if isUnauthenticated(err) && latestOrgID != noOrgID {
		return v.redirect(v.orgPath(latestOrgID) + "/")
	}
	if err != nil {
		return err
	}

	if v.inOrg() {
		return showOrgHome(v)
	}
	return showOverview(v)
}

func showOrgHome(v *visit) error {
	return v.redirect(v.homePath())
}
