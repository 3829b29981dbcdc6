package expr_test

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
)

func transform(source, data string) (string, error) {
	event := &hook.Event{
		ID:        "e1",
		Type:      "order.paid",
		Object:    hook.Object{Type: "order", ID: "7"},
		CreatedAt: time.Unix(1_800_000_000, 0),
		Data:      []byte(data),
	}
	given := hook.Transform{Body: source, ContentType: "text/plain"}
	if err := expr.CheckTransform(given); err != nil {
		return "", err
	}
	body, err := expr.Transform(given, event, expr.Full)
	return string(body), err
}

func TestWhatTransformationsGive(t *testing.T) {
	const data = `{"z":59.90,"n":41,"big":9007199254740993,"top":18446744073709551615,"s":"São <\"J\">\n","l":[3,1,{"a":[1.0,"]"]}],"e":{},"o":{"b":1,"a":2}}`
	for source, want := range map[string]string{
		`data`:                           data,
		`[id, type, object, created_at]`: `["e1","order.paid",{"id":"7","type":"order"},"2027-01-15T08:00:00Z"]`,
		`[data.big, data.big + 1, data.top, data.top - 1, data.n + 1, data.n / 2]`:                                                              `[9007199254740993,9007199254740994,18446744073709551615,18446744073709551614,42,20]`,
		`[data.z * 2, data.n * 1.5, data.n / 2.0, data.n > 40.5, data.n == 41.0]`:                                                               `[119.8,61.5,20.5,true,true]`,
		`string(data.big) + " " + string(data.z * 100000) + " " + string(data.n)`:                                                               `9007199254740993 5990000 41`,
		`{"b": data.l[2], "a": data.s, 1: null}`:                                                                                                `{"1":null,"a":"São <\"J\">\n","b":{"a":[1.0,"]"]}}`,
		`data.o.map(k, k) + {"y": 1, "x": 2, "w": 3}.map(k, k) + data.e.map(k, k)`:                                                              `["b","a","w","x","y"]`,
		`[data.?none.orValue("-"), has(data.o.a), "a" in data.o, size(data.l), data.o == {"a": 2, "b": 1}]`:                                     `["-",true,true,3,true]`,
		`[data.l.reverse(), data.l.map(x, x).reverse(), (data.l + data.l).slice(2, 4), [data.l].flatten().reverse(), data.l.filter(x, x == 1)]`: `[[{"a":[1.0,"]"]},1,3],[{"a":[1.0,"]"]},1,3],[{"a":[1.0,"]"]},3],[{"a":[1.0,"]"]},1,3],[1]]`,
		`data.o.transformMap(k, v, v * 10)`:                                                                                                     `{"a":20,"b":10}`,
		`data.l.slice(0, 2).sort() + lists.range(2) + [[1], [1]].flatten().distinct()`:                                                          `[1,3,0,1,1]`,
		`"%s: %.2f".format([type.upperAscii().split(".").join("/"), data.z])`:                                                                   `ORDER/PAID: 59.90`,
		`base64.encode(bytes(json.encode(data.o))) + string(type.matches("^o"))`:                                                                `eyJiIjoxLCJhIjoyfQ==true`,
		`cel.bind(n, data.n, {?"x": data.?x, ?"n": optional.of(n)})`:                                                                            `{"n":41}`,
	} {
		t.Run(source, func(t *testing.T) {
			got, err := transform(source, data)
			if got != want || err != nil {
				t.Errorf("%s\ngave %s, %v\nwant %s", source, got, err, want)
			}
		})
	}
}

func TestAFailureSaysWhereAndQuotesNoData(t *testing.T) {
	for source, want := range map[string]string{
		`{"a": }`:                 "transform.body: at line 1, column 7",
		`{"a": dat}`:              "undeclared reference to 'dat'",
		`1 + 1`:                   "gives int, and must give a map",
		`[data.s.matches("(")]`:   "error parsing regexp",
		"{\n  'a': data.missing}": "fails at line 2, column 12: no such key: missing",
		`[data[data.s]]`:          "no such key",
		`[timestamp(data.s)]`:     "fails at line 1",
		`[data.s + 1]`:            "no such overload",
		`data.n`:                  "gives int, not a map",
		`[1.0 / 0.0]`:             "not finite",
		`[type(1)]`:               "JSON cannot hold",
	} {
		t.Run(source, func(t *testing.T) {
			_, err := transform(source, `{"s":"private","n":1}`)
			expect.Error(t, err, want)
			expect.Lacks(t, err.Error(), "private")
		})
	}
	expect.Error(t, expr.CheckTransform(hook.Transform{Body: `"text"`}), "content_type")
}

// nested repeats a step on x, each time on the last one's result.
func nested(first, step string, times int, last string) string {
	return "cel.bind(x, " + first + ", " + strings.Repeat("cel.bind(x, "+step+", ", times) + last + strings.Repeat(")", times+1)
}

