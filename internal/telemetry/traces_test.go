package telemetry_test

import (
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/telemetry"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// export traces one attempt under some OTEL_ variables, and returns the request that the collector got, if any,
// and the log.
func export(t *testing.T, variables string, attempt hook.Attempt) (*testbed.Request, string) {
	collector := testbed.NewUnstartedReceiver(t)
	logs := new(testbed.Output)
	collector.Config.Protocols = new(http.Protocols)
	collector.Config.Protocols.SetHTTP1(true)
	collector.Config.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	collector.SetStatus(200)
	collector.Start()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.SplitSeq("EXPORTER_OTLP_ENDPOINT="+collector.URL+";"+variables, ";") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
	traces, err := telemetry.NewTraces(t.Context(), slog.New(slog.NewTextHandler(logs, nil)))
	expect.NoError(t, err)
	startUp := logs.String()
	traces.Attempted(&attempt, new(hook.Event), "whk_a", new(hook.Delivery))
	expect.NoError(t, traces.Close())
	if collector.Unread() == 0 {
		return nil, startUp
	}
	return collector.Next(), startUp
}

func TestNoOTELVariableStopsStartUp(t *testing.T) {
	const protobuf = "application/x-protobuf"
	cases := []struct{ variables, sentAs, warning string }{
		{"TRACES_EXPORTER=OTLP", protobuf, ""},
		{"TRACES_EXPORTER=otlp, ", protobuf, ""},
		{"TRACES_EXPORTER=None,", "", ""},
		{"TRACES_EXPORTER=Console,otlp", protobuf, "Console"},
		{"TRACES_EXPORTER=zipkin", protobuf, "zipkin"},
		{"SDK_DISABLED=TRUE ", "", ""},
		{"EXPORTER_OTLP_PROTOCOL=HTTP/Protobuf", protobuf, ""},
		{"EXPORTER_OTLP_PROTOCOL=HTTP/JSON", "application/json", ""},
		{"EXPORTER_OTLP_PROTOCOL=http/json;EXPORTER_OTLP_TRACES_PROTOCOL=gRPC", "application/grpc", ""},
		{
			"EXPORTER_OTLP_PROTOCOL=http/json;EXPORTER_OTLP_TRACES_PROTOCOL=udp",
			"application/json",
			"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
		},
		{"EXPORTER_OTLP_HEADERS=a=b,;EXPORTER_OTLP_COMPRESSION=GZIP;TRACES_SAMPLER=Always_On", protobuf, ""},
	}
	for _, c := range cases {
		t.Run(c.variables, func(t *testing.T) {
			request, logs := export(t, c.variables, hook.Attempt{})
			var sentAs string
			if request != nil {
				sentAs = request.Header.Get("Content-Type")
			}
			expect.Equal(t, sentAs, c.sentAs)
			expect.Contains(t, logs, c.warning)
			expect.Equal(t, logs == "", c.warning == "")
		})
	}
}

func TestResourceAttributesOutliveATrailingComma(t *testing.T) {
	request, logs := export(t, "RESOURCE_ATTRIBUTES=team=payments,", hook.Attempt{})
	expect.Contains(t, string(request.Body), "payments", "arauto")
	expect.Contains(t, logs, "OTEL_RESOURCE_ATTRIBUTES")
}

func TestASpanLeavesOutWhereARedirectLeads(t *testing.T) {
	request, _ := export(t, "SERVICE_NAME=hooks", hook.Attempt{
		StatusCode: 301,
		Error:      hook.PointsTo + "https://a.example/hush; fix it",
	})
	expect.Contains(t, string(request.Body), "HTTP 301", "fix it")
	expect.Lacks(t, string(request.Body), "hush")
}
