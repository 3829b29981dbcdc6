package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// orderlyMoto keeps the promise of a FIFO queue, that a group's later messages wait while earlier ones are out.
// moto breaks it in a long poll, in calls that overlap, and when several messages time out, so it gets none of those.
type orderlyMoto struct {
	moto   http.Handler
	client *sqs.Client

	mu  sync.Mutex
	out []lent
}

// lent is the answer to one ReceiveMessage.
type lent struct {
	QueueURL string `json:"QueueUrl"`
	Messages []struct{ ReceiptHandle string }
	at       time.Time
}

var longPoll = regexp.MustCompile(`"WaitTimeSeconds":\d+`)

func (o *orderlyMoto) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	if longPoll.Match(body) {
		body = longPoll.ReplaceAll(body, []byte(`"WaitTimeSeconds":0`))
		time.Sleep(50 * time.Millisecond)
	}
	request = request.WithContext(context.WithoutCancel(request.Context()))
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))

	o.mu.Lock()
	defer o.mu.Unlock()
	for ; len(o.out) > 0 && time.Since(o.out[0].at) > 3*time.Second; o.out = o.out[1:] {
		for _, message := range o.out[0].Messages { // which fails for those that were deleted
			_, _ = o.client.ChangeMessageVisibility(request.Context(), &sqs.ChangeMessageVisibilityInput{QueueUrl: &o.out[0].QueueURL, ReceiptHandle: &message.ReceiptHandle})
		}
	}
	answer, given := httptest.NewRecorder(), lent{at: time.Now()}
	o.moto.ServeHTTP(answer, request)
	if json.Unmarshal(body, &given) == nil && json.Unmarshal(answer.Body.Bytes(), &given) == nil && len(given.Messages) > 0 {
		o.out = append(o.out, given)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}
