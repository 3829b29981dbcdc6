package convert_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// This file has the inputs of the tests, and imports nothing from the project. testdata/record.sh runs the same
// inputs through the code of format 2, to check the tables and to record the results of the generated cases.

// These are the results of a filter.
const (
	sent    = 'T'
	skipped = 'F'
	missing = 'M'
	failed  = 'E'
	invalid = 'I'
)

const tableData = `{"seven":7,"two":2,"zero":0,"n":1234567,"million":1000000,"price":1234567.5,"small":0.00001,` +
	`"ms":1772618400000,"id":9007199254740993,"previous":9007199254740992,"big":18446744073709551615,` +
	`"edge":9223372036854775808,"five":"5","text":"1.234567e+06","items":[{"total":7,"count":2}],"list":[1,2,3]}`

// filterTable has filters with their results on tableData in format 2. Converted is "" if the text must not change.
var filterTable = []struct {
	name      string
	filter    string
	want      byte
	converted string
}{
	{"a comparison", `data.seven > 6.5 && data.two == 2 && data.two in [2.0]`, sent, ""},
	{"arithmetic with a double", `data.seven / 2.0 == 3.5 && data.seven * 2.0 + 1.0 == 15.0`, sent, ""},
	{"arithmetic on ints", `int(data.seven) / int(data.two) == 3 && int(data.seven) % 2 == 1`, sent, ""},
	{"a sum", `data.seven + data.two == 9 && data.id - data.previous == 1`, sent, ""},
	{"a number as an index", `data.list[data.two] == 3`, sent, ""},
	{"a number as text", `string(data.n) == "1234567" && string(data.small) == "0.00001"`, sent, ""},
	{"a missing field", `data.none > 1`, missing, ""},
	{"a long id", `data.id == 9007199254740992`, skipped, ""},
	{"a uint with a double", `data.big / 2.0 > 9e18 && 2.0 * data.big > 3e19`, sent, ""},
	{"a sum past 64 bits", `data.big + data.edge > 2e19 && data.edge - data.big < 0 && -data.big < 0`, sent, ""},
	{"a loop variable named type", `data.list.exists(type, type == 3)`, sent, ""},
	{"a loop variable named data", `[7].exists(data, data / data == 1)`, sent, ""},
	{"a test for another type", `type(data.five) == string && type(data.two) != list`, sent, ""},
	{"text that is not a filter", `data.seven /`, invalid, ""},

	{"a quotient", `data.seven / data.two > 3`, sent, `data.seven * 1.0 / data.two > 3`},
	{"a quotient that equals an int", `data.seven / data.two == 3`, skipped, `data.seven * dyn(1.0) / data.two == 3`},
	{"a division by zero", `data.seven / data.zero > 1e9`, sent, `data.seven * 1.0 / data.zero > 1e9`},
	{"a quotient of text", `data.five / data.two > 1`, failed, `data.five * 1.0 / data.two > 1`},
	{"a product past 64 bits", `data.ms * data.ms > 3e24`, sent, `data.ms * 1.0 * data.ms > 3e24`},
	{
		"a quotient in a loop", `data.items.exists(i, i.total / i.count == 3.5)`, sent,
		`data.items.exists(i, i.total * 1.0 / i.count == 3.5)`,
	},
	{
		"comments and other alphabets", "// é / 😀\n'/é😀' != '' &&\n  (data.seven - data.two) / data.two > 2", sent,
		"// é / 😀\n'/é😀' != '' &&\n  (data.seven - data.two) * 1.0 / data.two > 2",
	},
	{
		"a number with an exponent", `string(data.n) == "1.234567e+06"`, sent,
		`dyn(data.n) in ["1.234567e+06", 1.234567e+06]`,
	},
	{
		"text with an exponent", `string(data.text) == '1.234567e+06'`, sent,
		`dyn(data.text) in ["1.234567e+06", 1.234567e+06]`,
	},
	{"a filter with no string()", `data.text == "1.234567e+06"`, sent, ""},

	{"the type of a whole number", `data.n / 2.0 == 617283.5 && type(data.n) == double`, sent, anyText},
	{"the type of a long id", `type(data.id) == int && type(data.big) == uint && type(data.two) != int`, sent, anyText},
	{"a parenthesis in a comment", "type(data[r'\\' == \")\" ? ''')''' : 'two'] // )\n) == double", sent, anyText},
	{"exponents in a list", `string(data.million) in ["1e+06"] && string(data.small) in ["1e-05"]`, sent, anyText},
	{"a fraction with an exponent", `"1.2345675e+06" == string(data.price)`, sent, anyText},
	{"plain digits beside an exponent", `string(data.n) == "1234567" || type == "1e+06"`, skipped, anyText},
	{"an int beside an exponent", `string(int(data.n)) == "1234567" && type != "1e+06"`, sent, anyText},
}

