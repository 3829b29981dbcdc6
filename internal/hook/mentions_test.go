package hook_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

func TestEqualTextIsFoundHoweverItIsEncoded(t *testing.T) {
	mentions := func(data, text string) bool {
		return (&hook.Event{Data: []byte(`{"a":"` + data + `"}`)}).Mentions(text)
	}
	for _, equal := range [][]string{
		{"relatório", "relato\u0301rio", "RELATÓRIO", `relat\u00f3rio`, `relat\u00D3rio`, `relato\u0301rio`},
		{"한글", "\u1112\u1161\u11ab\u1100\u1173\u11af"},
		{"ok 😀", `ok \ud83d\ude00`},
		{"a/b<c", `a\/b\u003cc`},
	} {
		for _, data := range equal {
			for _, text := range equal {
				if !mentions(data, text) {
					t.Errorf("%+q is not found in %+q", text, data)
				}
			}
		}
	}
	for _, c := range []struct {
		data, text string
		want       bool
	}{
		{`{\"name\":\"Jo\\u00e3o\"}`, `"name":"João"`, true},
		{`C:\\new`, `C:\new`, true},
		{`C:\\new`, `C:\\new`, true},
		{`x`, `"a":"x"`, true},
		{`\ud800 alone`, "alone", true},
		{`relato\u0301rio`, "relato", true},
		{"relatório", "relatorio", true},
		{"João", "joao", true},
		{"Łódź", "lodz", true},
		{"Straße", "STRASSE", true},
		{"각", "가", false},
		{"x, y", `"a": "x, y"`, true},
		{"x, y", `a": "x, y`, true},
		{"x, y", `{   "a": "x, y" }`, true},
		{"xy", `"a": "x y"`, false},
		{"xy", "x y", false},
		{"text", `\u12`, false},
		{"text", `\`, false},
	} {
		if got := mentions(c.data, c.text); got != c.want {
			t.Errorf("%+q in %+q: got %t", c.text, c.data, got)
		}
	}
}
