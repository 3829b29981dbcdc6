package httppost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	maxErrorBytes    = 300
	maxLocationBytes = 200
)

// explain words a failure for the receiver's owner.
func explain(ctx context.Context, err error, target *Target, timeout time.Duration) (fault, text string) {
	if errors.Is(err, guard.ErrOwnFault) {
		return hook.OwnFault, err.Error()
	}
	if failure, ok := errors.AsType[*tokenError](err); ok {
		if fault, text = explain(ctx, failure.cause, target.route.tokens.target, timeout); fault == hook.OwnFault {
			return fault, text
		}
		return "token", "cannot get an OAuth2 token: " + text
	}
	fault, text = "connection", err.Error()
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, guard.ErrBlocked):
		fault = "blocked"
	case errors.Is(ctx.Err(), context.DeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		fault, text = "timeout", fmt.Sprintf("timeout: no answer within %s", timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		text = "the connection was closed before an answer came"
	case strings.Contains(text, "transport connection broken") && strings.Contains(text, `"`), strings.Contains(text, "malformed"):
		text = "the answer is not valid HTTP" // net/http quotes it, and it may echo the payload
	case isNetwork: // its own text names the operator's side of the connection
		for inner := network; isNetwork; inner, isNetwork = errors.AsType[*net.OpError](inner.Err) {
			text = inner.Op + ": " + inner.Err.Error()
		}
	}
	if text = hook.Printable(text, maxErrorBytes); fault == "connection" && target.url.Scheme == "https" {
		text += adviseOnTLS(err)
	}
	return fault, text
}

// adviseOnTLS says what to change where a handshake may have failed. It reads texts, since crypto/tls has no types for these.
func adviseOnTLS(err error) string {
	const ciphers = "must enable a cipher suite with ECDHE and AES-GCM, or TLS 1.3"
	switch text := err.Error(); {
	case strings.Contains(text, "tls: protocol version not supported"), strings.Contains(text, "tls: server selected unsupported protocol version"):
		return "; the server must enable TLS 1.2 or 1.3"
	case strings.Contains(text, "tls: handshake failure"), strings.Contains(text, "tls: insufficient security level"):
		return "; the server " + ciphers + "; if it has one, it may want a client certificate"
	// Under TLS 1.3 a server refuses a client after the handshake, and its closing may overtake its reason. Some give no reason at all.
	case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		return "; a receiver may do that when it misses or refuses a client certificate, or when it " + ciphers
	}
	return ""
}

// explainRedirect says where a redirect leads and what to do, or "" for any other answer.
// Credentials and the query are left out, since the text is stored and mailed.
func explainRedirect(response *http.Response) string {
	if response.StatusCode/100 != 3 {
		return ""
	}
	text := "redirects are not followed; "
	if location, err := response.Location(); err == nil && location.Host != "" {
		location.Fragment = ""
		shown, _, hasQuery := strings.Cut(hook.MaskURL(location.String()), "?")
		if hasQuery {
			shown += "?…"
		}
		text += hook.PointsTo + hook.Printable(shown, maxLocationBytes) + "; "
	}
	return text + "give the final URL, or have this one answer without redirecting"
}
