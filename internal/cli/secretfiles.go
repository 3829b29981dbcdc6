package cli

import (
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
)

// readSecretFiles fills each flag that another's holds tag names, from the file that that one gives.
func readSecretFiles(flags []*kong.Flag) error {
	for _, file := range flags {
		secret := flagNamed(flags, file.Tag.Get("holds"))
		if secret == nil || file.Target.String() == "" {
			continue
		}
		if secret.Target.String() != "" {
			return fmt.Errorf("--%s and --%s are both set, here, in a variable or in the settings file; give only one", secret.Name, file.Name)
		}
		text, err := textfile.ReadSecret(file.Target.String())
		if err != nil {
			return fmt.Errorf("--%s: %w", file.Name, err)
		}
		secret.Target.SetString(text)
	}
	return nil
}
