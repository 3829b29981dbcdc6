package rabbitmq

import (
	"crypto/rand"
	"fmt"
	"math"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/arauto-webhooks/arauto/internal/format/intake"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// maxExactFloat32 is the largest integer in a float32 that cannot be the result of rounding another integer.
const maxExactFloat32 = 1<<24 - 1

// messageOf converts a delivery. A delivery without a message id gets a random one.
func (q *queue) messageOf(delivery *amqp.Delivery) hook.SourceMessage {
	message := hook.SourceMessage{Header: hook.Headers{}, Body: delivery.Body}
	if delivery.MessageId == "" {
		message.ID = "none, " + rand.Text()
		message.HasRandomID = true
	} else {
		message.ID = fmt.Sprintf("%s %q %q", q.settings.Name, q.settings.Queue, delivery.MessageId)
	}

	for name, value := range delivery.Headers {
		// A quorum queue counts deliveries in these headers. Keeping them would make a redelivery look like a different
		// message.
		if name == "x-delivery-count" || name == "x-acquired-count" {
			continue
		}
		text, hasText := headerText(value)
		// Keep an unreadable org header with an empty value, so that the message is rejected instead of going to the
		// default org.
		if hasText || intake.IsOrgHeader(name) {
			message.Header[name] = text
		}
	}

	if delivery.ContentType != "" {
		message.Header.Replace("Content-Type", delivery.ContentType)
	}
	return message
}

// headerText converts a header's value to text. It accepts many types, because clients choose an integer's width by its
// value, and some send text as bytes, or every number as a float.
func headerText(value any) (text string, hasText bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case []byte:
		return string(value), true
	case time.Time:
		return value.Format(time.RFC3339), true
	case int8, uint8, int16, uint16, int32, uint32, int64, uint64:
		return fmt.Sprint(value), true
	case float32:
		return wholeNumberText(float64(value), maxExactFloat32)
	case float64:
		return wholeNumberText(value, hook.MaxSafeInteger)
	default:
		return "", false
	}
}

// wholeNumberText accepts a float only if it is a whole number that cannot have been rounded.
func wholeNumberText(number, largestExact float64) (text string, hasText bool) {
	if number != math.Trunc(number) || math.Abs(number) > largestExact {
		return "", false
	}
	return strconv.FormatInt(int64(number), 10), true
}
