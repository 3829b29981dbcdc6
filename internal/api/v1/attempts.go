package v1

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// Answer is exported only because embedding needs it.
type Answer struct {
	StatusCode      *int        `json:"status_code" doc:"Null where no answer came, and for a queue or a bucket."`
	DurationMS      int64       `json:"duration_ms"`
	Error           *string     `json:"error" doc:"Why it failed; null for a success."`
	ResponseHeaders keptHeaders `json:"response_headers" doc:"Up to 2 KiB, with cookies and credentials masked. Null where no answer came, or none were kept."`
	ResponseBody    string      `json:"response_body" doc:"The first 4 KiB, with what is not UTF-8 replaced."`
	ResponseHidden  bool        `json:"response_hidden,omitempty" doc:"The response's body and headers are left out, because they may repeat the payload and this key may not read events."`
}

type keptHeaders hook.Headers

func (keptHeaders) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: &huma.Schema{Type: huma.TypeString}, Nullable: true}
}

func viewAnswer(a *hook.Attempt) Answer {
	return Answer{
		StatusCode: rest.OrNull(a.HTTPStatus()), DurationMS: a.Duration.Milliseconds(), Error: rest.OrNull(a.Failure()),
		ResponseHeaders: keptHeaders(a.ResponseHeaders), ResponseBody: string(a.ResponseBody), ResponseHidden: a.ResponseHidden,
	}
}

type sentRequest struct {
	URL     string       `json:"url" doc:"With its credentials masked. For a key that cannot manage the webhook, its path and query are masked too."`
	Headers hook.Headers `json:"headers" doc:"But for Host and Content-Length. Credentials are shown as ***."`
	Body    *string      `json:"body" doc:"Byte for byte. Null for a key that may not read events."`
}

type attempt struct {
	Number    int       `json:"number"`
	StartedAt time.Time `json:"started_at"`
	Manual    bool      `json:"manual" doc:"Whether someone asked for it."`
	BatchSize int       `json:"batch_size,omitempty" doc:"How many events the request carried, where it was a batch."`
	Answer
	Request        rest.Clearable[sentRequest] `json:"request,omitzero" doc:"When one delivery is read: what was sent. Null if that was not kept, or the event is erased."`
	RequestOmitted bool                        `json:"request_omitted,omitempty" doc:"The request was kept and is not in this answer. Ask for it with attempt."`
}

// addRequests completes the view of one delivery.
func (d *delivery) addRequests(detail *service.DeliveryDetail) {
	for i := range d.Attempts {
		shown := &d.Attempts[i]
		switch request, isKept := detail.Requests[shown.Number]; {
		case !isKept:
			shown.Request = rest.Null[sentRequest]()
		case request == nil:
			shown.RequestOmitted = true
		default:
			shown.Request.Given = &sentRequest{URL: request.URL, Headers: request.Headers}
			if request.Body != nil {
				shown.Request.Given.Body = new(string(request.Body.Bytes()))
			}
		}
	}
	if d.Payload = detail.Payload; d.Payload != nil {
		if !jsontext.Value(d.Payload).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) { // a body that is not JSON
			d.Payload, _ = jsontext.AppendQuote(nil, detail.Payload)
		}
		d.PayloadSource = map[bool]string{true: "sent", false: "preview"}[detail.WasSent]
	}
}
