package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Snippet is a Node module whose function "verify" checks one signature header.
type Snippet struct {
	Header string
	Code   string
	// Overlap says which secrets sign the header during a rotation: "all", "oldest" or "newest".
	Overlap string
}

// Snippets returns a snippet for each signature that a secret signs.
// The code is written from the profile's own definition, so it is also right for an operator's profile.
func (p *Profile) Snippets(secret hook.Secret) []Snippet {
	var snippets []Snippet

	// The signers are sorted by name. In reverse, "standard" comes before "own".
	for _, signer := range slices.Backward(p.signers) {
		if !signer.canUse(secret) {
			continue
		}
		writer := &snippetWriter{profile: p, header: signer.header, spec: signer.spec}
		if secret.Signing() == hook.Ed25519 {
			writer.writeEd25519()
		} else {
			writer.writeHMAC()
		}
		snippets = append(snippets, Snippet{Header: signer.header, Code: writer.code.String(), Overlap: signer.overlap})
	}
	return snippets
}

// EndingHeaders names the signature headers that a secret signs and its successor cannot.
// It returns none if the successor can sign nothing, because such a rotation is rejected.
func (p *Profile) EndingHeaders(secret, successor hook.Secret) []string {
	var ending []string
	isUsable := false
	for _, signer := range p.signers {
		if signer.canUse(successor) {
			isUsable = true
		} else if signer.canUse(secret) {
			ending = append(ending, signer.header)
		}
	}
	if !isUsable {
		return nil
	}
	return ending
}

// snippetWriter writes the JavaScript for one signature.
type snippetWriter struct {
	profile *Profile
	header  string
	spec    SignatureSpec
	code    strings.Builder
}

func (w *snippetWriter) line(format string, args ...any) {
	fmt.Fprintf(&w.code, format+"\n", args...)
}

func (w *snippetWriter) writeHMAC() {
	w.line(`import { createHmac, timingSafeEqual } from "node:crypto";`)
	w.line(``)
	w.line(`export function verify(secret, headers, rawBody) {`)
	w.writeVariables()

	key := "secret"
	if *w.spec.Key == "base64" {
		key = `Buffer.from(secret.replace("whsec_", ""), "base64")`
	}
	w.line(`  const signature = createHmac(%q, %s)`, strings.TrimPrefix(*w.spec.Algorithm, "hmac-"), key)
	for i, text := range strings.Split(*w.spec.SignedText, "{body}") {
		if i > 0 {
			w.line(`    .update(rawBody)`)
		}
		if text != "" {
			w.line(`    .update(%s)`, javaScriptTemplate(text))
		}
	}

	encoding, isUpperCase := strings.CutSuffix(*w.spec.Encoding, "-upper")
	if isUpperCase {
		w.line(`    .digest(%q).toUpperCase();`, encoding)
	} else {
		w.line(`    .digest(%q);`, encoding)
	}

	w.line(`  const expected = Buffer.from(%s);`, javaScriptTemplate(*w.spec.Format))
	w.line(`  return %s.map((text) => Buffer.from(text))`, w.givenSignatures())
	w.line(`    .some((one) => one.length === expected.length && timingSafeEqual(one, expected));`)
	w.line(`}`)
}

func (w *snippetWriter) writeEd25519() {
	signedText := strings.ReplaceAll(*w.spec.SignedText, "{body}", "{rawBody}")
	before, after, _ := strings.Cut(*w.spec.Ed25519Format, "{signature}")
	encoding := strings.TrimSuffix(*w.spec.Encoding, "-upper")

	w.line(`import crypto from "node:crypto";`)
	w.line(``)
	w.line(`export function verify(publicKey, headers, rawBody) {`)
	w.writeVariables()
	w.line(`  const x = Buffer.from(publicKey.replace("whpk_", ""), "base64").toString("base64url");`)
	w.line(`  const key = { key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" };`)
	w.line(`  const signed = Buffer.from(%s);`, javaScriptTemplate(signedText))
	w.line(`  return %s.map((one) => one.slice(%s.length, one.length - %d))`,
		w.givenSignatures(), javaScriptTemplate(before), len(after))
	w.line(`    .some((text) => crypto.verify(null, signed, key, Buffer.from(text, %q)));`, encoding)
	w.line(`}`)
}

// writeVariables declares the header's value as "given", and a variable for each placeholder.
// If the time is signed, the code also rejects a request whose time is more than five minutes off.
func (w *snippetWriter) writeVariables() {
	w.line(`  const given = headers[%q] ?? "";`, strings.ToLower(w.header))

	placeholders := placeholder.FindAllString(*w.spec.SignedText+*w.spec.Lead+*w.spec.Format, -1)
	slices.Sort(placeholders)
	for _, written := range slices.Compact(placeholders) {
		name := strings.Trim(written, "{}")
		if name != bodySlot && name != signatureSlot {
			w.line(`  const %s = %s;`, name, w.findValue(name))
		}
	}

	if strings.Contains(*w.spec.SignedText, "{timestamp}") {
		w.line(`  if (!(Math.abs(Date.now() / 1000 - timestamp) <= 300)) return false;`)
	}
}

// findValue returns the JavaScript that finds a value in a request.
// It looks in the signature's own header, then in the other headers, and then in the body.
func (w *snippetWriter) findValue(name string) string {
	before, _, isInOwnHeader := strings.Cut(*w.spec.Lead+*w.spec.Format, "{"+name+"}")
	if isInOwnHeader {
		// The label is the literal text before the value, such as "t=".
		label := before[strings.LastIndexByte(before, '}')+1:]
		escaped := strings.ReplaceAll(regexp.QuoteMeta(label), "/", `\/`)
		return fmt.Sprintf(`given.match(/%s([\w-]+)/)?.[1]`, escaped)
	}

	for _, header := range w.profile.headers {
		if header.value.isOnly(name) {
			return fmt.Sprintf("headers[%q]", strings.ToLower(header.name))
		}
	}

	for _, field := range w.profile.spec.Fields {
		if field.Value == name {
			return fmt.Sprintf("JSON.parse(rawBody)[%q]", field.Name)
		}
	}
	return fmt.Sprintf("JSON.parse(rawBody)[%q]", name)
}

// givenSignatures returns the JavaScript for the list of the signatures in the header, each in its format.
func (w *snippetWriter) givenSignatures() string {
	given := "given"
	if *w.spec.Lead != "" {
		given += ".replace(" + javaScriptTemplate(*w.spec.Lead) + `, "")`
	}
	if *w.spec.Overlap == overlapAll {
		return given + ".split(" + javaScriptTemplate(*w.spec.Separator) + ")"
	}
	return "[" + given + "]"
}

var toJavaScript = strings.NewReplacer(`\`, `\\`, "`", "\\`", "{", "${")

// javaScriptTemplate turns a profile's template into a template literal. Each placeholder becomes a variable.
func javaScriptTemplate(text string) string {
	return "`" + toJavaScript.Replace(text) + "`"
}
