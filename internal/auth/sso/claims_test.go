package sso

import (
	"encoding/json"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestGoogleVerifiesOnlyTheAddressesThatItControls(t *testing.T) {
	tests := []struct{ name, claims, want string }{
		{"a Workspace account", `{"email":"a@example.com","email_verified":true,"hd":"example.com"}`, "a@example.com"},
		{"a Gmail account", `{"email":"a@gmail.com","email_verified":true}`, "a@gmail.com"},
		{"a personal account with a company's address", `{"email":"a@example.com","email_verified":true}`, ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var read claims
			expect.NoError(t, json.Unmarshal([]byte(test.claims), &read))
			expect.Equal(t, read.verifiedEmail(googleIssuer), test.want)
		})
	}
}
