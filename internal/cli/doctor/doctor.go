// Package doctor says what in a server's settings and surroundings would hurt in production.
package doctor

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/server"
)

// Verdict is how bad a finding is.
type Verdict string

// The verdicts. A Problem loses events or stops the service, and Unknown is for what cannot be seen from here.
const (
	Fine    Verdict = "ok"
	Unknown Verdict = "unknown"
	Warning Verdict = "warning"
	Problem Verdict = "problem"
)

// Finding is the result of one check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

func found(check string, verdict Verdict, format string, values ...any) Finding {
	return Finding{Check: check, Verdict: verdict, Detail: fmt.Sprintf(format, values...)}
}

func (f Finding) mendBy(format string, values ...any) Finding {
	f.Remedy = fmt.Sprintf(format, values...)
	return f
}

// examination is all that is known, from which each check judges.
type examination struct {
	*server.Survey
	settings server.Settings
	nodes    int
	// disk is the data directory's, and nil on PostgreSQL.
	disk *disk
	// isClockSet says whether a time service keeps it, and is nil where the system does not tell.
	isClockSet *bool
	now        time.Time
}

// Examine checks an installation of so many nodes. It sends nothing, takes no message, and leaves nothing behind.
func Examine(ctx context.Context, settings server.Settings, nodes int) []Finding {
	survey, err := server.Look(ctx, settings)
	if err != nil {
		return []Finding{found("settings", Problem, "%v", err).mendBy("Correct it: the server does not start with it.")}
	}
	e := &examination{Survey: survey, settings: settings, nodes: nodes, isClockSet: isClockSet(), now: time.Now()}
	if settings.DatabaseURL == "" {
		e.disk = measureDisk(settings.DataDir)
	}
	return e.findings()
}

func (e *examination) findings() []Finding {
	return slices.Concat(e.storage(), []Finding{e.clock(), e.openFiles(), e.exposure()}, e.certificate(), []Finding{e.guard(), e.mail()}, e.sources())
}

func (e *examination) clock() Finding {
	const check, remedy = "clock", "Run a time service, such as chrony, on every node and on the database. Receivers refuse signatures that are five minutes off."
	switch database := e.Database; {
	case database != nil && database.Postgres != nil && database.Postgres.ClockLead.Abs() > time.Second:
		return found(check, Warning, "It is at least %s apart from the database's.", database.Postgres.ClockLead.Abs().Truncate(time.Second)).mendBy(remedy)
	case database != nil && database.Newest.Sub(e.now) > time.Minute:
		return found(check, Warning, "The newest event was accepted at %s, which by this clock is yet to come.", database.Newest.UTC().Format(time.RFC3339)).mendBy(remedy)
	case e.isClockSet == nil:
		return found(check, Unknown, "The system does not say whether a time service keeps it.").mendBy(remedy)
	case !*e.isClockSet:
		return found(check, Warning, "The kernel says that no time service keeps it.").mendBy(remedy)
	}
	return found(check, Fine, "A time service keeps it.")
}

func (e *examination) openFiles() Finding {
	if e.OpenFiles < server.AdvisedOpenFiles {
		return found("open files", Warning, "The limit is %d, so fewer requests are served and sent at once.", e.OpenFiles).
			mendBy("Raise it to %d or more, with ulimit -n or LimitNOFILE.", server.AdvisedOpenFiles)
	}
	return found("open files", Fine, "The limit is %d.", e.OpenFiles)
}

