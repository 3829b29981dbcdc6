package doctor

import (
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// The checks in this file ignore errors from parsing a setting, because server.Look has validated the settings.

// certificateWarningPeriod is how long before its expiry a certificate gets a warning.
const certificateWarningPeriod = 7 * 24 * time.Hour

// checkAddress checks how customers reach the server.
func (f *facts) checkAddress() Finding {
	const address = check("address")
	settings := f.settings
	listenHost, _, _ := net.SplitHostPort(settings.Listen)
	proxies, _ := hook.ParseNetworks("", settings.TrustedProxies)
	publicURL, _ := url.Parse(settings.PublicURL)

	hasTLS := f.Certificate != nil
	isLocal := listenHost == "localhost" || net.ParseIP(listenHost).IsLoopback()
	trustsEveryone := slices.ContainsFunc(proxies, func(network netip.Prefix) bool { return network.Bits() == 0 })

	switch {
	case !hasTLS && !isLocal && publicURL.Scheme != "https":
		return address.warning("It serves plain HTTP on %s, and --public-url is not an https address.", settings.Listen).
			withRemedy("Set --tls-cert and --tls-key, or put a TLS proxy in front. Then set --public-url.")
	case settings.PublicURL == "":
		return address.warning("Portal links and the links in mail lead to %s.", settings.Listen).
			withRemedy("Set --public-url to the address that your customers reach.")
	case publicURL.Scheme != "https":
		return address.warning("Portal links lead to %s, without TLS.", settings.PublicURL).
			withRemedy("Set --public-url to an https address.")
	case trustsEveryone:
		return address.warning("Every caller is trusted as a proxy, " +
			"and so can choose the address that the audit log and the limit on bad keys see.").
			withRemedy("Name only the proxies' network in --trusted-proxies.")
	case !hasTLS && len(proxies) == 0:
		return address.warning("Behind a proxy, the audit log and the limit on bad keys see only the proxy's address.").
			withRemedy("Name the proxy's network in --trusted-proxies.")
	default:
		return address.fine("Links lead to %s.", settings.PublicURL)
	}
}

func (f *facts) checkCertificate() Finding {
	const certificate = check("certificate")
	const renew = "Renew it. The server reads the new files by itself."
	publicURL, _ := url.Parse(f.settings.PublicURL)
	host := publicURL.Hostname()
	timeLeft := f.Certificate.NotAfter.Sub(f.now)
	expiry := f.Certificate.NotAfter.UTC().Format(time.RFC3339)

	switch {
	case timeLeft < 0:
		return certificate.problem("It expired at %s.", expiry).withRemedy(renew)
	case timeLeft < certificateWarningPeriod:
		return certificate.warning("It expires at %s.", expiry).withRemedy(renew)
	case host != "" && f.Certificate.VerifyHostname(host) != nil:
		return certificate.warning("It is not for %s, the host of --public-url.", host).
			withRemedy("Get a certificate for that name, unless a proxy in front has one.")
	default:
		return certificate.fine("It is valid until %s.", expiry)
	}
}

// checkAddressGuard checks what the webhooks may reach.
func (f *facts) checkAddressGuard() Finding {
	const guard = check("address guard")
	networks, _ := hook.ParseNetworks("", f.settings.AllowNetworks)

	switch {
	case len(networks) > 0:
		return guard.warning("Every org's webhooks can reach %v.", networks).
			withRemedy("Remove --allow-networks, and set allow_networks on only the orgs that need it.")
	case f.settings.AllowHTTP:
		return guard.warning("Events may be sent without TLS.").withRemedy("Remove --allow-http.")
	default:
		return guard.fine("It is on, and TLS is required.")
	}
}

// checkMail checks that someone is told when a webhook fails.
func (f *facts) checkMail() Finding {
	const mail = check("mail")
	alertsOrg := f.settings.AlertsOrg
	alertsOrgExists := f.Database != nil && f.Database.HasOrg

	switch {
	case f.MailError != nil:
		return mail.problem("%v", f.MailError).withRemedy("Check the host, the port and the password in --smtp-url.")
	case alertsOrg != "" && f.DatabaseError == nil && !alertsOrgExists:
		return mail.warning("There is no org %q for --alerts-org.", alertsOrg).
			withRemedy("Create it, or correct the name.")
	case f.settings.SMTPURL != "":
		return mail.fine("The mail server responds and accepts Arauto's login. No mail was sent.")
	case alertsOrg != "":
		return mail.fine("No mail server is set; alerts go to --alerts-org.")
	default:
		return mail.warning("No customer is told when a webhook fails.").
			withRemedy("Set --smtp-url and --mail-from, or --alerts-org.")
	}
}

func (f *facts) checkSources() []Finding {
	var findings []Finding
	for _, name := range slices.Sorted(maps.Keys(f.Sources)) {
		findings = append(findings, checkSource(name, f.Sources[name]))
	}
	return findings
}

func checkSource(name string, probeErr error) Finding {
	sourceCheck := check("source " + name)
	if probeErr != nil {
		return sourceCheck.problem("%v", probeErr).
			withRemedy("Check its address, its credentials and their rights, and that the queue, topic or table exists.")
	}
	return sourceCheck.fine("It can be reached. No message was taken.")
}