// anyText stands for a converted filter that is too long to be worth spelling out.
const anyText = "…"

// patternTable has patterns with a text that format 2 accepted and a text that it rejected.
var patternTable = []struct {
	name      string
	pattern   string
	good      string
	bad       string
	converted string
}{
	{"a pattern of both dialects", `^[a-z]+\s.$`, "a\u00a0b", "a \r", `^[a-z]+\s.$`},
	{"a lookahead", `^(?!test_)\w+$`, "live_1", "test_1", `^(?!test_)\w+$`},
	{"a needless escape", `^[\w.]+\-\d+$`, "a.b-1", "a-b", `^[\w.]+\-\d+$`},
	{"a needless escape and a dot", `^a\-.$`, "a-\r", "a-\n", `^a-[^\n]$`},
	{"a POSIX class", `^[[:alpha:]]+`, "abc\u00a0", "[]\u00a0", `^[A-Za-z]+`},
	{"ignored case beyond ASCII", `(?i)^k\pN`, "\u212a1", "c1", anyText},
	{"ignored case", `(?i)^abc`, "ABC\u00a0", "abd\u00a0", anyText},
	{"short names of classes", `^(?P<n>\pL)\p{Greek}\x{a0}\z`, "aα\u00a0", "aa\u00a0", anyText},
	{"a Unicode class with others", `^[\pL\d_]+$`, "é_1", "é-1", `^[\p{L}0-9_]+$`},
	{"quoted text", `\A\Q.*\E`, ".*\u00a0", "Qa\u00a0", `^\.\*`},
	{"a bracket first in a class", `^[]a]+`, "]a\u00a0", "b\u00a0", `^[\]a]+`},
	{"a lookahead with an escape of RE2", `^(?=.)\_\z`, "_z", "_", `^(?=.)\_\x7a`},
	{"a lookahead with a class of RE2", `^(?=.)[[:alpha:]]`, "a]", "b", `^(?=.)[[\x3aalpha:]]`},
}

// generator makes random inputs. The same seed gives the same inputs on every run.
type generator struct {
	random *rand.Rand
}

func newGenerator(seed uint64) *generator {
	return &generator{random: rand.New(rand.NewPCG(seed, seed))}
}

func (g *generator) pick(choices ...string) string {
	return choices[g.random.IntN(len(choices))]
}

// expand replaces each $X in a text by one of the grammar's choices for X. At depth 0 it takes the first choice.
func (g *generator) expand(grammar map[byte][]string, text string, depth int) string {
	var result strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] != '$' || i+1 == len(text) || grammar[text[i+1]] == nil {
			result.WriteByte(text[i])
			continue
		}
		i++
		choices := grammar[text[i]]
		choice := choices[0]
		if depth > 0 || !strings.Contains(choice, "$") {
			choice = g.pick(choices...)
		}
		if depth <= 0 && strings.Contains(choice, "$") {
			choice = choices[0]
		}
		result.WriteString(g.expand(grammar, choice, depth-1))
	}
	return result.String()
}

