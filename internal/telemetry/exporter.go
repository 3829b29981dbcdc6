package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// wantsTraces reports whether the standard OTEL_ variables ask for traces.
func wantsTraces(log *slog.Logger) bool {
	if readChoice(log, "OTEL_SDK_DISABLED", "true", "false") == "true" {
		return false
	}
	if exporter := readChoice(log, "OTEL_TRACES_EXPORTER", "otlp", "none"); exporter != "" {
		return exporter == "otlp"
	}
	return os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != ""
}

// newExporter returns an exporter for the protocol that the OTEL_ variables name.
func newExporter(ctx context.Context, log *slog.Logger) (sdktrace.SpanExporter, error) {
	protocols := []string{"http/protobuf", "http/json", "grpc"}
	forTraces := readChoice(log, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", protocols...)
	forAll := readChoice(log, "OTEL_EXPORTER_OTLP_PROTOCOL", protocols...)

	switch cmp.Or(forTraces, forAll) {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "http/json":
		return otlptracehttp.New(ctx, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))
	default:
		return otlptracehttp.New(ctx, otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf))
	}
}

// readChoice returns the first known value in a variable's list, or "". As the OpenTelemetry
// specification asks, it ignores letter case, and an unknown value only causes a warning.
func readChoice(log *slog.Logger, variable string, known ...string) string {
	chosen := ""
	for given := range strings.SplitSeq(os.Getenv(variable), ",") {
		value := strings.ToLower(strings.TrimSpace(given))
		if slices.Contains(known, value) {
			chosen = cmp.Or(chosen, value)
		} else if value != "" {
			log.Warn("ignoring an unknown value", "variable", variable, "value", given, "known", known)
		}
	}
	return chosen
}
