package console

import (
	"net/http"
	"strings"
	"time"
)

const (
	// operatorCookie holds the token of the operator's session.
	operatorCookie = "arauto_session"
	// browserCookiePrefix starts the name of the cookie that holds the browser's secret. See tabs.go.
	browserCookiePrefix = "arauto_browser_"
	// latestTabCookie holds the tab's id of the latest session in an org. Its path is the org's.
	latestTabCookie = "arauto_tab"
	// latestOrgCookie holds the org's id from the latest sign-in, or 0 if that was the operator's.
	latestOrgCookie = "arauto_latest"
	// returnCookie holds the address to return to after the next sign-in.
	returnCookie = "arauto_return"
	// outcomeCookie carries an [outcome] to the next page.
	outcomeCookie = "arauto_outcome"
)

// untilBrowserCloses is the lifetime of a cookie that the browser does not write to disk.
const untilBrowserCloses time.Duration = 0

// cookie returns a cookie's value, or "" if the request has no such cookie.
func (v *visit) cookie(name string) string {
	cookie, err := v.request.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

func (v *visit) setCookie(path, name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{
		Name:     name,
		Value:    value,
		Path:     path,
		MaxAge:   int(lifetime.Seconds()),
		HttpOnly: true,
		Secure:   strings.HasPrefix(v.PublicURL, "https://"),
		SameSite: http.SameSiteLaxMode,
	}
	// In another site's frame, a browser keeps a cookie only if it is partitioned by that site.
	if cookie.Secure && len(v.Brand.frameOrigins) > 0 {
		cookie.SameSite = http.SameSiteNoneMode
		cookie.Partitioned = true
	}
	http.SetCookie(v.w, cookie)
}

func (v *visit) deleteCookie(path, name string) {
	v.setCookie(path, name, "", -time.Second)
}
