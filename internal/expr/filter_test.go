package expr_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func judge(t *testing.T, expression, data string) expr.Verdict {
	t.Helper()
	compiled, err := expr.CompileFilter(expression)
	expect.NoError(t, err)
	return compiled.Judge(t.Context(), expr.NewSubject(&hook.Event{Data: []byte(data)}), "")
}

func TestNumbersAreExactAndPrintAsInJSON(t *testing.T) {
	const data = `{"n":1234567,"price":1234567.5,"small":0.00001,"big":18446744073709551615,"edge":9223372036854775808}`
	for expression, want := range map[string]bool{
		`string(data.n) == "1234567"`: true, `string(data.price) == "1234567.5"`: true, `string(data.small) == "0.00001"`: true,
		`string(data.n) == "1.234567e+06"`: true, `data.n / 2.0 == 617283.5 && type(data.n) == double`: true,
		`string(data.big) == "18446744073709551615"`: true, `string(data.edge) == "9223372036854775808"`: true,
		`data.big == 18446744073709551615u`: true, `data.big == 18446744073709551614u`: false, `data.edge == 9223372036854775807`: false,
		`data.big == 18446744073709551614u || data.missing`: false, `uint(data.big) % 10u == 5u`: true,
		`data.big > 1e19 && data.big > 5`: true, `data.big / 2.0 > 9e18`: true, `2.0 * data.big > 3e19`: true, `data.big + data.edge > 2e19`: true, `-data.big < 0`: true,
	} {
		if got := judge(t, expression, data); got.Matches != want || got.Err != nil {
			t.Errorf("%s: %+v, want %v", expression, got, want)
		}
	}
	expect.Equal(t, judge(t, "data / 2.0 > 9e18", "18446744073709551615").Matches, true)
}

func TestAnyFailureButAMissingFieldIsAnErrorThatQuotesNoData(t *testing.T) {
	const data = `{"text":"private","list":[1],"none":null,"at":"2026-03-04T10:00:00Z"}`
	for _, expression := range []string{"data.missing > 1", "data['missing'].a", "data.list[1] > 1", "data.text.a", "data.none.a", "object.id == '1'"} {
		if got := judge(t, expression, data); got.Matches || got.Problem == "" || got.Err != nil {
			t.Errorf("%s: %+v", expression, got)
		}
	}
	for expression, cause := range map[string]string{
		"data.text > 1": "no such overload", "timestamp(data.at).getHours(data.text) > 1": "unknown time zone", "data.text": "not true or false",
		"int(data.text) > 1": "type conversion error", "timestamp(data.text) > timestamp(0)": "timestamp", "int(data.list[0]) / 0 > 1": "division by zero",
	} {
		got := judge(t, expression, data)
		expect.Error(t, got.Err, cause)
		expect.Lacks(t, got.Err.Error(), "private")
	}
}

func TestCostlyFiltersLeaveACheapOneItsSay(t *testing.T) {
	subject := expr.NewSubject(&hook.Event{Data: []byte(`{"region":"br","items":[` + strings.Repeat("1,", 1000) + `1]}`)})
	judge := func(expression string) expr.Verdict {
		compiled, err := expr.CompileFilter(expression)
		expect.NoError(t, err)
		return compiled.Judge(t.Context(), subject, "")
	}
	const costly = "data.items.exists(item, item == 2)"
	expect.Equal(t, judge(costly), expr.Verdict{})
	for range 20 {
		judge(costly)
	}
	expect.Equal(t, judge(costly).Matches, true)
	expect.Error(t, judge(costly).Err, "costs too much")
	expect.Equal(t, judge(`data.region == "eu"`), expr.Verdict{})
}

