package expr_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func judge(t *testing.T, expression, data string) expr.FilterResult {
	t.Helper()
	compiled, err := expr.CompileFilter(expression)
	expect.NoError(t, err)
	result, err := compiled.Judge(expr.NewSubject(&hook.Event{Type: "order.paid", Data: []byte(data)}), "", nil)
	expect.NoError(t, err)
	return result
}

func TestNumbersAreExactAndPrintAsInJSON(t *testing.T) {
	const data = `{"n":1234567,"price":1234567.5,"small":0.00001,"big":18446744073709551615,"edge":9223372036854775808}`
	for expression, want := range map[string]bool{
		`string(data.n) == "1234567"`:                       true,
		`string(data.price) == "1234567.5"`:                 true,
		`string(data.small) == "0.00001"`:                   true,
		`string(data.n) == "1.234567e+06"`:                  false,
		`data.n / 2.0 == 617283.5 && type(data.n) == int`:   true,
		`string(data.big) == "18446744073709551615"`:        true,
		`string(data.edge) == "9223372036854775808"`:        true,
		`data.big == 18446744073709551615u`:                 true,
		`data.big == 18446744073709551614u`:                 false,
		`data.edge == 9223372036854775807`:                  false,
		`data.big == 18446744073709551614u || data.missing`: false,
		`uint(data.big) % 10u == 5u`:                        true,
		`data.big > 1e19 && data.big > 5`:                   true,
		`data.big / 2.0 > 9e18`:                             true,
		`2.0 * data.big > 3e19`:                             true,
		`data.big + data.edge > 2e19`:                       true,
		`-data.big < 0`:                                     true,
	} {
		if got := judge(t, expression, data); got.Matches != want || got.Cause != "" {
			t.Errorf("%s: %+v, want %v", expression, got, want)
		}
	}
	expect.Equal(t, judge(t, "data / 2.0 > 9e18", "18446744073709551615").Matches, true)
}

func TestAMissingFieldIsAMismatchThatIsNamedAsTheFilterNamesIt(t *testing.T) {
	const data = `{"text":"private","list":[{"n":1}],"none":null,"customer":{}}`
	for expression, field := range map[string]string{
		"data.missing > 1":                          "data.missing",
		"data.customer.address.country == 'BR'":     "data.customer.address",
		"data['not here'].a":                        `data["not here"]`,
		"data.list[1].n > 1":                        "data.list[1]",
		"data.text.a":                               "data.text.a",
		"data.none.a":                               "data.none.a",
		"object.id == '1'":                          "object.id",
		"data.list.exists(item, item.sku == 'a')":   "item.sku",
		"data.list.exists(i, i.sku.matches('^a'))":  "i.sku",
		"data.customer[data.text] == 1":             "data.customer[data.text]",
		"has(data.absent.a)":                        "data.absent",
		"size(data.absent) + size(data.text) > 1":   "data.absent",
		"(data.none == null ? data.a : data.b) > 1": "data.a",
	} {
		got := judge(t, expression, data)
		if got.Matches || got.Cause != "" || got.MissingField != field {
			t.Errorf("%s: %+v, want the field %s", expression, got, field)
		}
	}
}

func TestAnyOtherFailureHasACauseThatQuotesNoData(t *testing.T) {
	const data = `{"text":"private overflow","list":[1],"at":"2026-03-04T10:00:00Z","ms":1772618400000,"p":"private("}`
	for expression, cause := range map[string]string{
		"data.text > 1": "at line 1, column 11: no such overload",
		"timestamp(data.at).getHours(data.text) > 1": "unknown time zone",
		"data.text":                           "not true or false",
		"int(data.text) > 1":                  "type conversion error",
		"timestamp(data.text) > timestamp(0)": "timestamp",
		"timestamp(data.ms) > timestamp(0)":   "not milliseconds",
		"int(data.list[0]) / 0 > 1":           "division by zero",
		"type.matches(data.p)":                "error parsing regexp",
	} {
		t.Run(expression, func(t *testing.T) {
			got := judge(t, expression, data)
			expect.Equal(t, got.Matches, false)
			expect.Contains(t, got.Cause, cause)
			expect.Lacks(t, got.Cause, "private")
		})
	}
}

func TestATimestampIsMadeFromEpochSeconds(t *testing.T) {
	for data, moment := range map[string]string{
		"1772618400":     "2026-03-04T10:00:00Z",
		"1772618400.123": "2026-03-04T10:00:00.123Z",
		"-1.5":           "1969-12-31T23:59:58.5Z",
	} {
		t.Run(data, func(t *testing.T) {
			expect.Equal(t, judge(t, "timestamp(data) == timestamp('"+moment+"')", data), expr.FilterResult{Matches: true})
		})
	}
}

func TestAPatternIsWeighedBeforeItIsRead(t *testing.T) {
	withPattern := func(pattern string) string { return `{"p":` + strconv.Quote(pattern) + `}` }
	for _, slow := range []string{
		"(?i)" + strings.Repeat(`[B-\x{1e942}]`, 3),
		"(?si:" + strings.Repeat("[B-\U0001e942]", 100) + ")",
		"[" + strings.Repeat(`\pL`, 500) + "]",
		strings.Repeat("a{1000}", 100_000),
	} {
		expect.Contains(t, judge(t, `"".matches(data.p)`, withPattern(slow)).Cause, "the filter")
		if _, err := expr.CompileFilter("type.matches(r'" + slow + "')"); len(slow) < 2000 {
			expect.Contains(t, err.Error(), "column 14", "regular expression is too complex")
		}
	}
	several := `["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"].exists(end, "".matches(data.p + end))`
	expect.Equal(t, judge(t, several, withPattern("["+strings.Repeat(`\pL`, 60)+"]")).TooCostly, true)
	for _, large := range []string{"a{501}", strings.Repeat("a{1000}", 200)} {
		expect.Contains(t, judge(t, `"".matches(data.p)`, withPattern(large)).Problem, "limit of 500 steps")
	}
	expect.Equal(t, judge(t, `"Я中é".matches(data.p)`, withPattern(`(?i)^[а-я][\x{4e00}-\x{9fff}]\pL$`)), expr.FilterResult{Matches: true})
}

func TestAFiltersWrittenPatternsAreWeighedTogether(t *testing.T) {
	match := "type.matches(r'[" + strings.Repeat(`\pL`, 60) + "]')"
	_, err := expr.CompileFilter(match + " || " + match)
	expect.Contains(t, err.Error(), "too complex together")
}
