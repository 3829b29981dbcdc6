package expr_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

var order = &hook.Event{ID: "e1", Type: "order.paid", Data: []byte(
	`{"order":1042,"status":"paid","total":159.9,"customer":{"country":"BR"},"lines":[` +
		strings.Repeat(`{"sku":"A-1","price_cents":5990},`, 19) + `{"sku":"B-2","price_cents":100}]}`,
)}

func BenchmarkFilter(b *testing.B) {
	for _, c := range []struct{ name, source string }{
		{"fields", `type == "order.paid" && data.total > 100 && data.customer.country == "BR"`},
		{"loop", `data.lines.exists(line, line.price_cents * 2.0 < 500.0 && line.sku.startsWith("B"))`},
		{"pattern", `data.status.matches("^(paid|refunded)$")`},
	} {
		b.Run(c.name, func(b *testing.B) {
			filter, err := expr.CompileFilter(c.source)
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				result, err := filter.Judge(expr.NewSubject(order), "", nil)
				if err != nil || !result.Matches {
					b.Fatalf("gave %+v, %v; want a match", result, err)
				}
			}
		})
	}
}

func BenchmarkTransform(b *testing.B) {
	given := hook.Transform{Body: `{"id": id, "text": "Order " + string(data.order) + " is " + data.status, ` +
		`"cents": data.lines.map(line, line.price_cents), "data": data}`}
	for b.Loop() {
		if _, err := expr.Transform(given, order, expr.Light); err != nil {
			b.Fatal(err)
		}
	}
}
