package render

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Curl returns a command, for a POSIX shell, that makes a request again byte for byte.
func Curl(url string, headers hook.Headers, body string) string {
	// The body goes through the shell's own printf, since an argument to curl could not be as long.
	lines := []string{"printf " + quote(printfFormat(body)) + " |\n  curl --globoff --data-binary @- --url " + quote(url)}
	for _, name := range headers.Names() {
		lines = append(lines, "-H "+quote(name+": "+headers[name]))
	}
	return strings.Join(lines, " \\\n    ")
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// printfFormat escapes what printf would read as its own, and what a terminal would act on.
func printfFormat(text string) string {
	var format strings.Builder
	for at, r := range text {
		switch {
		case r == '%', r == '\\':
			format.WriteString(string([]rune{r, r}))
		case unicode.IsPrint(r) && (at > 0 || r != '-'):
			format.WriteRune(r)
		default:
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&format, `\%03o`, b)
			}
		}
	}
	return format.String()
}
