package render

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Curl returns a command for a POSIX shell that repeats a request byte for byte.
func Curl(url string, headers hook.Headers, body string) string {
	var command strings.Builder

	// The body goes through the shell's built-in printf, because the system limits the length of curl's arguments.
	command.WriteString("printf " + shellQuote(printfFormat(body)) + " |\n")
	command.WriteString("  curl --globoff --data-binary @- --url " + shellQuote(url))
	for _, name := range headers.Names() {
		command.WriteString(" \\\n    -H " + shellQuote(name+": "+headers[name]))
	}
	return command.String()
}

func shellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// printfFormat returns a printf format that prints the text. It escapes printf's special characters, and characters
// that are not printable, which a terminal could interpret.
func printfFormat(text string) string {
	var format strings.Builder
	for position, letter := range text {
		looksLikeOption := position == 0 && letter == '-'
		switch {
		case letter == '%':
			format.WriteString("%%")
		case letter == '\\':
			format.WriteString(`\\`)
		case unicode.IsPrint(letter) && !looksLikeOption:
			format.WriteRune(letter)
		default:
			for _, b := range []byte(string(letter)) {
				fmt.Fprintf(&format, `\%03o`, b)
			}
		}
	}
	return format.String()
}
