package rest

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// versioned is an answer that is sent with an ETag.
type versioned interface{ Version() string }

// located is an answer that, where it has just been made, is sent with a Location.
type located interface{ Location() string }

func isCreation(status int) bool {
	return status == http.StatusCreated || status == http.StatusAccepted
}

// AnswerWith has a request that succeeds answered with its route's other status.
func AnswerWith(ctx context.Context, status int) { exchangeOf(ctx).status = status }

func describeAnswer[Answer any](header http.Header, basePath string, answer *Answer, status int) {
	if answer, ok := any(answer).(versioned); ok {
		header.Set("ETag", `"`+answer.Version()+`"`)
	}
	if answer, ok := any(answer).(located); ok && isCreation(status) {
		location := answer.Location()
		if strings.HasPrefix(location, "/") {
			location = basePath + location
		}
		header.Set("Location", location)
	}
}

// versionsIn reads If-Match. It takes a weak tag too, which is what a proxy that compresses makes of ours.
func versionsIn(values []string) (versions []string) {
	for _, tag := range SplitList(values) {
		if tag == "*" {
			return nil
		}
		versions = append(versions, strings.Trim(strings.TrimPrefix(tag, "W/"), `"`))
	}
	return versions
}

func documentHeaders[Answer any](operation *huma.Operation, route Route) {
	text := &huma.Schema{Type: huma.TypeString}
	if route.Conditional {
		operation.Parameters = append(operation.Parameters, &huma.Param{
			Name: "If-Match", In: "header", Description: "The ETag that was read. If it has changed since, the answer is 412.", Schema: text,
		})
	}
	status := cmp.Or(route.Status, http.StatusOK)
	response := operation.Responses[strconv.Itoa(status)]
	if response == nil {
		return
	}
	if route.OtherStatus != 0 {
		operation.Responses[strconv.Itoa(route.OtherStatus)] = &huma.Response{Description: http.StatusText(route.OtherStatus), Content: response.Content}
	}
	response.Headers = map[string]*huma.Param{}
	if _, ok := any(new(Answer)).(versioned); ok {
		response.Headers["ETag"] = &huma.Param{Description: "For If-Match. It follows the settings, and not the counts.", Schema: text}
	}
	if _, ok := any(new(Answer)).(located); ok && isCreation(status) {
		response.Headers["Location"] = &huma.Param{Description: "Where it is.", Schema: text}
	}
}
