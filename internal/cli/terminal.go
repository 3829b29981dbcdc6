package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
)

// maxInputBytes is the limit on a file that a command reads whole.
const maxInputBytes = 16 << 20

// Terminal is where a command reads and writes.
type Terminal struct {
	In  io.Reader
	Out io.Writer
	Err io.Writer
}

// printf writes a result to standard output.
func (t *Terminal) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.Out, format, args...) }

// notef writes to standard error. It is for text that a person should see and a pipe should not.
func (t *Terminal) notef(format string, args ...any) { _, _ = fmt.Fprintf(t.Err, format, args...) }

// open opens a file, or standard input for "-".
func (t *Terminal) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(t.In), nil
	}
	return os.Open(path)
}

// readAll returns the exact bytes of a file, or of standard input for "-".
func (t *Terminal) readAll(path string) ([]byte, error) {
	input, err := t.open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()

	content, err := io.ReadAll(io.LimitReader(input, maxInputBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxInputBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxInputBytes>>20)
	}
	return content, nil
}

// readText is like readAll, but converts the text to UTF-8 without a byte order mark.
func (t *Terminal) readText(path string) ([]byte, error) {
	content, err := t.readAll(path)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(textfile.NewReader(bytes.NewReader(content)))
}

// readJSON returns a flag's value, or the file's contents if the value is @FILE. It checks that the text is JSON.
func (t *Terminal) readJSON(flag, value string) ([]byte, error) {
	text := []byte(value)
	if path, isFile := strings.CutPrefix(value, "@"); isFile {
		content, err := t.readText(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		text = content
	}

	err := json.Unmarshal(text, new(json.RawMessage))
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(text[:syntaxErr.Offset], []byte("\n"))
		return nil, fmt.Errorf("%s: is not valid JSON: line %d: %w", flag, line, syntaxErr)
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: is not UTF-8", flag)
	}
	return text, nil
}
