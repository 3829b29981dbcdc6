package expr_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestATransformationPassesAComputedIndexToAFunction(t *testing.T) {
	given := hook.Transform{Body: `[data.prices[data.plan] * 2, data.prices[?data.plan] == optional.of(5)]`}
	expect.NoError(t, expr.CheckTransform(given))
	body, err := expr.Transform(given, &hook.Event{Data: []byte(`{"plan":"pro","prices":{"pro":5}}`)}, expr.Full)
	expect.NoError(t, err)
	expect.Equal(t, string(body), "[10,true]")
}
