package console

import (
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// routes are those that need a session.
func routes() map[string]action {
	inOrgOrAll := map[string]action{
		"POST /sign-out": signOut, "GET /search": showSearch, "GET /catalog": showCatalog, "GET /catalog/openapi.json": exportCatalog, "GET /audit": showAudit,
		"GET /jobs": showJobs, "GET /jobs/new": showNewJob, "POST /jobs/new": startJob, "GET /jobs/{job}": showJob, "POST /jobs/{job}/stop": stopJob,
		"POST /hold": putHold, "POST /release": releaseHold,
	}
	operators := map[string]action{
		"GET /orgs": showOrgs, "POST /orgs": createOrg, "GET /backlog": showBacklog,
		"GET /catalog/edit": showEventTypeForm, "POST /catalog/edit": saveEventType, "POST /catalog/delete": deleteEventType,
		"GET /rejected": showRejectedMessages, "GET /rejected/{message}": showRejectedMessage, "POST /rejected/{message}/retry": retryRejectedMessage, "POST /rejected/{message}/delete": deleteRejectedMessage,
	}
	inOrg := map[string]action{
		"GET /webhooks": showWebhooks, "GET /new-webhook": showNewWebhook, "POST /new-webhook": createWebhook, "GET /reference": showReference,
		"GET /events": showEvents, "GET /events/{event}": showEvent, "POST /events/{event}/erase": eraseEvent, "GET /publish": showPublish, "POST /publish": publish,
		"GET /keys": showKeys, "POST /keys": createKey, "POST /keys/{key}/revoke": revokeKey, "GET /alerts": showAlerts, "POST /alerts": saveRecipients,
		"GET /settings": showOrgSettings, "POST /settings": saveOrg, "POST /delete": deleteOrg, "POST /portal-link": createPortalLink,
	}
	ofWebhook := map[string]action{
		"GET ": showWebhook, "GET /edit": showEditWebhook, "POST /edit": updateWebhook, "POST /delete": deleteWebhook,
		"POST /test": testWebhook, "POST /pause": pauseWebhook, "POST /resume": resumeWebhook,
		"GET /secret": showSecret, "POST /rotate": rotateSecret, "POST /revoke": revokeSecrets,
		"GET /recover": showRecovery, "POST /recover": recoverWebhook, "POST /deliveries": actOnChosen,
		"GET /deliveries/{delivery}": showDelivery, "POST /deliveries/{delivery}/redeliver": redeliver, "POST /deliveries/{delivery}/cancel": cancelDelivery,
		"GET /deliveries/{delivery}/attempts/{attempt}": showAttempt, "GET /deliveries/{delivery}/attempts/{attempt}/{form}": copyAttempt,
	}
	all := map[string]action{}
	add := func(prefix string, some map[string]action) {
		for pattern, act := range some {
			all[strings.Replace(pattern, " ", " /console"+prefix, 1)] = act
		}
	}
	add("", operators)
	add("", inOrgOrAll)
	add("/orgs/{org}", inOrgOrAll)
	add("/orgs/{org}", inOrg)
	add("/orgs/{org}/webhooks/{webhook}", ofWebhook)
	return all
}

func showNoPage(*visit) error { return hook.NotFound("page") }
