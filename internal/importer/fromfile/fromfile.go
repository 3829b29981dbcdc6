// Package fromfile reads the JSON Lines that arauto import takes.
package fromfile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// File is an import, gathered by org so that its lines may come in any order.
type File struct {
	Tenants []*service.Tenant
	// Refused are the lines that could not be read.
	Refused []service.LineResult
}

type reader struct {
	File
	tenants map[hook.OrgName]*service.Tenant // under each of their explicit names
	// seen holds the line on which each thing that must be unique first stood.
	seen map[string]int
	// distrusted holds the names on org lines that were refused, with the line.
	distrusted map[hook.OrgName]int
	// doubtful is the first refused line that may be an org's, or 0. Whose it is cannot always be read.
	doubtful int
}

// Read fails only if the file as a whole cannot be read.
func Read(saved io.Reader) (*File, error) {
	const maxLineBytes = 2 << 20
	r := &reader{tenants: map[hook.OrgName]*service.Tenant{}, seen: map[string]int{}, distrusted: map[hook.OrgName]int{}}
	var members []func() // keys and webhooks wait until every org is known
	for line, err := range textfile.Lines(saved, maxLineBytes) {
		if err != nil {
			return nil, err
		}
		switch kind, err := kindOf(line.Text); kind {
		case "org":
			if err := r.org(line); err != nil {
				r.note(line, err)
				r.distrust(line)
				r.doubtful = cmp.Or(r.doubtful, line.Number)
			}
		case "key":
			members = append(members, func() { r.note(line, r.key(line)) })
		case "webhook":
			members = append(members, func() { r.note(line, r.webhook(line)) })
		default:
			r.note(line, err)
			r.doubtful = cmp.Or(r.doubtful, line.Number)
		}
	}
	if len(members)+len(r.Tenants)+len(r.Refused) == 0 {
		return nil, errors.New("the file is empty")
	}
	for _, read := range members {
		read()
	}
	// Orgs that bring their id go first, so that a generated id cannot take it.
	bringsID := func(tenant *service.Tenant) bool { _, is := tenant.Name.ID(); return is }
	r.Tenants = slices.Concat(slices.DeleteFunc(slices.Clone(r.Tenants), func(t *service.Tenant) bool { return !bringsID(t) }), slices.DeleteFunc(r.Tenants, bringsID))
	return &r.File, nil
}

func kindOf(text []byte) (string, error) {
	var head struct {
		Kind string `json:"kind"`
	}
	if err := strictjson.DecodeSome(text, &head); err != nil {
		if hook.CodeOf(err) == hook.CodeMalformed {
			err = fmt.Errorf("%w; each line must be one whole JSON object", err)
		}
		return "", err
	}
	kind := strings.ToLower(head.Kind)
	return kind, hook.CheckOneOf("kind", kind, "org", "key", "webhook")
}

func (r *reader) note(line textfile.Line, err error) {
	if err != nil {
		r.Refused = append(r.Refused, service.LineResult{Line: line.Number, Effect: service.Rejected, Err: err})
	}
}

func (r *reader) claim(line textfile.Line, field, thing string) error {
	if first, repeated := r.seen[thing]; repeated {
		return hook.Invalid(field, "repeats line %d", first)
	}
	r.seen[thing] = line.Number
	return nil
}

func (r *reader) tenant(name hook.OrgName) *service.Tenant {
	explicit := name.Explicit()
	if r.tenants[explicit] == nil {
		r.tenants[explicit] = &service.Tenant{Name: explicit, WrittenName: name}
		r.Tenants = append(r.Tenants, r.tenants[explicit])
	}
	return r.tenants[explicit]
}

// distrust keeps a refused org's keys and webhooks from going to whoever else has its id.
func (r *reader) distrust(line textfile.Line) {
	var names struct {
		ID         jsontext.Value `json:"id"`
		ExternalID jsontext.Value `json:"external_id"`
	}
	_ = strictjson.DecodeSome(line.Text, &names) // its kind was read, so it is an object
	for _, value := range []jsontext.Value{names.ID, names.ExternalID} {
		if text, err := jsontext.AppendUnquote(nil, value); err == nil {
			value = text
		}
		text := strings.TrimSuffix(string(value), ".0")
		r.distrusted[hook.OrgName(text).Explicit()] = line.Number
		r.distrusted[hook.ExternalOrgName(text)] = line.Number
	}
}