// data leaves out what the changelog lists as exceptions: arithmetic on whole numbers past 2⁵³, and zero's sign.
func (g *generator) data() string {
	number := func() string {
		return g.pick("1", "2", "3", "7", "-4", "100", "2.0", "2.5", "-0.75", "59.9", "1e3", "0.00001", "0.000012",
			"1000000", "1234567", "-1234567.5", "1772618400000", "1e21")
	}
	items := make([]string, 1+g.random.IntN(40))
	for i := range items {
		items[i] = fmt.Sprintf(`{"n":%s,"sku":"%s"}`, number(), g.pick("a", "B-1", "c d", strings.Repeat("long", 100)))
	}
	return fmt.Sprintf(`{"a":%s,"b":%s,"c":%s,"id":%s,"s":"%s","l":[%s,%s,%s],"items":[%s]}`,
		number(), number(), g.pick(number(), number(), `"5"`, "null", `"1e+06"`),
		g.pick("9007199254740993", "-9007199254740993", "18446744073709551615", "12"),
		g.pick("", "a,b,c", "São Paulo", strings.Repeat("ab, ", 500)),
		number(), number(), number(), strings.Join(items, ","))
}

// filterGrammar has B for a boolean, N for a number, F for a field, L for a literal and O for a comparison.
var filterGrammar = map[byte][]string{
	'B': {
		"$F $O $L", "$N $O $L", "$N $O $L", "$N $O $N", "($B && $B)", "($B || $B)", "!($B)", "$N in data.l",
		"$N in [1, 2.5, 7u]", "type($N) == $T", "type(data.id) == $T", "data.id $O $L", "string($N) == $S",
		"$S != string($N)", "string($N) in [$S, $S]", "string(data.id) in [$S, '9007199254740993']",
		"string($N).contains('e') && type != '1e+06'", "data.l.exists(x, x / $N $O $L)",
		"data.items.all(i, i.n * $N $O i.n / $F)", "data.l.map(x, x / $F).exists(y, y / $F $O $L)",
		"data.l.filter(x, x > 1).exists_one(x, type(x) == $T)", "int($N) % 2 == 1", "int($N) / int($F) $O 1",
		"[$N, $N].exists(x, x / $F $O $L)", "{'k': $N}.k / $F $O $L", "has(data.none) || $B",
	},
	'N': {
		"$F", "$F", "$N / $N", "$F / $F", "$N * $N", "($F + $F)", "($F + $F - $F + 0.125)", "-$F", "$N / 2.0",
		"3.0 * $N", "double($N)", "dyn($N)", "($B ? $N : $N)", "data.l[1] / $F",
	},
	'F': {"data.a", "data.b", "data.a", "data.b", "data.c", "data.l[0]", "data.l[2]", "data.items[3].n"},
	'L': {"1", "0", "2", "3", "1.0", "0.5", "3.5", "100u", "1e6"},
	'O': {"==", "!=", "<", "<=", ">", ">="},
	'T': {"double", "int", "uint", "string"},
	'S': {`"1"`, `"2.5"`, `"1234567"`, `"1.234567e+06"`, `'1e+06'`, `"1e-05"`, `"-1.2345675e+06"`, `"1e+21"`},
}

