package console

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
)

type operation struct {
	*huma.Operation
	Title, Status, Curl    string
	Inputs, Body, Returned []property
}

type property struct {
	Name, Type, Description string
	Required                bool
}

// customerRoutes are those that an org's key may call, in the order that they are shown, each with what its example sends.
var customerRoutes = []struct{ id, query, body string }{
	{id: "listWebhooks"}, {id: "createWebhook", body: `{"url": "https://example.com/webhooks", "events": ["*"]}`}, {id: "getWebhook"},
	{id: "updateWebhook", body: `{"events": ["order.*"]}`}, {id: "testWebhook"}, {id: "pauseWebhook"}, {id: "resumeWebhook"}, {id: "rotateSecret"}, {id: "revokePreviousSecret"},
	{id: "previewTransform", body: `{"transform": {"body": "{\"text\": type}"}}`}, {id: "listTransformStarters"}, {id: "deleteWebhook"},
	{id: "listOrgDeliveries", query: "?status=exhausted"}, {id: "listDeliveries"}, {id: "getDelivery"}, {id: "redeliver"}, {id: "cancelDelivery"},
	{id: "recoverDeliveries", body: `{"since": "2026-10-05T10:00:00Z"}`},
	{id: "searchEvents", query: "?object_id=1042"}, {id: "traceEvent"}, {id: "eraseEventData"},
	{id: "readFeed"}, {id: "getEvent"}, {id: "previewFilter", query: "?filter=true"}, {id: "listEventTypes"}, {id: "getEventType"}, {id: "exportCatalog"},
	{id: "startJob", body: `{"action": "replay", "filter": {"type": "order.*"}, "dry_run": true}`}, {id: "listJobs"}, {id: "getJob"}, {id: "stopJob"},
	{id: "listTallies"}, {id: "listAudit"}, {id: "listAlerts"},
	{id: "listKeys"}, {id: "createKey", body: `{"name": "ERP", "role": "member", "scopes": ["webhooks:read"]}`}, {id: "getKey"}, {id: "revokeKey"}, {id: "createPortalLink"},
}

type chapter struct {
	Title      string
	Operations []operation
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// showReference lays the OpenAPI document out by tag: for a customer only their routes, and otherwise all of it, since it is public.
func showReference(v *visit) error {
	var shown []operation
	for _, path := range slices.Sorted(maps.Keys(v.Document.Paths)) {
		item := v.Document.Paths[path]
		for _, described := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if described != nil {
				shown = append(shown, v.describe(described))
			}
		}
	}
	var customers []operation
	for _, route := range customerRoutes {
		found := &shown[slices.IndexFunc(shown, func(o operation) bool { return o.OperationID == route.id })]
		path := pathParameter.ReplaceAllStringFunc(found.Path, func(name string) string { return "$" + strings.ToUpper(strings.Trim(name, "{}")) })
		if found.Curl = fmt.Sprintf(`curl -X %s "%s%s%s" -H "Authorization: Bearer $KEY"`, found.Method, v.PublicURL, path, route.query); route.body != "" {
			found.Curl += " -d '" + route.body + "'"
		}
		customers = append(customers, *found)
	}
	if v.caller != nil && v.caller.Org != nil {
		shown = customers
	}
	var chapters []chapter
	for _, one := range shown {
		title := v.translated(strings.ReplaceAll(one.Tags[0], " ", "_"), one.Tags[0])
		if !slices.ContainsFunc(chapters, func(c chapter) bool { return c.Title == title }) {
			chapters = append(chapters, chapter{Title: title})
		}
		own := &chapters[slices.IndexFunc(chapters, func(c chapter) bool { return c.Title == title })]
		own.Operations = append(own.Operations, one)
	}
	urls, err := map[string]string(nil), error(nil)
	if v.caller != nil {
		urls, err = v.webhookURLs()
	}
	if err != nil {
		return err
	}
	return v.render("reference", struct {
		Chapters            []chapter
		PublicURL, BasePath string
		URLs                map[string]string
		Snippets            []profile.Snippet
	}{chapters, v.PublicURL, v.BasePath, urls, v.Profiles[v.DefaultProfile].Snippets(hook.Secret{Text: hook.NewSecretText()})})
}

// translated returns the message console.api.ID. English has none, since the document is in English.
func (v *visit) translated(id, english string) string {
	return cmp.Or(v.known("console.api."+id), english)
}

func (v *visit) describe(described *huma.Operation) operation {
	shown := operation{Operation: described, Title: v.translated(described.OperationID, described.Summary), Status: strconv.Itoa(described.DefaultStatus)}
	for _, param := range described.Parameters {
		if param.Name != "Arauto-Org" || v.caller == nil || v.caller.Org == nil {
			shown.Inputs = append(shown.Inputs, property{param.Name, param.In, v.inEnglishOnly(cmp.Or(param.Description, param.Schema.Description)), param.Required})
		}
	}
	if described.RequestBody != nil {
		shown.Body = v.properties("", described.RequestBody.Content["application/json"].Schema)
	}
	if answer := described.Responses[shown.Status].Content["application/json"]; answer != nil {
		shown.Returned = v.properties("", answer.Schema)
	}
	for i := range shown.Returned {
		shown.Returned[i].Required = false // which says nothing that a reader of an answer needs
	}
	return shown
}

// inEnglishOnly drops a text of the document from a page in another language.
func (v *visit) inEnglishOnly(text string) string {
	if v.locale() != hook.English {
		return ""
	}
	return text
}

// properties flattens a schema into names such as data[].attempts[].number.
func (v *visit) properties(prefix string, schema *huma.Schema) (flat []property) {
	if schema.Ref != "" {
		schema = v.Document.Components.Schemas.SchemaFromRef(schema.Ref)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		member := schema.Properties[name]
		kind := cmp.Or(member.Format, member.Type, "JSON")
		if member.Enum != nil {
			kind = strings.ReplaceAll(strings.Trim(fmt.Sprint(member.Enum), "[]"), " ", " | ")
		}
		flat = append(flat, property{prefix + name, kind, v.inEnglishOnly(member.Description), slices.Contains(schema.Required, name)})
		if member.Items != nil {
			name, member = name+"[]", member.Items
		}
		flat = append(flat, v.properties(prefix+name+".", member)...)
	}
	return flat
}
