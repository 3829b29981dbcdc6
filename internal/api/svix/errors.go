package svix

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// failure has a code and a text as its detail, or for a 422 a list of violations.
type failure struct {
	Code   string    `json:"code,omitempty"`
	Detail rest.JSON `json:"detail"`
}

type violation struct {
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
	Type     string   `json:"type"`
}

// codes are Svix's where they differ.
var codes = map[hook.Code]string{
	hook.CodeUnauthenticated: "authentication_failed", hook.CodeForbidden: "insufficient_access", hook.CodeAlreadyExists: "conflict", hook.CodeEventConflict: "conflict",
	hook.CodeEventErased: "missing_payload", hook.CodeTooLarge: "payload_too_large", hook.CodeInternal: "server_error", hook.CodeMalformed: "generic_error",
	hook.CodeTooManySecrets: "limit_reached",
}

// fields are Svix's names for the core's.
var fields = map[string]string{
	"events": "filterTypes", "external_id": "uid", "type": "eventType", "data": "payload", "max_requests_per_second": "throttleRate", "overlap_hours": "gracePeriodSeconds",
	"schema": "schemas", "versions": "schemas", "group": "groupName", "expires_in": "expiry", "user": "sessionId", "content_type": "transformationsParams",
}

func describeFailure(request *http.Request, status int, refusal *hook.Error) failure {
	path := strings.FieldsFunc(strings.TrimPrefix(refusal.Field, "filter."), func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	if len(path) > 0 {
		switch address := request.URL.Path; {
		case path[0] == "uid" && strings.HasSuffix(address, "/msg"):
			path[0] = "eventId"
		case path[0] == "secret" && strings.HasSuffix(address, "/rotate"):
			path[0] = "key"
		}
		path[0] = cmp.Or(fields[path[0]], path[0])
	}
	if status != http.StatusUnprocessableEntity {
		named := hook.Error{Field: strings.Join(path, "."), Message: refusal.Message}
		detail, _ := json.Marshal(named.Detail()) // which is text
		if refusal.Code == hook.CodeAlreadyExists && refusal.Field == "name" {
			return failure{Code: "event_type_exists", Detail: detail}
		}
		return failure{Code: cmp.Or(codes[refusal.Code], string(refusal.Code)), Detail: detail}
	}
	place := "body"
	if len(path) > 0 && request.URL.Query().Has(path[0]) {
		place = "query"
	}
	detail, _ := json.Marshal([]violation{{Location: append([]string{place}, path...), Message: refusal.Message, Type: "value_error"}})
	return failure{Detail: detail}
}
