package cli

import (
	"fmt"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
)

// A setting is a flag of arauto serve. It can also be given as an ARAUTO_ variable or in the settings file, and the
// other commands that work on an installation read it in the same ways.

// configFlag is embedded by the commands that work on an installation, so that one file serves all of them.
type configFlag struct {
	Config string `placeholder:"FILE" help:"TOML file of settings, profiles, sources and roles. Flags and ARAUTO_ variables override it."`
}

// parseWithSettings reads the command line, the variables, the settings file and the files that contain secrets.
func parseWithSettings(args []string, terminal *Terminal) (*kong.Context, error) {
	if err := unsetEmptyVariables(); err != nil {
		return nil, err
	}
	parsed, err := parse(args, terminal)
	if err != nil {
		return nil, err
	}

	configPath := ""
	if config := flagNamed(parsed.Flags(), "config"); config != nil {
		if err := checkVariableNames(parsed.Model); err != nil {
			return nil, err
		}
		configPath = config.Target.String()
	}

	// Only the first parse tells which file to read, so the command line is parsed again with the file's values.
	file := new(settingsFile)
	if configPath != "" {
		file, err = readSettingsFile(configPath, settingsOf(parsed.Model))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", configPath, err)
		}
		parsed, err = parse(args, terminal, kong.Resolvers(kong.ResolverFunc(file.resolve)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", configPath, err)
		}
	}
	parsed.Bind(file)
	file.passRolesToCommand(parsed)

	if err := readSecretFiles(parsed.Flags()); err != nil {
		return nil, err
	}
	return parsed, nil
}

// settingsOf returns the flags of arauto serve.
func settingsOf(app *kong.Application) []*kong.Flag {
	serve := slices.IndexFunc(app.Children, func(command *kong.Node) bool { return command.Name == "serve" })
	return app.Children[serve].Flags
}

// flagNamed returns nil if there is no such flag.
func flagNamed(flags []*kong.Flag, name string) *kong.Flag {
	for _, flag := range flags {
		if flag.Name == name {
			return flag
		}
	}
	return nil
}

// isGiven reports whether the command line, a variable or the settings file has set the flag with the given name.
func isGiven(parsed *kong.Context, name string) bool {
	flag := flagNamed(parsed.Flags(), name)
	isInVariable := slices.ContainsFunc(flag.Envs, func(variable string) bool { return os.Getenv(variable) != "" })
	// The path also has the flags that the settings file has set.
	return isInVariable || slices.ContainsFunc(parsed.Path, func(step *kong.Path) bool { return step.Flag == flag })
}

func unknownSettingError(name string) error {
	return fmt.Errorf("%s: is not a setting; arauto serve --help lists them", name)
}

// readSecretFiles reads the flags that name a secret's file. Such a flag has a tag like holds:"master-key", and the
// file's contents become the value of the flag that the tag names.
func readSecretFiles(flags []*kong.Flag) error {
	for _, fileFlag := range flags {
		secretFlag := flagNamed(flags, fileFlag.Tag.Get("holds"))
		if secretFlag == nil {
			continue
		}
		path := fileFlag.Target.String()
		if path == "" {
			continue
		}
		if secretFlag.Target.String() != "" {
			return fmt.Errorf("--%s and --%s are both set, here, in a variable or in the settings file; give only one",
				secretFlag.Name, fileFlag.Name)
		}

		secret, err := textfile.ReadSecret(path)
		if err != nil {
			return fmt.Errorf("--%s: %w", fileFlag.Name, err)
		}
		secretFlag.Target.SetString(secret)
	}
	return nil
}
