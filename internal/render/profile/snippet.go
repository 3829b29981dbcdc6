package profile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Snippet is a Node module whose verify function checks one signature header.
type Snippet struct {
	Header, Code string
	// Overlap is which secrets sign that header during a rotation: "all", "oldest" or "newest".
	Overlap string
}

// Snippets returns one for each signature that a secret signs, written from the profile's own definition.
func (p *Profile) Snippets(secret hook.Secret) (snippets []Snippet) {
	for i, name := range slices.Sorted(maps.Keys(p.spec.Signatures)) {
		if p.signatures[i].canUse(secret) {
			snippets = append(snippets, Snippet{p.signatures[i].header, p.snippet(p.signatures[i].header, p.spec.Signatures[name], secret.Signing()), p.signatures[i].overlap})
		}
	}
	slices.Reverse(snippets) // the standard one first
	return snippets
}

func (p *Profile) snippet(header string, spec SignatureSpec, signing hook.Signing) string {
	var code strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&code, format+"\n", args...) }
	// A profile's placeholders become those of a JavaScript template.
	literal := func(text string) string {
		return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`", "{", "${").Replace(text) + "`"
	}
	if signing == hook.Ed25519 {
		line("import crypto from \"node:crypto\";\n\nexport function verify(publicKey, headers, rawBody) {")
	} else {
		line("import { createHmac, timingSafeEqual } from \"node:crypto\";\n\nexport function verify(secret, headers, rawBody) {")
	}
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
	given := "given"
	if *spec.Lead != "" {
		given += ".replace(" + literal(*spec.Lead) + `, "")`
	}
	if *spec.Overlap == "all" {
		given += ".split(" + literal(*spec.Separator) + ")"
	} else {
		given = "[" + given + "]"
	}
	encoding, upper := strings.CutSuffix(*spec.Encoding, "-upper")
	if signing == hook.Ed25519 {
		before, after, _ := strings.Cut(*spec.Ed25519Format, "{signature}")
		line(`  const x = Buffer.from(publicKey.replace("whpk_", ""), "base64").toString("base64url");`)
		line(`  const key = { key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" };`)
		line("  const signed = Buffer.from(%s);", literal(strings.ReplaceAll(*spec.SignedText, "{body}", "{rawBody}")))
		line("  return %s.map((one) => one.slice(%s.length, one.length - %d))", given, literal(before), len(after))
		line("    .some((text) => crypto.verify(null, signed, key, Buffer.from(text, %q)));\n}", encoding)
		return code.String()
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
	line("    .digest(%q)%s;", encoding, map[bool]string{true: ".toUpperCase()"}[upper])
	line("  const expected = Buffer.from(%s);", literal(*spec.Format))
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
