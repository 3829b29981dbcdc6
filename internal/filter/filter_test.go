package filter_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/filter"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestCostlyFiltersLeaveACheapOneItsSay(t *testing.T) {
	subject := filter.NewSubject(&hook.Event{Data: []byte(`{"region":"br","items":[` + strings.Repeat("1,", 1000) + `1]}`)})
	judge := func(expression string) filter.Verdict {
		compiled, err := filter.Compile(expression)
		expect.NoError(t, err)
		return compiled.Judge(subject)
	}
	const costly = "data.items.exists(item, item == 2)"
	expect.Equal(t, judge(costly), filter.Verdict{})
	for range 20 {
		judge(costly)
	}
	expect.Equal(t, judge(costly).Matches, true)
	expect.Equal(t, judge(`data.region == "eu"`), filter.Verdict{})
}
