package expr_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// fullList returns data of the largest legal size, whose list "items" repeats one item.
func fullList(item string) string {
	const opening, closing = `{"currency":"BRL","pattern":"^z","items":[`, "]}"
	count := (hook.MaxDataBytes - len(opening) - len(closing) + 1) / (len(item) + 1)
	return opening + strings.Repeat(item+",", count-1) + item + closing
}

func TestOnePassOverTheLargestEventFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 1 MiB many times")
	}
	var keys strings.Builder
	for i := 0; keys.Len() < hook.MaxDataBytes-20; i++ {
		fmt.Fprintf(&keys, `"%x":0,`, i)
	}
	manyTerms := "x == 1" + strings.Repeat(" || x == 1", 30)
	for data, expressions := range map[string][]string{
		fullList("0"): {
			"data.items.exists(x, x == 1)",
			"data.items.exists_one(x, x < 0)",
			"1 in data.items",
			"data != data",
			"data.items.filter(x, x == 0).map(x, x + 1.0).exists(x, x == 2.0)",
			"data.items.exists(x, " + manyTerms + ")",
		},
		fullList(`{"n":0,"sku":"abc","tags":["a","b"]}`): {
			"data.items.exists(i, i.n == -1)",
			"data.items.exists(i, i.sku == data.currency)",
			"data.items.exists(i, i.tags.exists(tag, tag == 'c'))",
			"data.items.exists(i, 'c' in i.tags)",
			"data.items.exists(i, i.sku.matches('^[x-z]{3,40}$') || i.sku.matches(data.pattern))",
			"data.items.exists(i, ['u', 'v', 'w', 'x', 'y', 'z'].exists(start, i.sku.startsWith(start)))",
			"data.items.map(i, {'id': i.sku + '!'}).exists(i, i.id == '')",
			"data.items.exists(i, '" + strings.Repeat("long", 450) + "' + i.sku + '" + strings.Repeat("!", 100) + "' == '')",
		},
		"{" + keys.String() + `"":0}`: {"data.exists(key, data[key] == 1)"},
		`"` + strings.Repeat("ab", hook.MaxDataBytes/2-1) + `"`: {
			"data.contains('c')",
			"size(data) < 5",
			"data.matches('(?i)urgent|[0-9]{16}')",
			"data + '!' == data",
		},
	} {
		for _, expression := range expressions {
			got := judge(t, expression, data)
			if got != (expr.FilterResult{}) {
				t.Errorf("%.80s: %+v, want an ordinary mismatch", expression, got)
			}
		}
	}
}

func TestAFilterThatReadsTheEventManyTimesOverFails(t *testing.T) {
	data := func(size int) string {
		return `{"s":"` + strings.Repeat("ab", 20*size) + `","l":[` + strings.Repeat("0,", size) + `0]}`
	}
	for _, expression := range []string{
		"data.l.exists(a, data.l.exists(b, a + b < 0.0))",
		"data.l.exists(x, x + 1.0 in data.l)",
		"data.l.exists(x, data != data)",
		"data.l.exists(x, size(data.s) == -1)",
		"data.l.exists(x, data.s.contains('c'))",
		"data.l.exists(x, data.s.matches('c'))",
		"[data.s].exists(s, data.l.exists(x, s + s == 'x'))",
		"data.l.exists(x, [data.s] != [data.s])",
		"data.l.exists(x, {data.s: 1}.size() == 0)",
		"[data.l.map(x, x)].exists(l, data.l.exists(x, l == [x, x]))",
	} {
		t.Run(expression, func(t *testing.T) {
			expect.Equal(t, judge(t, expression, data(50)), expr.FilterResult{})
			got := judge(t, expression, data(3000))
			if got.Matches || !got.TooCostly || !strings.Contains(got.Cause, "many times over") {
				t.Errorf("%s: %+v, want the limit on steps", expression, got)
			}
		})
	}
}

func TestWhatAFilterBuildsIsBounded(t *testing.T) {
	doubled := func(start string) string { return start + strings.Repeat(".map(a, a + a)", 24) + ".size() == 0" }
	for _, expression := range []string{doubled("[data.currency]"), "data.items.map(x, [x, x, x, x, x, x]).size() == 0"} {
		expect.Contains(t, judge(t, expression, fullList("0")).Cause, "builds more than 64 MiB")
	}
	expect.Equal(t, judge(t, doubled("[[1]]"), "{}").TooCostly, true)
}

