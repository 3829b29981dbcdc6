package profile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Snippet is a Node module whose verify function checks one signature header.
type Snippet struct{ Header, Code string }

// Snippets returns one for each signature that a secret signs, written from the profile's own definition.
func (p *Profile) Snippets(secret string) (snippets []Snippet) {
	for i, name := range slices.Sorted(maps.Keys(p.spec.Signatures)) {
		if _, usable := p.signatures[i].key(secret); usable {
			snippets = append(snippets, Snippet{p.signatures[i].header, p.snippet(p.signatures[i].header, p.spec.Signatures[name])})
		}
	}
	slices.Reverse(snippets) // the standard one first
	return snippets
}

func (p *Profile) snippet(header string, spec SignatureSpec) string {
	var code strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&code, format+"\n", args...) }
	// A profile's placeholders become those of a JavaScript template.
	literal := func(text string) string {
		return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`", "{", "${").Replace(text) + "`"
	}
	line("import { createHmac, timingSafeEqual } from \"node:crypto\";\n\nexport function verify(secret, headers, rawBody) {")
	line("  const given = headers[%q] ?? \"\";", strings.ToLower(header))
	names := placeholder.FindAllString(*spec.SignedText+*spec.Lead+*spec.Format, -1)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if name != "{body}" && name != "{signature}" {
			line("  const %s = %s;", strings.Trim(name, "{}"), p.sourceOf(name, *spec.Lead+*spec.Format))
		}
	}
	if strings.Contains(*spec.SignedText, "{timestamp}") {
		line("  if (!(Math.abs(Date.now() / 1000 - timestamp) <= 300)) return false;")
	}
	key := "secret"
	if *spec.Key == "base64" {
		key = `Buffer.from(secret.replace("whsec_", ""), "base64")`
	}
	line("  const signature = createHmac(%q, %s)", strings.TrimPrefix(*spec.Algorithm, "hmac-"), key)
	for i, text := range strings.Split(*spec.SignedText, "{body}") {
		if i > 0 {
			line("    .update(rawBody)")
		}
		if text != "" {
			line("    .update(%s)", literal(text))
		}
	}
	encoding, upper := strings.CutSuffix(*spec.Encoding, "-upper")
	line("    .digest(%q)%s;", encoding, map[bool]string{true: ".toUpperCase()"}[upper])
	line("  const expected = Buffer.from(%s);", literal(*spec.Format))
	given := "given"
	if *spec.Lead != "" {
		given += ".replace(" + literal(*spec.Lead) + `, "")`
	}
	if *spec.Overlap == "all" {
		given += ".split(" + literal(*spec.Separator) + ")"
	} else {
		given = "[" + given + "]"
	}
	line("  return %s.map((text) => Buffer.from(text))\n    .some((one) => one.length === expected.length && timingSafeEqual(one, expected));\n}", given)
	return code.String()
}

// sourceOf returns the JavaScript that finds a signed value: in the signature's own header, in another, or in the body.
func (p *Profile) sourceOf(name, own string) string {
	if before, _, inOwn := strings.Cut(own, name); inOwn {
		label := before[strings.LastIndexByte(before, '}')+1:]
		return fmt.Sprintf(`given.match(/%s([\w-]+)/)?.[1]`, strings.ReplaceAll(regexp.QuoteMeta(label), "/", `\/`))
	}
	for i, header := range slices.Sorted(maps.Keys(p.spec.Headers)) {
		if p.spec.Headers[header] == name {
			return fmt.Sprintf("headers[%q]", strings.ToLower(p.headers[i+1].name)) // after the User-Agent
		}
	}
	field := strings.Trim(name, "{}")
	if at := slices.IndexFunc(p.spec.Fields, func(f FieldSpec) bool { return f.Value == field }); at >= 0 {
		field = p.spec.Fields[at].Name
	}
	return fmt.Sprintf("JSON.parse(rawBody)[%q]", field)
}
