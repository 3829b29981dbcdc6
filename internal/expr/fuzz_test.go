package expr_test

import (
	"encoding/json"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func FuzzTransformations(f *testing.F) {
	const data = `{"n":1.50,"s":"é\"","l":[1,{"a":[null,"]"]}]}`
	for _, source := range []string{`{"a": data.l.map(x, [x]), "b": data.n * 2}`, `[data.?x.orValue(id), data.s.split("").sort()]`, expr.Starters()[0].Body} {
		f.Add(source, data)
	}
	f.Fuzz(func(t *testing.T, source, data string) {
		event := &hook.Event{Type: "a", Data: []byte(data)}
		if !json.Valid(event.Data) || event.Normalize() != nil {
			t.Skip()
		}
		if given := (hook.Transform{Body: source}); expr.CheckTransform(given) == nil {
			body, err := expr.Transform(given, event, expr.Full)
			expect.Equal(t, err != nil || json.Valid(body), true)
		}
		if body, err := expr.Transform(hook.Transform{Body: "data"}, event, expr.Full); event.Data[0] == '{' || event.Data[0] == '[' {
			expect.NoError(t, err)
			expect.Equal(t, string(body), string(event.Data))
		}
	})
}
