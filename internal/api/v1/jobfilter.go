package v1

import (
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// jobFilter selects what a job acts on. Requests and responses have the same fields.
type jobFilter struct {
	EventID    *string             `json:"event_id,omitempty"`
	Types      typeList            `json:"type,omitempty" doc:"A type or a pattern, or a list of them."`
	ObjectType *string             `json:"object_type,omitempty"`
	ObjectID   *string             `json:"object_id,omitempty"`
	Channel    *string             `json:"channel,omitempty"`
	Tag        *string             `json:"tag,omitempty" doc:"One of the event's tags. It may name a person, so responses show it masked."`
	Text       *string             `json:"q,omitempty" doc:"Text inside data, as in a search for events. Responses show it masked."`
	Since      *time.Time          `json:"since,omitempty" doc:"Events accepted at this time or later."`
	Until      *time.Time          `json:"until,omitempty" doc:"Events accepted before this time."`
	WebhookID  *string             `json:"webhook_id,omitempty"`
	Status     hook.DeliveryStatus `json:"status,omitempty" enum:"pending,succeeded,exhausted,cancelled" doc:"The delivery's status."`
}

// parse converts the filter for the service. It rejects a field that is given but empty, such as an unset variable
// in a script, because the job would then act on more than was meant.
func (f *jobFilter) parse() (hook.JobFilter, error) {
	var filter hook.JobFilter
	if f.Types != nil {
		patterns, err := hook.ParsePatterns("filter.type", f.Types)
		if err != nil {
			return hook.JobFilter{}, err
		}
		filter.Patterns = patterns
	}

	textFields := []struct {
		name   string
		given  *string
		target *string
	}{
		{"filter.event_id", f.EventID, &filter.ID},
		{"filter.object_type", f.ObjectType, &filter.Object.Type},
		{"filter.object_id", f.ObjectID, &filter.Object.ID},
		{"filter.channel", f.Channel, &filter.Channel},
		{"filter.tag", f.Tag, &filter.Tag},
		{"filter.q", f.Text, &filter.Text},
		{"filter.webhook_id", f.WebhookID, &filter.WebhookID},
	}
	for _, field := range textFields {
		if field.given == nil {
			continue
		}
		if err := hook.CheckName(field.name, *field.given); err != nil {
			return hook.JobFilter{}, err
		}
		*field.target = *field.given
	}

	filter.Status = f.Status
	filter.Period = rest.Period(f.Since, f.Until)
	return filter, nil
}

func viewJobFilter(filter *hook.JobFilter) jobFilter {
	return jobFilter{
		EventID:    rest.OrNull(filter.ID),
		Types:      rest.Strings(filter.Patterns),
		ObjectType: rest.OrNull(filter.Object.Type),
		ObjectID:   rest.OrNull(filter.Object.ID),
		Channel:    rest.OrNull(filter.Channel),
		Tag:        maskedIf(filter.HasTag),
		Text:       maskedIf(filter.HasText),
		Since:      rest.Time(filter.Period.Since),
		Until:      rest.Time(filter.Period.Until),
		WebhookID:  rest.OrNull(filter.WebhookID),
		Status:     filter.Status,
	}
}

func maskedIf(isGiven bool) *string {
	if !isGiven {
		return nil
	}
	return new(hook.Masked)
}

// typeList is a list of event types or patterns. In JSON it is an array, or one string with commas between the items.
type typeList []string

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (l *typeList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		return json.UnmarshalDecode(decoder, (*[]string)(l))
	}

	var text string
	if err := json.UnmarshalDecode(decoder, &text); err != nil {
		return err
	}
	*l = strings.Split(strings.ReplaceAll(text, ", ", ","), ",")
	return nil
}

// Schema implements [huma.SchemaProvider].
func (typeList) Schema(huma.Registry) *huma.Schema {
	text := &huma.Schema{Type: huma.TypeString}
	return &huma.Schema{OneOf: []*huma.Schema{text, {Type: huma.TypeArray, Items: text}}}
}
