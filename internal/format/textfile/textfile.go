// Package textfile reads text as editors save it: UTF-8 with or without a byte
// order mark, or the UTF-16 that Windows tools write.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns saved as UTF-8 with no byte order mark.
func NewReader(saved io.Reader) io.Reader {
	return transform.NewReader(saved, unicode.BOMOverride(transform.Nop))
}

// Line is a line of text, and its number in the file.
type Line struct {
	Number int
	Text   []byte
}

// Lines yields the lines that are not blank, of up to maxBytes each. An error is the last thing that it yields.
func Lines(saved io.Reader, maxBytes int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner, number := bufio.NewScanner(NewReader(saved)), 1
		scanner.Buffer(nil, maxBytes)
		for ; scanner.Scan(); number++ {
			if text := bytes.TrimSpace(scanner.Bytes()); len(text) > 0 && !yield(Line{number, bytes.Clone(text)}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{}, fmt.Errorf("line %d is longer than the limit of %d MiB", number, maxBytes>>20))
		} else if err != nil {
			yield(Line{}, err)
		}
	}
}

// Read returns the whole of a file, as [NewReader] gives it.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(NewReader(file))
}

// ReadSecret returns the one line that a file holds, without the space around it. Its errors quote none of it.
func ReadSecret(path string) (string, error) {
	text, err := Read(path)
	switch text = bytes.TrimSpace(text); {
	case err != nil:
		return "", err
	case len(text) == 0:
		return "", fmt.Errorf("%s is empty", path)
	case bytes.ContainsAny(text, "\r\n"):
		return "", fmt.Errorf("%s has several lines; it must hold the value alone", path)
	}
	return string(text), nil
}
