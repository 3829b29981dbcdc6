package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
)

const (
	progressInterval = time.Second
	progressBarWidth = 30
)

// progress reports the progress of a long operation. It writes at most one line a second, so a short operation prints
// nothing.
type progress struct {
	terminal     *Terminal
	nextReportAt time.Time
	// barIsShown is set once a bar has been drawn. Its line has no newline yet.
	barIsShown bool
}

func newProgress(terminal *Terminal) *progress {
	return &progress{terminal: terminal, nextReportAt: time.Now().Add(progressInterval)}
}

// report writes a line, unless the last line was written too recently.
func (p *progress) report(format string, args ...any) {
	now := time.Now()
	if now.After(p.nextReportAt) {
		p.terminal.notef(format+"\n", args...)
		p.nextReportAt = now.Add(progressInterval)
	}
}

// showBar draws a progress bar, which on a terminal replaces the previous bar.
// If the total is only a lower bound, it shows the count alone.
func (p *progress) showBar(done, total int64, isTotalKnown bool) {
	line := formatInt(done) + " so far"
	if isTotalKnown {
		filled := int(min(progressBarWidth, done*progressBarWidth/max(1, total)))
		bar := strings.Repeat("#", filled) + strings.Repeat(".", progressBarWidth-filled)
		line = fmt.Sprintf("[%s] %d of %d", bar, done, total)
	}

	file, isFile := p.terminal.Err.(*os.File)
	if !isFile || !isatty.IsTerminal(file.Fd()) {
		p.report("%s", line)
		return
	}
	p.terminal.notef("\r%s", line)
	p.barIsShown = true
}

// endBar ends the bar's line.
func (p *progress) endBar() {
	if p.barIsShown {
		p.terminal.notef("\n")
	}
}
