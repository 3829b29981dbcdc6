package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestARatioIsTheMedianOfEachRunsOwn(t *testing.T) {
	run := func(value, baseline float64) []measurement {
		return []measurement{{Against: "relay", Value: value, Baseline: baseline}}
	}
	summary := summarize("main", "sqlite", [][]measurement{run(1, 4), run(9, 10), run(10, 20)})[0]
	expect.Equal(t, []float64{summary.Value, summary.Baseline, summary.Ratio}, []float64{9, 10, 0.5})
	expect.Equal(t, quantile([]float64{30, 10, 20}, 0.75), 25)
}

func TestARunFailsOnADeliveryOutOfOrder(t *testing.T) {
	receivers := newSink(setup{orgs: 1})
	defer receivers.receivers.Close()
	deliver := func(sequence string) {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/0", http.NoBody)
		request.Header.Set("X-KB-Sequence", sequence)
		receivers.ServeHTTP(httptest.NewRecorder(), request)
	}
	deliver("2")
	expect.NoError(t, receivers.await(t.Context(), 1))
	deliver("1")
	expect.Error(t, receivers.await(t.Context(), 2), "out of order")
}

func TestEveryLoadHasAValidBody(t *testing.T) {
	loads := map[string]load{
		"plain":           {orgs: 2},
		"keyed":           {orgs: 2, keyed: true},
		"in batches":      {orgs: 2, batch: 3},
		"in Svix's style": {orgs: 2, keyed: true, asMessages: true},
	}
	for name, l := range loads {
		t.Run(name, func(t *testing.T) {
			_, body := l.request(0, max(1, l.batch))
			if !json.Valid(body) {
				t.Errorf("the body is not JSON: %s", body)
			}
		})
	}
	expect.Equal(t, len(new(load).appendData(nil, 0)), dataBytes)
}