// transformGrammar has V for any value, N for a number, S for a string and L for a list.
var transformGrammar = map[byte][]string{
	'V': {
		"$N", "$S", "$L", "$L", "data", "object", "{'k': $V, $S: $V}", "data.?none.orValue($V)", "$V == $V", "$V in $L",
		"cel.bind(v, $V, [v, v])", "data.items.transformMap(k, i, i.n > 2, $V)", "$S.matches($P)", "$L.first()",
		"data.items.exists(i, i.sku.matches(i.sku))", "data.items.transformMapEntry(k, i, {k: i.sku})",
		"data.items.all(i, i.n in data.l || $S.contains(i.sku))", "data.?s.optMap(s, s + $S)",
		"created_at.getHours('Asia/Tokyo')", "data.transformList(k, v, k)", "{'b': 1, 'a': $V}.map(k, k)",
	},
	'N': {
		"data.a", "data.b", "data.id", "2", "0.5", "($N + $N)", "($N - $N)", "$N * $N", "$N / $N", "-data.a", "size($L)",
		"size($S)", "$S.indexOf($S)", "int($N) % 7",
	},
	'S': {
		"data.s", "type", "id", "','", "$S + $S", "string($N)", "$S.upperAscii()", "$S.replace('a', $S)", "$S.trim()",
		"json.encode($V)", "'%s: %s'.format([$S, $V])", "base64.encode(bytes($S))", "$S.split(',').join($S)",
		"strings.quote($S)", "data.items[0].sku",
	},
	'L': {
		"data.l", "data.items", "[$V, $V]", "($L + $L)", "$L.map(x, $V)", "$L.map(x, [x])", "$L.filter(x, x != $V)",
		"$S.split('')", "$L.reverse()", "$L.distinct()", "$L.slice(0, 1)", "[$L, $L].flatten()", "lists.range(9)",
		"data.items.sortBy(i, double(i.n))", "data.items.map(i, i.sku).sort()", "data.items.map(i, {'id': i.sku})",
	},
	'P': {"'^a'", "'(?i)s.o'", "'[a-z]{3,20}$'", "r'\\pL+'"},
}

// patternGrammar has R for a pattern and A for an atom. It mixes the syntax of RE2 and of ECMA-262.
var patternGrammar = map[byte][]string{
	'R': {
		"$A", "$R$R", "$R$R", "^$R", "$R$", "($R|$R)", "$A*", "$A+?", "$A?", "$A{2}", "(?:$R){1,2}", "$A{2,}", `\A$R`,
		`$R\z`, "(?i)$R", "(?i:$R)", "(?s:$R)", "(?m)^$R$", "(?P<n>$R)", `\b$R`, `$R\B`, "(?=$R)$R",
	},
	'A': {
		"a", "k", "é", ".", `\.`, `\-`, `\_`, `\d`, `\w`, `\W`, `\s`, `\S`, "[a-c]", "[^a]", "[]a]", "[^]a]", `[\w.-]`,
		"[[:alpha:]]", "[[:^digit:]]", "[[:punct:]]", `\pL`, `\p{Lu}`, `\PL`, `\p{Greek}`, `[^\pL\d]`, `\x{e9}`, `\Q.*\E`,
	},
}

// generatedCase is an input with the data to try it on.
type generatedCase struct {
	source string
	data   []string
}

const dataPerCase = 6

func generateFilters() []generatedCase {
	g := newGenerator(1)
	return g.cases(2000, func() string { return g.expand(filterGrammar, "$B", 3) }, g.data)
}

func generateTransforms() []generatedCase {
	g := newGenerator(2)
	return g.cases(300, func() string { return g.expand(transformGrammar, "[$V]", 3) }, g.data)
}

// generateSchemas leaves out the Kelvin sign. Where case is ignored, only ECMA-262 takes it as a letter beside \b.
func generateSchemas() []generatedCase {
	g := newGenerator(3)
	text := func() string {
		var letters strings.Builder
		for range g.random.IntN(4) {
			letters.WriteString(g.pick("a", "a", "A", "k", "K", "é", "α", "1", "_", "-", ".", "*", "]", " ", "\n", "\r", "\u00a0", "😀"))
		}
		return quote(letters.String())
	}
	return g.cases(2000, func() string { return schemaWith(g.expand(patternGrammar, "$R", 3)) }, text)
}

func (g *generator) cases(count int, source, data func() string) []generatedCase {
	cases := make([]generatedCase, count)
	for i := range cases {
		cases[i].source = source()
		for range dataPerCase {
			cases[i].data = append(cases[i].data, data())
		}
	}
	return cases
}

func schemaWith(pattern string) string {
	return `{"pattern":` + quote(pattern) + `}`
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}