func (e *examination) exposure() Finding {
	const check = "address"
	host, _, _ := net.SplitHostPort(e.settings.Listen) // the settings have been checked
	proxies, _ := hook.ParseNetworks("", e.settings.TrustedProxies)
	public, _ := url.Parse(e.settings.PublicURL)
	hasTLS, isLocal := e.Certificate != nil, host == "localhost" || net.ParseIP(host).IsLoopback()
	switch {
	case !hasTLS && !isLocal && public.Scheme != "https":
		return found(check, Warning, "It serves plain HTTP on %s, and --public-url names no https address before it.", e.settings.Listen).mendBy("Set --tls-cert and --tls-key, or put a TLS proxy in front. Then set --public-url.")
	case e.settings.PublicURL == "":
		return found(check, Warning, "Portal links and the links in mail lead to %s.", e.settings.Listen).mendBy("Set --public-url to the address that your customers reach.")
	case public.Scheme != "https":
		return found(check, Warning, "Portal links lead to %s, without TLS.", e.settings.PublicURL).mendBy("Set --public-url to an https address.")
	case slices.ContainsFunc(proxies, func(network netip.Prefix) bool { return network.Bits() == 0 }):
		return found(check, Warning, "Every caller is trusted as a proxy, and so can choose the address that the audit log and the limit on bad keys see.").mendBy("Name only the proxies' network in --trusted-proxies.")
	case !hasTLS && len(proxies) == 0:
		return found(check, Warning, "Behind a proxy, the audit log and the limit on bad keys see only the proxy's address.").mendBy("Name its network in --trusted-proxies.")
	}
	return found(check, Fine, "Links lead to %s.", e.settings.PublicURL)
}

func (e *examination) certificate() []Finding {
	const check, renew = "certificate", "Renew it. The server reads the new files by itself."
	if e.Certificate == nil {
		return nil
	}
	public, _ := url.Parse(e.settings.PublicURL)
	left, expiry := e.Certificate.NotAfter.Sub(e.now), e.Certificate.NotAfter.UTC().Format(time.RFC3339)
	switch host := public.Hostname(); {
	case left < 0:
		return []Finding{found(check, Problem, "It expired at %s.", expiry).mendBy(renew)}
	case left < 7*24*time.Hour:
		return []Finding{found(check, Warning, "It expires at %s.", expiry).mendBy(renew)}
	case host != "" && e.Certificate.VerifyHostname(host) != nil:
		return []Finding{found(check, Warning, "It is not for %s, the host of --public-url.", host).mendBy("Get one for that name, unless a proxy in front has it.")}
	}
	return []Finding{found(check, Fine, "It holds until %s.", expiry)}
}

func (e *examination) guard() Finding {
	const check = "address guard"
	switch networks, _ := hook.ParseNetworks("", e.settings.AllowNetworks); { // which have been checked
	case len(networks) > 0:
		return found(check, Warning, "Every org's webhooks can reach %v.", networks).mendBy("Drop --allow-networks, and set allow_networks on only the orgs that need it.")
	case e.settings.AllowHTTP:
		return found(check, Warning, "Events may be sent without TLS.").mendBy("Drop --allow-http.")
	}
	return found(check, Fine, "It is on, and TLS is required.")
}

func (e *examination) mail() Finding {
	switch {
	case e.MailError != nil:
		return found("mail", Problem, "%v", e.MailError).mendBy("Check the host, the port and the password in --smtp-url.")
	case e.settings.AlertsOrg != "" && e.DatabaseError == nil && (e.Database == nil || !e.Database.HasOrg):
		return found("mail", Warning, "There is no org %q for --alerts-org.", e.settings.AlertsOrg).mendBy("Create it, or correct the name.")
	case e.settings.SMTPURL != "":
		return found("mail", Fine, "The server answers and lets Arauto in. No mail was sent.")
	case e.settings.AlertsOrg != "":
		return found("mail", Fine, "There is none; alerts go to --alerts-org.")
	}
	return found("mail", Warning, "No customer is told when a webhook fails.").mendBy("Set --smtp-url and --mail-from, or --alerts-org.")
}

func (e *examination) sources() (findings []Finding) {
	for _, name := range slices.Sorted(maps.Keys(e.Sources)) {
		finding := found("source "+name, Fine, "It is there. No message was taken.")
		if err := e.Sources[name]; err != nil {
			finding = found(finding.Check, Problem, "%v", err).mendBy("Check its address, its credentials and their rights, and that the queue, topic or table exists.")
		}
		findings = append(findings, finding)
	}
	return findings
}
