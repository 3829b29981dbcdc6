// Package textfile reads text in the encodings that editors save it in: UTF-8 with or without a byte order mark, or
// the UTF-16 that Windows tools write.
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

// NewReader returns a reader that converts its input to UTF-8 without a byte order mark.
func NewReader(input io.Reader) io.Reader {
	return transform.NewReader(input, unicode.BOMOverride(transform.Nop))
}

// Line is a line of text, with its number in the file.
type Line struct {
	Number int
	Text   []byte
}

// Lines yields the lines that are not blank, without the spaces around them. It stops after the first error.
// A line that is longer than maxBytes is an error.
func Lines(input io.Reader, maxBytes int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(NewReader(input))
		scanner.Buffer(nil, maxBytes)

		number := 0
		for scanner.Scan() {
			number++
			text := bytes.TrimSpace(scanner.Bytes())
			if len(text) == 0 {
				continue
			}
			if !yield(Line{Number: number, Text: bytes.Clone(text)}, nil) {
				return
			}
		}

		err := scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("line %d is longer than the limit of %d MiB", number+1, maxBytes>>20)
		}
		if err != nil {
			yield(Line{}, err)
		}
	}
}

// Read returns a whole file, converted as by [NewReader].
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(NewReader(file))
}

// ReadSecret returns the single line that a file contains, without the spaces around it.
// Its errors never quote the file's contents.
func ReadSecret(path string) (string, error) {
	text, err := Read(path)
	if err != nil {
		return "", err
	}

	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return "", fmt.Errorf("%s is empty", path)
	}
	if bytes.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("%s has several lines; it must contain only the value", path)
	}
	return string(text), nil
}
