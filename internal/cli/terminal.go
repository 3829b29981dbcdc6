package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"

	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
)

// Terminal is where a command reads and writes.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
}

func (t *Terminal) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.Out, format, args...) }

// notef writes what is meant for the person and not for a pipe.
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
	const maxBytes = 16 << 20
	input, err := t.open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	content, err := io.ReadAll(io.LimitReader(input, maxBytes+1))
	if len(content) > maxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 16 MiB", path)
	}
	return content, err
}

// readText is readAll for text, however it was saved.
func (t *Terminal) readText(path string) ([]byte, error) {
	content, err := t.readAll(path)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(textfile.NewReader(bytes.NewReader(content)))
}

// readJSON returns a flag's value, or for @FILE the file's.
func (t *Terminal) readJSON(flag, value string) (text []byte, err error) {
	if path, inFile := strings.CutPrefix(value, "@"); !inFile {
		text = []byte(value)
	} else if text, err = t.readText(path); err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, fmt.Errorf("%s: is not valid JSON: line %d: %w", flag, 1+bytes.Count(text[:fault.Offset], []byte("\n")), fault)
	}
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s: is not UTF-8", flag)
	}
	return text, nil
}

// progress writes a line a second at most, so that short work prints none.
type progress struct {
	terminal *Terminal
	nextAt   time.Time
	// isOpen is set while a bar stands on the last line.
	isOpen bool
}

func newProgress(terminal *Terminal) *progress {
	return &progress{terminal: terminal, nextAt: time.Now().Add(time.Second)}
}

func (p *progress) report(format string, args ...any) {
	if now := time.Now(); now.After(p.nextAt) {
		p.terminal.notef(format+"\n", args...)
		p.nextAt = now.Add(time.Second)
	}
}

// show draws a bar, on a terminal over the last one. Where the total is only a lower bound it shows the count alone.
func (p *progress) show(done, total int64, isTotalKnown bool) {
	const width = 30
	line := number(done) + " so far"
	if isTotalKnown {
		filled := int(done * width / max(1, total))
		line = fmt.Sprintf("[%s%s] %d of %d", strings.Repeat("#", filled), strings.Repeat(".", width-filled), done, total)
	}
	if file, isFile := p.terminal.Err.(*os.File); isFile && isatty.IsTerminal(file.Fd()) {
		p.terminal.notef("\r%s", line)
		p.isOpen = true
	} else {
		p.report("%s", line)
	}
}

func (p *progress) end() {
	if p.isOpen {
		p.terminal.notef("\n")
	}
}
