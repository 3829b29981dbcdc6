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

// explain classifies a failure, and returns a description for the receiver's owner.
func explain(ctx context.Context, err error, target *Target, timeout time.Duration) (fault, text string) {
	if errors.Is(err, guard.ErrLocalFailure) {
		return hook.LocalFailure, err.Error()
	}
	if failure, ok := errors.AsType[*tokenError](err); ok {
		causeFault, causeText := explain(ctx, failure.cause, target.route.tokens.target, timeout)
		if causeFault == hook.LocalFailure {
			return causeFault, causeText
		}
		return "token", "cannot get an OAuth2 token: " + causeText
	}
	if errors.Is(err, guard.ErrBlocked) {
		return "blocked", hook.Printable(err.Error(), maxErrorBytes)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return "timeout", fmt.Sprintf("timeout: no response within %s", timeout)
	}

	text = hook.Printable(describeConnectionError(err), maxErrorBytes)
	if target.url.Scheme == "https" {
		text += adviseOnTLS(err)
	}
	return "connection", text
}

// describeConnectionError returns a text that is safe to store and to show to a customer.
func describeConnectionError(err error) string {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "the connection was closed before a response came"
	}

	// net/http quotes a response that it cannot parse, and the response may echo the payload.
	text := err.Error()
	quotesResponse := strings.Contains(text, "transport connection broken") && strings.Contains(text, `"`)
	if quotesResponse || strings.Contains(text, "malformed") {
		return "the response is not valid HTTP"
	}

	// The text of a net.OpError includes the operator's local address, so keep only the innermost cause.
	for {
		opErr, ok := errors.AsType[*net.OpError](err)
		if !ok {
			return text
		}
		text = opErr.Op + ": " + opErr.Err.Error()
		err = opErr.Err
	}
}

// adviseOnTLS returns advice for an error that may be a failed TLS handshake, and "" for any other error. It matches
// the error's text, because crypto/tls has no types for these errors.
func adviseOnTLS(err error) string {
	const ciphers = "must enable a cipher suite with ECDHE and AES-GCM, or TLS 1.3"
	text := err.Error()
	switch {
	case strings.Contains(text, "tls: protocol version not supported"),
		strings.Contains(text, "tls: server selected unsupported protocol version"):
		return "; the server must enable TLS 1.2 or 1.3"
	case strings.Contains(text, "tls: handshake failure"),
		strings.Contains(text, "tls: insufficient security level"):
		return "; the server " + ciphers + "; if it has one, it may want a client certificate"
	case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.ECONNRESET):
		// In TLS 1.3 a server rejects a client after the handshake, and the connection reset may arrive before the TLS
		// alert. Some servers send no alert at all.
		return "; a receiver may do that when a client certificate is missing or rejected, or when it " + ciphers
	default:
		return ""
	}
}

// explainRedirect says where a redirect leads and what to do, or returns "" for any other response.
// Credentials and the query are left out, since the text is stored and mailed.
func explainRedirect(response *http.Response) string {
	if response.StatusCode/100 != 3 {
		return ""
	}

	text := "redirects are not followed; "
	location, err := response.Location()
	if err == nil && location.Host != "" {
		location.Fragment = ""
		shown, _, hasQuery := strings.Cut(hook.MaskURL(location.String()), "?")
		if hasQuery {
			shown += "?…"
		}
		text += hook.PointsTo + hook.Printable(shown, maxLocationBytes) + "; "
	}
	return text + "give the final URL, or make this URL respond without redirecting"
}