func TestCostGoesByTheBytesThatAFilterTouches(t *testing.T) {
	text := func(length int) string {
		return `{"s":"` + strings.Repeat("ab", length/2) + `","l":[` + strings.Repeat("0,", 99) + `0]}`
	}
	for _, expression := range []string{
		"data.l.exists(x, size(data.s) == -1)", "[data.s].exists(s, data.l.exists(x, size(s) == -1))", "[data.s].exists(s, data.l.exists(x, s + s == 'x'))",
		`data.s.matches("(a|b|ab)*a[ab]{200}c1")`, `data.s.matches("[ab]{200}" + "c")`, "data.l.exists(x, [data.s] != [data.s])",
	} {
		if short, long := judge(t, expression, text(20)), judge(t, expression, text(800_000)); short.Matches || short.Err != nil || !long.TooCostly {
			t.Errorf("%s: on short text %+v, and on long %+v", expression, short, long)
		}
	}
	expect.Equal(t, judge(t, "size(data.s) < 5", text(1_000_000)), expr.Verdict{})
}

func TestAPatternIsWeighedBeforeItIsRead(t *testing.T) {
	withPattern := func(pattern string) string { return `{"p":` + strconv.Quote(pattern) + `}` }
	for _, slow := range []string{
		"(?i)" + strings.Repeat(`[B-\x{1e942}]`, 3), "(?si:" + strings.Repeat("[B-\U0001e942]", 100) + ")", "[" + strings.Repeat(`\pL`, 500) + "]", strings.Repeat("a{1000}", 100_000),
	} {
		expect.Equal(t, judge(t, `"".matches(data.p)`, withPattern(slow)).TooCostly, true)
		if _, err := expr.CompileFilter("type.matches(r'" + slow + "')"); len(slow) < 2000 {
			expect.Contains(t, err.Error(), "column 14", "too long to read")
		}
	}
	twice := `"".matches(data.p) || "".matches(data.p + "b")`
	expect.Equal(t, judge(t, twice, withPattern("["+strings.Repeat(`\pL`, 60)+"]")).TooCostly, true)
	for _, large := range []string{"a{501}", strings.Repeat("a{1000}", 200)} {
		expect.Contains(t, judge(t, `"".matches(data.p)`, withPattern(large)).Problem, "limit of 500 steps")
	}
	expect.Equal(t, judge(t, `"Я中é".matches(data.p)`, withPattern(`(?i)^[а-я][\x{4e00}-\x{9fff}]\pL$`)), expr.Verdict{Matches: true})
}

func TestAFiltersWrittenPatternsAreWeighedTogether(t *testing.T) {
	match := "type.matches(r'[" + strings.Repeat(`\pL`, 60) + "]')"
	_, err := expr.CompileFilter(match + " || " + match)
	expect.Contains(t, err.Error(), "with any before it")

	compiled, err := expr.CompileFilter(match)
	expect.NoError(t, err)
	subject := expr.NewSubject(&hook.Event{Data: []byte("{}")})
	var tooCostly []bool
	for range 30 {
		tooCostly = append(tooCostly, compiled.Judge(t.Context(), subject, "").TooCostly)
	}
	expect.Equal(t, slices.Compact(tooCostly), []bool{false, true})

	compiled, err = expr.CompileFilter(`type.matches(r'(?i)^[a-z\x{4e00}-\x{9fff}]+$')`)
	expect.NoError(t, err)
	subject = expr.NewSubject(&hook.Event{Data: []byte("{}")})
	for range hook.MaxWebhooksPerOrg {
		expect.Equal(t, compiled.Judge(t.Context(), subject, ""), expr.Verdict{})
	}
}

func TestALoopStopsWithItsCaller(t *testing.T) {
	compiled, err := expr.CompileFilter("data.exists(x, x == 1)")
	expect.NoError(t, err)
	left, leave := context.WithCancel(t.Context())
	leave()
	subject := expr.NewSubject(&hook.Event{Data: []byte("[" + strings.Repeat("0,", 99) + "0]")})
	expect.Equal(t, []bool{compiled.Judge(t.Context(), subject, "").TooCostly, compiled.Judge(left, subject, "").TooCostly}, []bool{false, true})
}
