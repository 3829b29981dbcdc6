package intake_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

const (
	plainEvent = `{"org":"acme","type":"a","data":1}`
	cloudEvent = `{"specversion":"1.0","id":"1","source":"/s","type":"a","org":"acme","data":1}`
)

// binaryHeaders returns the headers of a CloudEvent in binary mode, with more given as name, value, ….
func binaryHeaders(more ...string) hook.Headers {
	headers := hook.Headers{"ce_specversion": "1.0", "ce_id": "1", "ce_source": "/s", "ce_type": "a"}
	for i := 0; i < len(more); i += 2 {
		headers[more[i]] = more[i+1]
	}
	return headers
}

// summary has the org, type and data of each event in a message, or its error.
func summary(headers hook.Headers, body string) string {
	var lines []string
	message := hook.SourceMessage{ID: "m", Header: headers, Body: []byte(body), DefaultOrg: "default"}
	for _, part := range intake.Read(message) {
		if part.Err != nil {
			lines = append(lines, fmt.Sprintf("[%s] %v", *part.Event.Org, part.Err))
			continue
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", *part.Event.Org, part.Event.Type, part.Event.Data))
	}
	return strings.Join(lines, "; ")
}

func TestAnUnreadableOrgNeverBecomesTheDefault(t *testing.T) {
	const want = "[] org: is given, but is not one name as text or as a whole number"
	for _, org := range []string{`""`, `null`, `true`, `7.5`, `1e400`, `["acme"]`, `{"id":7}`} {
		t.Run("in the body as "+org, func(t *testing.T) {
			for _, event := range []string{plainEvent, cloudEvent} {
				expect.Equal(t, summary(nil, strings.Replace(event, `"acme"`, org, 1)), want)
			}
		})
	}
	for _, org := range []string{"", `""`} {
		t.Run("in a header as "+org, func(t *testing.T) {
			expect.Equal(t, summary(binaryHeaders("cloudEvents_org", org), "1"), want)
			expect.Equal(t, summary(hook.Headers{"ce-org": org}, `{"type":"a","data":1}`), want)
		})
	}

	const twice = "[] org: is given more than once, with different values"
	expect.Equal(t, summary(binaryHeaders("ce_org", "a", "cloudEvents:org", "b"), "1"), twice)
	expect.Equal(t, summary(hook.Headers{"ce-org": "other"}, cloudEvent), twice)
	expect.Equal(t, summary(nil, `{"org":"a","org":"b","type":"a","data":1}`), twice)

	crowded := strings.Replace(cloudEvent, `"org"`, strings.Repeat(`"x":1,`, 2000)+`"org"`, 1)
	expect.Contains(t, summary(nil, crowded), "more than 1000 attributes")
}

func TestEveryFormOfAMessageIsRead(t *testing.T) {
	const structured = "application/cloudevents+json; charset=utf-8"
	withoutOrg := strings.Replace(cloudEvent, `"org":"acme",`, "", 1)
	sns := func(message, attributes string) string {
		return fmt.Sprintf(
			`{"Type":"Notification","MessageId":"1","TopicArn":"arn","Message":%q,"MessageAttributes":{%s}}`,
			message, attributes)
	}
	eventBridge := `{"version":"0","id":"1","detail-type":"d","source":"s","resources":[],"detail":` + plainEvent + `}`
	cases := map[string]struct {
		headers    hook.Headers
		body, want string
	}{
		"no org":               {nil, withoutOrg, "default a 1"},
		"a number":             {nil, `{"org":7.0,"type":"a","data":1}`, "7 a 1"},
		"Org":                  {nil, strings.Replace(cloudEvent, "org", "Org", 1), "acme a 1"},
		"org only in a header": {hook.Headers{"content-type": structured, "ce_org": "acme"}, withoutOrg, "acme a 1"},
		"an org in the data":   {binaryHeaders(), `{"org":"x"}`, `default a {"org":"x"}`},

		"repeated as headers":           {binaryHeaders("content-type", structured), cloudEvent, "acme a 1"},
		"repeated, by Spring":           {binaryHeaders("contentType", `"`+structured+`"`), cloudEvent, "acme a 1"},
		"repeated with no content type": {binaryHeaders(), cloudEvent, "acme a 1"},
		"a CloudEvent as data": {
			binaryHeaders("Content-Type", "application/json"),
			cloudEvent,
			"default a " + cloudEvent,
		},
		"structured as JSON": {hook.Headers{"Content-Type": "application/json"}, "\ufeff " + cloudEvent, "acme a 1"},
		"quoted":             {binaryHeaders("ce_specversion", `"1.0"`, "ce_org", `"a\"b"`), "1", `a"b a 1`},
		"datacontenttype":    {binaryHeaders("ce_datacontenttype", "text/plain"), "hi", `default a "hi"`},

		"a batch": {
			hook.Headers{"Content-Type": "application/cloudevents-batch+json"},
			"[" + cloudEvent + `, {"org":"b"},` + withoutOrg + "]",
			"acme a 1; [b] specversion: must be 1.0; default a 1",
		},
		"a batch as JSON": {nil, "[" + cloudEvent + "," + plainEvent + "]", "acme a 1; acme a 1"},
		"an empty batch":  {nil, "[]", ""},
		"a broken batch":  {nil, "[" + cloudEvent + ",", "[default] the JSON is malformed in the batch's item 1"},
		"two batches":     {nil, "[] []", "[default] the JSON is malformed at the end of the batch"},
		"a long batch": {
			nil, "[" + strings.Repeat("{},", 1000) + "{}]",
			"[default] the batch has more than 1000 events, which is the limit",
		},

		"SNS":                {nil, sns(plainEvent, ""), "acme a 1"},
		"SNS with a batch":   {nil, sns("["+cloudEvent+"]", ""), "acme a 1"},
		"SNS with an org":    {nil, sns(withoutOrg, `"ce-org":{"Type":"Binary","Value":"Nw=="}`), "7 a 1"},
		"EventBridge in SNS": {nil, sns(eventBridge, ""), "acme a 1"},
		"SNS with no event": {
			nil, sns(`{"total":1}`, ""),
			"[default] total: is not a known field (inside SNS's envelope, whose Message must be an event)",
		},
		"Kafka Connect":   {nil, `{"schema":{"type":"string"},"payload":` + strconv.Quote(plainEvent) + `}`, "acme a 1"},
		"MassTransit":     {nil, `{"messageType":["urn:message:A"],"message":` + plainEvent + `}`, "acme a 1"},
		"NestJS":          {nil, `{"pattern":"a","data":` + plainEvent + `}`, "acme a 1"},
		"Lambda":          {nil, `{"requestContext":{},"responsePayload":` + plainEvent + `}`, "acme a 1"},
		"schema registry": {nil, "\x00\x00\x00\x00\x07" + plainEvent, "acme a 1"},
	}
	for name, test := range cases {
		t.Run(name, func(t *testing.T) { expect.Equal(t, summary(test.headers, test.body), test.want) })
	}
}

func TestAnUnsupportedWrapperIsNamedInTheError(t *testing.T) {
	cases := map[string]string{
		`{"Type":"SubscriptionConfirmation","TopicArn":"arn","Message":"…"}`:  "SNS's notice about a subscription",
		`["software.amazon.payloadoffloading.PayloadS3Pointer",{"s3Key":""}]`: "pointer to S3",
		`{"before":null,"after":{},"source":{},"op":"c"}`:                     "Debezium",
		"\x00\x00\x00\x00\x07\x08acme":                                        "Avro",
		"\x1f\x8b\x08":                                                        "gzip",
	}
	for body, wrapper := range cases {
		t.Run(wrapper, func(t *testing.T) {
			expect.Contains(t, summary(nil, body), "the message is", wrapper)
		})
	}
}

func TestANotificationThatSNSDeliversTwiceIsOneEvent(t *testing.T) {
	idOf := func(queueID, notificationID string) string {
		body := fmt.Sprintf(`{"Type":"Notification","MessageId":%q,"TopicArn":"arn","Message":%q}`, notificationID,
			plainEvent)
		return *intake.Read(hook.SourceMessage{ID: queueID, Body: []byte(body)})[0].Event.ID
	}
	expect.Equal(t, idOf("a", "1"), idOf("b", "1"))
	expect.Equal(t, idOf("a", "1") != idOf("a", "2"), true)
}