// checkOrg rejects a key's or a webhook's org if the file leaves any doubt about which org is meant.
func (r *reader) checkOrg(text strictjson.ID) error {
	name := hook.OrgName(text)
	if err := name.Check("org"); err != nil {
		return err
	}
	if line, distrusted := r.distrusted[name.Explicit()]; distrusted {
		return hook.Invalid("org", "was not imported; see line %d", line)
	}
	tenant := r.tenants[name.Explicit()]
	byExternalID := r.tenants[hook.ExternalOrgName(string(name))]
	if name.IsBareNumber() && byExternalID != nil && byExternalID.Org != nil && byExternalID != tenant {
		return hook.Within("org", name.Ambiguous())
	}
	if tenant == nil && r.doubtful != 0 {
		return hook.Invalid("org", "%q is not in the file, unless on a refused line such as line %d; fix that first", name, r.doubtful)
	}
	return nil
}

func (r *reader) org(line textfile.Line) error {
	var org struct {
		Kind              string         `json:"kind"`
		ID                *int64         `json:"id"`
		ExternalID        *string        `json:"external_id"`
		Name              *string        `json:"name"`
		AdminEmails       *[]string      `json:"admin_emails"`
		Locale            *hook.Locale   `json:"locale"`
		RequestsPerMinute *int64         `json:"api_requests_per_minute"`
		AllowNetworks     *[]string      `json:"allow_networks"`
		Metadata          *hook.Metadata `json:"metadata"`
	}
	if err := strictjson.Decode(line.Text, &org); err != nil {
		return err
	}
	var names []hook.OrgName
	if org.ID != nil {
		if *org.ID < 1 {
			return hook.Invalid("id", "must be from 1 to %d", int64(hook.MaxSafeInteger))
		}
		names = append(names, hook.OrgNameOf(*org.ID))
		if err := r.claim(line, "id", "org "+string(names[0])); err != nil {
			return err
		}
	}
	if org.ExternalID != nil && *org.ExternalID != "" {
		// It is checked here because it is about to be used as a name.
		if err := hook.CheckExternalID(*org.ExternalID); err != nil {
			return err
		}
		name := hook.ExternalOrgName(*org.ExternalID)
		if err := r.claim(line, "external_id", "org "+string(name)); err != nil {
			return err
		}
		names = append(names, name)
	}
	if names == nil {
		return hook.Invalid("id", "or external_id is required, so that a second import finds the org again")
	}
	tenant := r.tenant(names[0])
	r.tenants[names[len(names)-1]] = tenant
	tenant.Org = &service.ImportedOrg{Line: line.Number, ID: org.ID, OrgChange: service.OrgChange{
		Name: org.Name, ExternalID: org.ExternalID, AdminEmails: org.AdminEmails, Locale: org.Locale, AllowNetworks: org.AllowNetworks, Metadata: org.Metadata,
	}}
	if org.RequestsPerMinute != nil {
		tenant.Org.RequestsPerMinute = &org.RequestsPerMinute
	}
	return nil
}

func (r *reader) key(line textfile.Line) error {
	var key struct {
		Kind   string        `json:"kind"`
		Org    strictjson.ID `json:"org"`
		ID     strictjson.ID `json:"id"`
		Key    string        `json:"key"`
		SHA256 string        `json:"key_sha256"`
		Name   string        `json:"name"`
		Role   hook.Role     `json:"role"`
		Scopes []hook.Scope  `json:"scopes"`
	}
	if err := strictjson.Decode(line.Text, &key); err != nil {
		return err
	}
	imported := hook.Key{ID: string(key.ID), Name: cmp.Or(key.Name, "imported"), Role: key.Role, Scopes: key.Scopes}
	err := cmp.Or(r.checkOrg(key.Org), bind(&imported, key.Key, key.SHA256))
	if err == nil && key.ID != "" {
		err = cmp.Or(hook.CheckID("id", imported.ID), r.claim(line, "id", "key id "+imported.ID))
	}
	if err == nil {
		err = r.claim(line, "key", "key "+string(imported.Digest[:]))
	}
	if err != nil {
		return err
	}
	tenant := r.tenant(hook.OrgName(key.Org))
	tenant.Keys = append(tenant.Keys, service.ImportedKey{Line: line.Number, OrgName: hook.OrgName(key.Org), Key: imported})
	return nil
}

