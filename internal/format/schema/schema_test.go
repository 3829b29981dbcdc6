package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/format/schema"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func check(t *testing.T, rules, data string) error {
	t.Helper()
	compiled, err := schema.Compile([]byte(rules))
	expect.NoError(t, err)
	return compiled.Check("data", []byte(data))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func TestAPatternIsECMA262(t *testing.T) {
	long := strings.Repeat("a", 200_000)
	for _, c := range []struct{ pattern, good, bad string }{
		{`^(?!test_)\w+$`, "live_1", "test_1"},
		{`(?<=\$)\d+$`, "$12", "€12"},
		{`^(?<c>.)\k<c>\1$`, "aaa", "aab"},
		{`^\u00e9\u{1F600}$`, "é😀", "e😀"},
		{`^\p{Script=Greek}+$`, "αβ", "ab"},
		{`^[^]\cJ$`, "a\n", "ab"},
		{`^(?=.)\d$`, "1", "1\n"},
		{`^(?=.)\d$`, "1", "٣"},
		{`^(?=.)a\_\-b$`, "a_-b", "ab"},
		{`^a\sb$`, "a\u00a0b", "a_b"},
		{`^a.b$`, "a\u00a0b", "a\u2028b"},
		{`^(a+)+$`, long, long + "!"},
		{`^(a|[^b]c?)*$`, long + "\u00a0", "b\u00a0"},
	} {
		rules := `{"pattern":` + quote(c.pattern) + `}`
		if err := check(t, rules, quote(c.good)); err != nil {
			t.Errorf("%s: %v", c.pattern, err)
		}
		if check(t, rules, quote(c.bad)) == nil {
			t.Errorf("%s takes %.20q", c.pattern, c.bad)
		}
	}
	expect.Error(t, check(t, `{"patternProperties":{"^(?!x-)":false}}`, `{"x-a":1,"b":1}`), "data.b")
}

func TestAPatternThatRunsAwayRejectsTheEventAndSaysSo(t *testing.T) {
	expect.Error(t, check(t, `{"not":{"pattern":"^(?=a)(a|aa)+\\1$"}}`, quote(strings.Repeat("a", 100)+"!")), "takes too long", "(a|aa)+")
}

func TestAnErrorNamesItsCause(t *testing.T) {
	for rules, want := range map[string]string{
		`{"type":"Object"}`:                      "schema.type: value must be one of 'array', 'boolean', 'integer', 'null', 'number', 'object', 'string'",
		`{"properties":{"a":{"type":["text"]}}}`: "0: value must be one of",
		`{"pattern":"("}`:                        "schema.pattern",
		`{"pattern":"(?=a)\\p{Nothing}"}`:        "schema.pattern",
	} {
		t.Run(rules, func(t *testing.T) {
			_, err := schema.Compile([]byte(rules))
			expect.Error(t, err, want)
		})
	}
	expect.Error(t, check(t, `{"oneOf":[{"required":["card"]},{"type":"null"}]}`, `{}`), "data: card: is required; or got object, want null")
}

func TestWholeNumbersAreExactUpTo64Bits(t *testing.T) {
	const rules = `{"type":"integer","maximum":18446744073709551614}`
	expect.NoError(t, check(t, rules, "18446744073709551614"))
	expect.Error(t, check(t, rules, "18446744073709551615"), "maximum")
}

func TestSyntaxThatOnlyRE2HasIsRejectedAndNotMisread(t *testing.T) {
	for name, pattern := range map[string]string{
		"a POSIX class":           `^[[:alpha:]]+$`,
		"a short Unicode class":   `^\pL+$`,
		"a script's bare name":    `^\p{Greek}+$`,
		"quoted text":             `\Q.*\E`,
		"a hexadecimal in braces": `\x{a0}`,
		"a named group":           `(?P<name>a)`,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := schema.Compile([]byte(`{"pattern":` + quote(pattern) + `}`))
			expect.Error(t, err, "schema.pattern")
		})
	}
}

func TestTheUsualPatternForBase64AcceptsTheLargestEvent(t *testing.T) {
	const rules = `{"pattern":"^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"}`
	expect.NoError(t, check(t, rules, quote(strings.Repeat("QUJD", hook.MaxDataBytes/4-1))))
}