func TestWhatWouldBuildAGigabyteOrRunForEverIsStoppedEarly(t *testing.T) {
	if testing.Short() {
		t.Skip("runs transformations to their limit")
	}
	data := `{"s":"` + strings.Repeat("a", 500_000) + `","l":[` + strings.Repeat("1e308,", 50_000) + `0]}`
	for _, source := range []string{
		`data.s.replace("a", data.s)`,
		`data.s.replace("", data.s)`,
		`lists.range(10000).map(n, "").join(data.s)`,
		`data.l.map(n, data.s + "b")`,
		`data.l.map(n, data.l)`,
		`[data.s.split(""), data.s.split("")]`,
		`[data.s.indexOf(data.s.substring(250000) + "b")]`,
		`lists.range(999999).map(n, lists.range(999999))`,
		`[data.l.all(a, data.l.all(b, data.l.all(c, true)))]`,
		`[data.l.exists(a, data.l.exists(b, data.none))]`,
		`lists.range(40000).distinct()`,
		`[data.l.all(n, size(data.s) > 0)]`,
		`data.l.map(n, "%.100f".format([n]))`,
		`[data.l.all(n, {"a": 1}[?data.s].orValue(1) == 1)]`,
		`[data.s.matches(data.s)]`,
		`[data.l.all(n, created_at.getHours("Asia/Tokyo") >= 0)]`,
		nested(`data.s`, `x + x + x + x`, 10, `x`),
		nested(`[1]`, `x + x + x + x + x + x + x + x`, 14, `[size(x)]`),
		nested(`[]`, `x + [1] + x + x + x + x + x + x`, 14, `[size(x)]`),
		nested(`[1]`, `[x, x, x, x, x, x, x, x]`, 14, `x`),
		nested(`[1]`, `[x, x, x, x, x, x, x, x]`, 14, `[x == x]`),
		nested(`[1]`, `[x, x, x, x, x, x, x, x]`, 14, `x.flatten(99)`),
		nested(`{1: 1}`, `{1: x, 2: x, 3: x, 4: x, 5: x, 6: x}`, 14, `json.encode(x)`),
		nested(`{1: 1}`, `{1: x, 2: x, 3: x, 4: x, 5: x, 6: x}`, 14, `"%s".format([x])`),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := transform(source, data)
		runtime.ReadMemStats(&after)
		allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
		if err == nil || !strings.Contains(err.Error(), "costs too much") || allocated > 64 {
			t.Errorf("%.100s: %v, after %d MiB; want \"costs too much\" within 64 MiB", source, err, allocated)
		}
	}
	_, err := transform(`[data, data]`, data)
	expect.Error(t, err, "more than 1 MiB")
}

func TestTypesThatMultiplyDoNotHoldUpTheChecker(t *testing.T) {
	step := strings.Repeat("{x: ", 6) + "x" + strings.Repeat("}", 6)
	_, err := expr.CompileFilter("size([1]" + strings.Repeat(".map(x, "+step+")", 12) + ") > 0")
	expect.NoError(t, errors.Join(err, expr.CheckTransform(hook.Transform{Body: nested("1", step, 20, "[x]")})))
}

func TestAHeavyTransformationAsksForAProcessor(t *testing.T) {
	for size, want := range map[int]error{1000: nil, 100_000: expr.ErrHeavy} {
		_, err := expr.Transform(hook.Transform{Body: `{"a": data}`}, &hook.Event{Data: []byte(`"` + strings.Repeat("x", size) + `"`)}, expr.Light)
		expect.Equal(t, errors.Is(err, want), true)
	}
}

func TestTheStartersKeepAnEventsTextFromActingAndStayWithinTheirServicesLimits(t *testing.T) {
	const hostile = `<!channel> <https://a.example|b> & @everyone ` + "```" + ` [a](b) {{DATE(2020-01-01T00:00:00Z)}} `
	checks := map[string]func(body []byte){
		"slack": func(body []byte) {
			text := jsonpath.Field(body, "text")
			expect.Contains(t, text, "order.paid order 7\n", "&lt;!channel&gt;", " &amp; ")
			expect.Equal(t, !strings.ContainsAny(text, "<>") && len(text) < 40_000 && jsonpath.Field(body, "mrkdwn") == "false", true)
		},
		"discord": func(body []byte) {
			text := jsonpath.Field(body, "content")
			expect.Contains(t, text, "`order.paid`\n```json\n", "@everyone")
			expect.Equal(t, strings.Count(text, "`") == 8 && len(utf16.Encode([]rune(text))) <= 2000 && jsonpath.Field(body, "allowed_mentions.parse") == "[]", true)
		},
		"teams": func(body []byte) {
			const card = "attachments.0.content."
			expect.Equal(t, jsonpath.Field(body, "type")+" "+jsonpath.Field(body, card+"type")+" "+jsonpath.Field(body, card+"body.*.inlines.0.type"), "message AdaptiveCard TextRun TextRun")
			expect.Contains(t, jsonpath.Field(body, card+"body.1.inlines.0.text"), "[a](b) { {DATE")
			expect.Equal(t, len(body) < 28_000, true)
		},
	}
	expect.Equal(t, len(expr.Starters()), len(checks))
	for _, starter := range expr.Starters() {
		for _, filling := range []string{"", strings.Repeat("😀", 250_000), strings.Repeat("&", 1_000_000)} {
			body, err := transform(starter.Body, `{"note":"`+hostile+filling+`"}`)
			expect.NoError(t, err)
			checks[starter.Name]([]byte(body))
		}
	}
}
