package console

import (
	"github.com/arauto-webhooks/arauto/internal/auth/sso"
)

const confirmCommandPath = ssoPath + "/confirm"

// commandLoginPage asks a person whether they have run "arauto login".
//
// A provider usually signs a known person in without a question. Without this page, one click on a link would give
// that person's session to any program that listens on their machine, such as another user's on a shared host.
type commandLoginPage struct {
	Fingerprint string
	// FormAddress is where the person's confirmation is posted.
	FormAddress string
	// ProviderAddress is empty until the person has confirmed.
	ProviderAddress string
}

func (commandLoginPage) templateName() string { return "command-login" }

// openCommandLogin moves the browser to the public URL, because the command may know the server by another address.
// The command itself also requests this page, to learn whether anyone can sign in.
func openCommandLogin(v *visit) error {
	command, err := sso.ParseCommandLogin(v.request.URL.Query())
	if err != nil {
		return err
	}
	if _, err := v.SSO.Discover(v.ctx); err != nil {
		return err
	}
	return v.redirect(v.PublicURL + confirmCommandPath + "?" + command.Query().Encode())
}

func showCommandLogin(v *visit) error {
	command, err := sso.ParseCommandLogin(v.request.URL.Query())
	if err != nil {
		return err
	}
	return v.render(commandLoginPage{
		Fingerprint: command.Fingerprint(),
		FormAddress: v.BasePath + confirmCommandPath + "?" + command.Query().Encode(),
	})
}

// confirmCommandLogin is the only way to start a sign-in for a command. [New] rejects a form from another site.
func confirmCommandLogin(v *visit) error {
	command, err := sso.ParseCommandLogin(v.request.URL.Query())
	if err != nil {
		return err
	}
	providerAddress, err := v.beginSignIn(command)
	if err != nil {
		return err
	}

	// The content security policy does not let a form's response redirect to another site. A refresh is allowed.
	v.w.Header().Set("Refresh", "0; url="+providerAddress)
	return v.render(commandLoginPage{ProviderAddress: providerAddress})
}
