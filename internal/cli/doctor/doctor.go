// Package doctor checks a server's settings and surroundings for things that would cause trouble in production.
package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/server"
)

// Severity says how bad a finding is.
type Severity string

const (
	// Fine means that the check passed.
	Fine Severity = "ok"
	// Unknown means that the fact cannot be seen from this machine.
	Unknown Severity = "unknown"
	// Warning means that the server works, but with a risk or a limit.
	Warning Severity = "warning"
	// Problem means that events may be lost, or that the service may stop.
	Problem Severity = "problem"
)

// Finding is the result of one check.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"verdict"`
	Detail   string   `json:"detail"`
	Remedy   string   `json:"remedy,omitempty"`
}

// check is the name of a check. Its methods create the check's findings.
type check string

func (c check) finding(severity Severity, format string, args ...any) Finding {
	return Finding{Check: string(c), Severity: severity, Detail: fmt.Sprintf(format, args...)}
}

func (c check) fine(format string, args ...any) Finding { return c.finding(Fine, format, args...) }

func (c check) unknown(format string, args ...any) Finding {
	return c.finding(Unknown, format, args...)
}

func (c check) warning(format string, args ...any) Finding {
	return c.finding(Warning, format, args...)
}

func (c check) problem(format string, args ...any) Finding {
	return c.finding(Problem, format, args...)
}

func (f Finding) withRemedy(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// facts are everything that the checks need. The checks do no I/O of their own, so a test can give them any facts.
type facts struct {
	*server.Survey
	settings server.Settings
	nodes    int
	// disk describes the data directory's disk. It is nil on PostgreSQL.
	disk *disk
	// isClockSynced says whether a time service keeps the clock right. It is nil if the system does not tell.
	isClockSynced *bool
	now           time.Time
}

// Examine checks an installation that has the given number of nodes. It sends no webhook or mail, takes no message
// from a source, and leaves nothing behind.
func Examine(ctx context.Context, settings server.Settings, nodes int) []Finding {
	survey, err := server.Look(ctx, settings)
	if err != nil {
		finding := check("settings").problem("%v", err).withRemedy("Correct it: the server does not start with it.")
		return []Finding{finding}
	}

	f := &facts{
		Survey:        survey,
		settings:      settings,
		nodes:         nodes,
		isClockSynced: isClockSynced(),
		now:           time.Now(),
	}
	if settings.DatabaseURL == "" {
		f.disk = measureDisk(settings.DataDir)
	}
	return f.findings()
}

func (f *facts) findings() []Finding {
	findings := f.checkStorage()
	findings = append(findings, f.checkRestore()...)
	if f.Database != nil && f.DatabaseError == nil {
		findings = append(findings, f.checkEncryption())
	}
	findings = append(findings, f.checkClock(), f.checkOpenFiles(), f.checkAddress())
	if f.Certificate != nil {
		findings = append(findings, f.checkCertificate())
	}
	findings = append(findings, f.checkAddressGuard(), f.checkMail())
	findings = append(findings, f.checkSignOn()...)
	return append(findings, f.checkSources()...)
}
