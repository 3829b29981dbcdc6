package expr_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/expr"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestFiltersAndTransformationsHaveOneLanguage(t *testing.T) {
	const data = `{"mail":"Ana@Example.COM","n":7,"price":59.9,"top":18446744073709551615,"l":[3,1,2],` +
		`"plan":"pro","prices":{"pro":5}}`

	for _, c := range []struct{ name, condition string }{
		{"lowerAscii", `data.mail.lowerAscii().endsWith("@example.com")`},
		{"split", `data.mail.split("@")[1] == "Example.COM"`},
		{"an optional field", `data.?coupon.orValue("none") == "none" && data.?prices.pro.hasValue()`},
		{"a computed index", `data.prices[data.plan] * 2 == 10 && data.prices[?data.plan] == optional.of(5)`},
		{"a quoted key passed to a function", `int(data["price"]) == 59 && string(data["n"]) == "7"`},
		{"functions of lists", `data.l.sort() == [1, 2, 3] && data.l.sortBy(x, -x).first().value() == 3`},
		{"functions in a namespace", `base64.encode(bytes(json.encode(lists.range(1)))) == "WzBd"`},
		{"cel.bind", `cel.bind(n, data.n + 1, n * n == 64)`},
		{"a loop with two variables", `data.prices.all(plan, price, plan == "pro" && price == 5)`},
		{"mixed arithmetic", `data.price * 2 > 119 && data.n * 1.5 == 10.5 && data.n % 2 == 1`},
		{"dividing whole numbers", `data.n / 2 == 3 && data.n / 2.0 == 3.5`},
		{"a result past 64 bits", `data.top + data.top > 3e19 && data.n * 9223372036854775807 > 6e19 && -data.top < 0`},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect.Equal(t, judge(t, c.condition, data), expr.FilterResult{Matches: true})

			body, err := transform("["+c.condition+"]", data)
			expect.NoError(t, err)
			expect.Equal(t, body, "[true]")
		})
	}
}

func TestAFilterCannotReadWhatIsSetOnlyWhenTheEventIsStored(t *testing.T) {
	for _, filter := range []string{`id == "e1"`, `created_at > timestamp(0)`} {
		_, err := expr.CompileFilter(filter)
		expect.Error(t, err, "undeclared reference")
	}
}

func TestNoFunctionsFailureQuotesTheEvent(t *testing.T) {
	const data = `{"s":"private","format":"%private","l":["private",1],"n":987654}`

	for _, c := range []struct{ name, condition, cause string }{
		{"substring", `data.s.substring(data.n) == ""`, "index out of range"},
		{"slice", `data.l.slice(0, data.n) == []`, "preview"},
		{"format", `data.format.format([data.s]) == ""`, "preview"},
		{"join", `data.l.join() == ""`, "column"},
		{"base64", `size(base64.decode(data.format)) == 0`, "preview"},
		{"a repeated key", `size(data.l.transformMapEntry(i, x, {data.s: x})) == 0`, "preview"},
		{"an empty optional", `data.?none.value() == 1`, "orValue"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := judge(t, c.condition, data)
			expect.Contains(t, result.Cause, c.cause)
			expect.Lacks(t, result.Cause, "private", "987654")

			_, err := transform("["+c.condition+"]", data)
			expect.Error(t, err, c.cause)
			expect.Lacks(t, err.Error(), "private", "987654")
		})
	}
}