func TestAResultDependsOnlyOnTheFilterAndTheEvent(t *testing.T) {
	if testing.Short() {
		t.Skip("runs filters to their limit 30 times")
	}
	data := `{"map":{"a":{},"b":{"n":"text"},"c":{},"d":{"n":"text"}},"items":[` + strings.Repeat(`{"n":1},`, 1500) + `{"n":1}]}`
	shared := expr.NewSubject(&hook.Event{Type: "order.paid", Data: []byte(data)})
	for _, expression := range []string{
		"data.items.exists(a, data.items.exists(b, a.n != b.n))",
		"data.items.exists(i, i.n == -1)",
		// In another order, these would meet the text before the missing field.
		"data.map.exists(key, data.map[key].n > 1)",
		"{'a': {}, 'b': data.map.b, 'c': data.map.d}.exists(key, data.map[key].n > 1)",
	} {
		alone := judge(t, expression, data)
		compiled, err := expr.CompileFilter(expression)
		expect.NoError(t, err)
		for range 30 {
			result, err := compiled.Judge(shared, "", nil)
			expect.NoError(t, err)
			expect.Equal(t, result, alone)
		}
	}
}

func TestAFilterStopsAtItsCheckpointAndGivesNoResult(t *testing.T) {
	errLeft := errors.New("the caller has left")
	data := `{"s":"` + strings.Repeat("ab", 100_000) + `","l":[` + strings.Repeat("0,", 50_000) + `0]}`
	for _, expression := range []string{"data.l.exists(x, x == 1) || true", "data.s.matches('[ab]{20}c') || true"} {
		compiled, err := expr.CompileFilter(expression)
		expect.NoError(t, err)
		subject := expr.NewSubject(&hook.Event{Data: []byte(data)})
		calls := 0
		result, err := compiled.Judge(subject, "", func() error {
			calls++
			if calls == 10 {
				return errLeft
			}
			return nil
		})
		expect.Equal(t, result, expr.FilterResult{})
		expect.Equal(t, errors.Is(err, errLeft), true)
		expect.Equal(t, calls, 10)

		result, err = compiled.Judge(subject, "", nil)
		expect.NoError(t, err)
		expect.Equal(t, result, expr.FilterResult{Matches: true})
	}
}

// The nodes that count steps stand between CEL's own, and must not change what those do.
func TestCountingStepsChangesNoResult(t *testing.T) {
	const data = `{"k":"a","i":1,"m":{"a":{"b":"x"},"x":2},"l":[1,2,3],"s":"x","twice":1,"twice":2}`
	for _, expression := range []string{
		"data.m[data.k].b == data.s",
		"data.m[data.m[data.k].b] == data.l[data.i]",
		"data.m[data.s + ''] == data.l[1]",
		"data.l[int(data.i) + 1] > data.i",
		"(data.i > 0 ? data.m : data.l).x == data.l[1]",
		"has(data.m.a.b) == has(data.s)",
		"(has(data.no) ? data.no : data.s) + data.k == 'xa'",
		"data.k in data.m && data.i in data.l && !(data.s in data.l)",
		"data.l.map(x, x * 2.0) == [2.0, 4.0, 6.0]",
		"(data.l + data.l).filter(x, x > data.i)[2] == data.l[1]",
		"data.l.map(x, x > 1, {'n': x})[0].n == data.twice",
		"data.m.a == {'b': data.s} && [1, 2, 3] == data.l",
		"type(data.l) == list && type(data.m) == map && size(data.m) == 2",
		"matches(data.s, '^x') && type.matches(data.k)",
		"data.l.exists_one(x, x == data.i) && data.m.all(key, key in ['a', 'x'])",
		"data.no > 1 || data.i == 1",
	} {
		got := judge(t, expression, data)
		if got != (expr.FilterResult{Matches: true}) {
			t.Errorf("%s: %+v, want a match", expression, got)
		}
	}
}
