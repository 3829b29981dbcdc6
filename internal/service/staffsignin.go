package service

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// CommandSessionLifetime is how long a session from "arauto login" lasts.
	CommandSessionLifetime = 4 * time.Hour
	// loginCodeLifetime is how long the command line has to exchange its code for a session.
	loginCodeLifetime = 2 * time.Minute
	// commandTokenPrefix starts the token of such a session. Unlike a browser's token, it works as an API key.
	commandTokenPrefix = "arauto_staff_"
)

// These errors reject a person whom the identity provider has authenticated.
var (
	ErrNoRole error = hook.Errorf(hook.CodeForbidden, "neither your groups nor your verified mail address have a role here")
	ErrBarred error = hook.Errorf(hook.CodeForbidden, "your access has been removed; an owner can restore it")
)

// SignIn starts a browser's session for a person whose identity the caller has verified with the provider.
// The session's token is tokenPrefix and then random text.
func (s *Staff) SignIn(ctx context.Context, person hook.Identity, tokenPrefix string, from netip.Addr) (*Session, error) {
	caller, err := s.admit(ctx, person, from)
	if err != nil {
		return nil, err
	}
	return commit(ctx, s.options, caller, inInstallation(auth.SignedIn), func(tx *change) (*Session, error) {
		return tx.signIn(tx.newSession(), tokenPrefix)
	})
}

// StartCommandLogin is [Staff.SignIn] for the command line. It returns a code, which the browser passes to the command.
// As in PKCE, the challenge is the hash of a verifier, and the code works only together with that verifier.
func (s *Staff) StartCommandLogin(ctx context.Context, person hook.Identity, challenge string, from netip.Addr) (string, error) {
	caller, err := s.admit(ctx, person, from)
	if err != nil {
		return "", err
	}

	code := rand.Text()
	_, err = commit(ctx, s.options, caller, inInstallation(auth.SignedIn), func(tx *change) (*noResult, error) {
		link := tx.newSession()
		link.IsLink = true
		link.Lifetime = CommandSessionLifetime
		link.Digest = hook.DigestKey(loginToken(code, challenge))
		link.ExpiresAt = tx.Now().Add(loginCodeLifetime)
		tx.skipAudit("the session is audited when the code is exchanged")
		return &noResult{}, tx.Sessions().Create(link)
	})
	if err != nil {
		return "", fmt.Errorf("store the login code: %w", err)
	}
	return code, nil
}

// FinishCommandLogin uses up a code from [Staff.StartCommandLogin], and starts its session.
func (s *Staff) FinishCommandLogin(ctx context.Context, code, verifier string, from netip.Addr) (*Session, error) {
	hash := sha256.Sum256([]byte(verifier))
	token := loginToken(code, base64.RawURLEncoding.EncodeToString(hash[:]))

	session, err := s.options.redeem(ctx, token, unusedLoginCode, commandTokenPrefix, from)
	if isNotFound(err) {
		return nil, hook.Errorf(hook.CodeUnauthenticated, "the login code is unknown, used or expired; run arauto login again")
	}
	return session, err
}

func loginToken(code, challenge string) string { return code + "." + challenge }

// admit stores the identity that the provider returned. If the person may sign in, admit returns them as a caller.
func (s *Staff) admit(ctx context.Context, person hook.Identity, from netip.Addr) (*Caller, error) {
	if person.Issuer == "" {
		return nil, hook.Invalid("iss", "is missing")
	}
	if err := hook.CheckName("sub", person.Subject); err != nil {
		return nil, err
	}
	person.Name = hook.Printable(person.Name, hook.MaxNameBytes)
	person.VerifiedEmail = auth.FoldEmail(hook.Printable(person.VerifiedEmail, hook.MaxNameBytes))
	person.Groups = s.options.Roles.KnownGroups(person.Groups)

	member, err := commit(ctx, s.options, system(), inInstallation(auth.SignedIn), func(tx *change) (*hook.StaffMember, error) {
		tx.skipAudit("the session that follows is audited")
		return s.saveMember(tx.Tx, person)
	})
	if err != nil {
		return nil, err
	}
	if len(s.options.Roles.Of(&member.Identity)) == 0 {
		return nil, ErrNoRole
	}
	return &Caller{Principal: s.options.Roles.ForStaff(member), from: from}, nil
}

// saveMember creates or updates the staff member for an identity. It does not store an unknown person who has no role.
// It does update a known person who has lost every role, so that their other sessions lose their rights too.
func (s *Staff) saveMember(tx *store.Tx, person hook.Identity) (*hook.StaffMember, error) {
	// A barred person must not regain access with a new account at the provider.
	isBarred, err := tx.Staff().IsEmailBarred(person.VerifiedEmail)
	if err != nil {
		return nil, fmt.Errorf("look for a bar: %w", err)
	}
	if isBarred {
		return nil, ErrBarred
	}
	hasRole := len(s.options.Roles.Of(&person)) > 0

	member, err := tx.Staff().WithSubject(person.Issuer, person.Subject)
	if isNotFound(err) {
		if !hasRole {
			return nil, ErrNoRole
		}
		member = &hook.StaffMember{ID: hook.NewStaffID(), Identity: person, CreatedAt: tx.Now(), SignedInAt: tx.Now()}
		return member, tx.Staff().Create(member)
	}
	if err != nil {
		return nil, fmt.Errorf("look for the person: %w", err)
	}
	if member.IsBarred() {
		return nil, ErrBarred
	}

	member.Identity = person
	if hasRole {
		member.SignedInAt = tx.Now()
	}
	return member, tx.Staff().Save(member)
}