func bind(key *hook.Key, text, sum string) error {
	if (text == "") == (sum == "") {
		return hook.Invalid("key", "or key_sha256 is required, and not both")
	}
	if text != "" {
		key.Bind(text)
		return hook.CheckKeyText("key", text)
	}
	digest, err := hex.DecodeString(sum)
	if err != nil || len(digest) != len(key.Digest) {
		return hook.Invalid("key_sha256", "must be 64 hexadecimal digits")
	}
	key.Digest = hook.KeyDigest(digest)
	return nil
}

type previousSecret struct {
	Text      string `json:"secret"`
	ExpiresAt string `json:"expires_at"`
}

func (r *reader) webhook(line textfile.Line) error {
	var webhook struct {
		Kind                 string            `json:"kind"`
		Org                  strictjson.ID     `json:"org"`
		ID                   strictjson.ID     `json:"id"`
		URL                  *string           `json:"url"`
		Events               *[]string         `json:"events"`
		Description          *string           `json:"description"`
		Payload              *hook.Payload     `json:"payload"`
		Profile              *string           `json:"profile"`
		Ordering             *hook.Ordering    `json:"ordering"`
		MaxInFlight          *int              `json:"max_in_flight"`
		MaxRequestsPerSecond *float64          `json:"max_requests_per_second"`
		Filter               *string           `json:"filter"`
		UID                  *string           `json:"uid"`
		Metadata             *hook.Metadata    `json:"metadata"`
		Channels             *hook.Channels    `json:"channels"`
		Destination          *hook.Destination `json:"destination"`
		APIVersion           *string           `json:"api_version"`
		Transform            *hook.Transform   `json:"transform"`
		Batch                *hook.Batch       `json:"batch"`
		Timeout              *string           `json:"timeout"`
		RetrySchedule        *[]string         `json:"retry_schedule"`
		Headers              *hook.Headers     `json:"headers"`
		OAuth2               *hook.OAuth2      `json:"oauth2"`
		TLS                  *hook.TLS         `json:"tls"`
		Secret               *string           `json:"secret"`
		PreviousSecrets      []previousSecret  `json:"previous_secrets"`
		NextSequence         *int64            `json:"next_sequence"`
		Status               hook.Status       `json:"status"`
	}
	if err := strictjson.Decode(line.Text, &webhook); err != nil {
		return err
	}
	if err := cmp.Or(r.checkOrg(webhook.Org), hook.CheckID("id", string(webhook.ID))); err != nil {
		return err
	}
	tenant := r.tenant(hook.OrgName(webhook.Org))
	if err := r.claim(line, "id", "webhook "+string(webhook.ID)+" "+string(tenant.Name)); err != nil {
		return err
	}
	imported := service.ImportedWebhook{Line: line.Number, OrgName: hook.OrgName(webhook.Org)}
	imported.NewWebhook = service.NewWebhook{ID: string(webhook.ID), Status: webhook.Status, Secret: webhook.Secret, NextSequence: webhook.NextSequence, WebhookChange: service.WebhookChange{
		URL: webhook.URL, Destination: webhook.Destination, Events: webhook.Events, Description: webhook.Description, Payload: webhook.Payload, Profile: webhook.Profile,
		Ordering: webhook.Ordering, MaxInFlight: webhook.MaxInFlight, MaxRequestsPerSecond: webhook.MaxRequestsPerSecond,
		Filter: webhook.Filter, Headers: webhook.Headers, OAuth2: webhook.OAuth2, TLS: webhook.TLS,
		UID: webhook.UID, Metadata: webhook.Metadata, Channels: webhook.Channels,
		APIVersion: webhook.APIVersion, Transform: webhook.Transform, Batch: webhook.Batch, Timeout: webhook.Timeout, RetrySchedule: webhook.RetrySchedule,
	}}
	for i, previous := range webhook.PreviousSecrets {
		expiresAt, err := hook.ParseTime(previous.ExpiresAt)
		if err != nil {
			return hook.Invalid(fmt.Sprintf("previous_secrets[%d].expires_at", i), "%s", err)
		}
		imported.PreviousSecrets = append(imported.PreviousSecrets, hook.Secret{Text: previous.Text, ExpiresAt: expiresAt})
	}
	tenant.Webhooks = append(tenant.Webhooks, imported)
	return nil
}