func TestOnePassWithAnyFunctionFinishes(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 1 MiB many times")
	}
	commas := `"` + strings.Repeat(",", hook.MaxDataBytes-2) + `"`
	numbers := fullList("0")
	words := fullList(`""`)
	items := fullList(`{"sku":"A-1"}`)

	for _, c := range []struct{ name, filter, data string }{
		{"lowerAscii", `data.lowerAscii().trim().reverse().contains("x")`, commas},
		{"split", `data.split(",").exists(word, word == "urgent")`, commas},
		{"replace", `data.replace(",", "a rather long replacement").upperAscii() == ""`, commas},
		{"indexOf", `data.indexOf("` + strings.Repeat("x", 255) + `") > 0`, commas},
		{"base64", `base64.encode(bytes(data)) == ""`, commas},
		{"json.encode", `json.encode(data).contains("x")`, numbers},
		{"format of all the data", `"%s".format([data]) == ""`, numbers},
		{"sort", `data.items.sort()[0] == 1`, numbers},
		{"sortBy", `data.items.sortBy(x, x)[0] == 1`, numbers},
		{"a time zone", `data.items.slice(0, 20000).exists(x, timestamp(x).getHours("-03:00") == 1)`, numbers},
		{"join", `data.items.join(", and then, after a while, ") == ""`, words},
		{"format for each item", `data.items.exists(i, "%s/%s".format([i.sku, data.currency]) == "")`, items},
		{"split for each item", `size(data.items.filter(i, i.sku.split("-")[0] == "B")) > 0`, items},
		{"an optional for each item", `data.items.exists(i, i.?tag.orValue("").lowerAscii() == "gift")`, items},
		{"a bound list", `cel.bind(skus, ["a", "b", "c"], data.items.exists(i, i.sku in skus))`, items},
		{"transformMap", `size(data.items.transformMap(n, i, i.sku)) == 0`, items},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect.Equal(t, judge(t, c.filter, c.data), expr.FilterResult{})
		})
	}
}

func TestAFilterIsChargedForEachFunction(t *testing.T) {
	if testing.Short() {
		t.Skip("runs filters to their limit")
	}
	data := `{"s":"` + strings.Repeat("a", 100_000) + `","l":[` + strings.Repeat("0,", 20_000) + `0]}`

	for name, filter := range map[string]string{
		"lowerAscii in a loop":  `data.l.exists(x, data.s.lowerAscii() == "")`,
		"json.encode in a loop": `data.l.exists(x, json.encode(data) == "")`,
		"slice in a loop":       `data.l.exists(x, data.l.slice(0, 1) == [])`,
		"replace":               `data.s.replace("a", data.s) == ""`,
		"join":                  `data.l.map(x, "").join(data.s) == ""`,
		"indexOf":               `data.s.indexOf(data.s.substring(50000) + "b") > 0`,
		"distinct":              `size(lists.range(20000).distinct()) == 0`,
		"lists.range":           `size(lists.range(9223372036854775807)) == 0`,
		"a list of itself":      nested(`[1]`, `[x, x, x, x, x, x, x, x]`, 14, `x == x`),
	} {
		t.Run(name, func(t *testing.T) {
			expect.Contains(t, judge(t, filter, data).Cause, "exceeds its limit")
		})
	}
}

// CEL computes a bound value at its first use, which here is inside a loop that frees what each turn has built.
func TestABoundValueCountsAsMemoryForAsLongAsItHasItsName(t *testing.T) {
	data := `"` + strings.Repeat("a", 1_000_000) + `"`
	large := `data.replace("a", "` + strings.Repeat("b", 40) + `")`
	use := func(name string) string { return `[1].all(x, ` + name + ` != "")` }

	together := `cel.bind(a, ` + large + `, cel.bind(b, ` + large + `, ` + use("a") + ` && ` + use("b") + `))`
	expect.Contains(t, judge(t, together, data).Cause, "builds more than 64 MiB")

	inTurn := `[1, 2].all(condition, cel.bind(a, ` + large + `, ` + use("a") + `))`
	expect.Equal(t, judge(t, inTurn, data), expr.FilterResult{Matches: true})
}

func TestATransformationPassesAComputedIndexToAFunction(t *testing.T) {
	const source = `[data.prices[data.plan] * 2, data.prices[?data.plan] == optional.of(5)]`
	body, err := transform(source, `{"plan":"pro","prices":{"pro":5}}`)
	expect.NoError(t, err)
	expect.Equal(t, body, "[10,true]")
}
