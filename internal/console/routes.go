package console

import (
	"net/http"
)

// route is an action with its method and the end of its path.
type route struct {
	method string
	path   string
	action action
}

// registerRoutes adds every page and form of the console to mux.
func (c *console) registerRoutes(mux *http.ServeMux) {
	const (
		root = "/console"
		org  = root + "/orgs/{org}"
		tab  = org + "/tab/{tab}"
	)

	mux.Handle("GET "+root+"/{$}", c.serve(showHome))
	mux.Handle("GET "+root+"/sign-in", c.serve(showSignIn))
	mux.Handle("POST "+root+"/sign-in", c.serve(signIn))
	mux.Handle("GET "+root+"/portal/{token}", c.serve(redeemPortalLink))
	mux.Handle("GET "+root+"/reference", c.serve(withOptionalSession(showReference)))
	mux.Handle(root+"/", c.serve(withOptionalSession(showNotFound)))

	registerWithSession := func(prefix string, routes []route) {
		for _, r := range routes {
			mux.Handle(r.method+" "+prefix+r.path, c.serve(withSession(r.action)))
		}
	}
	registerWithSession(root, operatorRoutes)
	registerWithSession(root, sharedRoutes)
	for _, base := range []string{org, tab} {
		mux.Handle(base+"/", c.serve(withOptionalSession(showNotFound)))
		registerWithSession(base, sharedRoutes)
		registerWithSession(base, orgRoutes)
		registerWithSession(base+"/webhooks/{webhook}", webhookRoutes)
	}
}

// operatorRoutes are about the whole installation.
var operatorRoutes = []route{
	{"GET", "/orgs", showOrgs},
	{"POST", "/orgs", createOrg},
	{"GET", "/backlog", showBacklog},

	{"GET", "/catalog/edit", showCatalogForm},
	{"POST", "/catalog/edit", saveEventType},
	{"POST", "/catalog/delete", deleteEventType},

	{"GET", "/rejected", showRejectedMessages},
	{"GET", "/rejected/{message}", showRejectedMessage},
	{"POST", "/rejected/{message}/retry", retryRejectedMessage},
	{"POST", "/rejected/{message}/delete", deleteRejectedMessage},
}

// sharedRoutes exist twice: under an org's path for that org, and under the root for all orgs.
var sharedRoutes = []route{
	{"POST", "/sign-out", signOut},
	{"GET", "/search", showSearch},
	{"GET", "/audit", showAudit},

	{"GET", "/catalog", showCatalog},
	{"GET", "/catalog/openapi.json", exportCatalog},

	{"GET", "/jobs", showJobs},
	{"GET", "/jobs/new", showJobForm},
	{"POST", "/jobs/new", startJob},
	{"GET", "/jobs/{job}", showJob},
	{"POST", "/jobs/{job}/stop", stopJob},

	{"POST", "/hold", putHold},
	{"GET", "/release", showRelease},
	{"POST", "/release", releaseHold},
}

// orgRoutes are about one org.
var orgRoutes = []route{
	{"GET", "/{$}", showOrgHome},
	{"GET", "/reference", showReference},

	{"GET", "/webhooks", showWebhooks},
	{"GET", "/new-webhook", showNewWebhook},
	{"POST", "/new-webhook", createWebhook},

	{"GET", "/events", showEvents},
	{"GET", "/events/{event}", showEvent},
	{"POST", "/events/{event}/erase", eraseEvent},
	{"GET", "/publish", showPublish},
	{"POST", "/publish", publishEvent},

	{"GET", "/keys", showKeys},
	{"POST", "/keys", createKey},
	{"POST", "/keys/{key}/revoke", revokeKey},

	{"GET", "/alerts", showAlerts},
	{"POST", "/alerts", saveRecipients},

	{"GET", "/settings", showSettings},
	{"POST", "/settings", saveSettings},
	{"POST", "/portal-link", createPortalLink},
	{"POST", "/delete", deleteOrg},
}

// webhookRoutes are about one webhook.
var webhookRoutes = []route{
	{"GET", "", showWebhook},
	{"POST", "/test", testWebhook},
	{"POST", "/pause", pauseWebhook},
	{"POST", "/resume", resumeWebhook},
	{"POST", "/rotate", rotateSecret},
	{"POST", "/revoke", revokePreviousSecrets},
	{"POST", "/deliveries", changeChosenDeliveries},
	{"POST", "/delete", deleteWebhook},

	{"GET", "/edit", showEditWebhook},
	{"POST", "/edit", updateWebhook},
	{"GET", "/secret", showSecret},
	{"GET", "/recover", showRecover},
	{"POST", "/recover", recoverDeliveries},

	{"GET", "/deliveries/{delivery}", showDelivery},
	{"POST", "/deliveries/{delivery}/redeliver", redeliver},
	{"POST", "/deliveries/{delivery}/cancel", cancelDelivery},
	{"GET", "/deliveries/{delivery}/attempts/{attempt}", showAttempt},
	{"GET", "/deliveries/{delivery}/attempts/{attempt}/{format}", copyAttempt},
}
