package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// ErrIncompleteExport means that an export has ended early or was changed on its way. What was written must not be used.
var ErrIncompleteExport = errors.New("the export is incomplete")

// exportIdleTimeout is how long an export may send nothing. An export has no overall time limit.
const exportIdleTimeout = 2 * time.Minute

// ExportSummary is the last line of a complete export.
type ExportSummary struct {
	// Lines and SHA256 describe all the lines before the last one.
	Lines  int64  `json:"lines"`
	SHA256 string `json:"sha256"`
	// Counts has the number of lines of each kind.
	Counts map[string]int64 `json:"counts"`
	// Omitted lists the kinds of line that the key may not read.
	Omitted   []string  `json:"omitted,omitzero"`
	StartedAt time.Time `json:"started_at"`
}

// ExportOrg writes all of an org's data to w as JSON Lines, without secrets. The org is named as for [Client.WithOrg].
// It writes the last line only if that line matches all the others, and otherwise returns [ErrIncompleteExport].
// It is not retried. If the org is already being exported, the error has the status 429.
func (c *Client) ExportOrg(ctx context.Context, org string, w io.Writer) (*ExportSummary, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(exportIdleTimeout, func() {
		cancel(fmt.Errorf("the server has sent nothing for %s", exportIdleTimeout))
	})
	defer idle.Stop()

	request, err := c.newRequest(ctx, http.MethodGet, orgPath(org)+"/export", c.newHeader(http.MethodGet), nil)
	if err != nil {
		return nil, err
	}
	unlimited := *c.http
	unlimited.Timeout = 0
	response, err := unlimited.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, c.maxResponseBytes)) // The status is enough for the error.
		return nil, newError(response, text)
	}

	lines := bufio.NewScanner(idleReader{reader: response.Body, timer: idle})
	lines.Buffer(nil, int(c.maxResponseBytes))
	lines.Split(scanWholeLines)
	return copyExport(w, lines)
}

// idleReader runs its timer only during a read, so that a slow writer does not count against the server.
type idleReader struct {
	reader io.Reader
	timer  *time.Timer
}

func (r idleReader) Read(into []byte) (int, error) {
	r.timer.Reset(exportIdleTimeout)
	defer r.timer.Stop()
	return r.reader.Read(into)
}

// scanWholeLines is a [bufio.SplitFunc] that keeps each newline, and drops a last line that has none.
func scanWholeLines(data []byte, _ bool) (advance int, line []byte, err error) {
	length := bytes.IndexByte(data, '\n') + 1
	if length == 0 {
		return 0, nil, nil
	}
	return length, data[:length], nil
}

func copyExport(w io.Writer, lines *bufio.Scanner) (*ExportSummary, error) {
	hash := sha256.New()
	var count int64
	for lines.Scan() {
		line := lines.Bytes()
		if bytes.HasPrefix(line, []byte(`{"kind":"error"`)) {
			var problem struct{ Detail string }
			_ = json.Unmarshal(line, &problem) // The export has failed even if the detail cannot be read.
			return nil, fmt.Errorf("%w: %s", ErrIncompleteExport, problem.Detail)
		}
		if bytes.HasPrefix(line, []byte(`{"kind":"end"`)) {
			return finishExport(w, line, count, hash.Sum(nil))
		}

		if _, err := w.Write(line); err != nil {
			return nil, fmt.Errorf("write the export: %w", err)
		}
		hash.Write(line)
		count++
	}

	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrIncompleteExport, err)
	}
	return nil, fmt.Errorf("%w: the response has ended before its last line", ErrIncompleteExport)
}

// finishExport checks the last line against the count and the hash of the other lines, and then writes it.
func finishExport(w io.Writer, line []byte, count int64, hash []byte) (*ExportSummary, error) {
	summary := new(ExportSummary)
	if err := json.Unmarshal(line, summary); err != nil {
		return nil, fmt.Errorf("%w: its last line is malformed: %w", ErrIncompleteExport, err)
	}
	if summary.Lines != count || summary.SHA256 != hex.EncodeToString(hash) {
		return nil, fmt.Errorf("%w: its lines do not match the checksum in its last line", ErrIncompleteExport)
	}
	if _, err := w.Write(line); err != nil {
		return nil, fmt.Errorf("write the export: %w", err)
	}
	return summary, nil
}
