package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/source"
)

// configFlag is embedded by the commands that work on an installation, so that one file serves them all.
type configFlag struct {
	Config string `placeholder:"FILE" help:"TOML file of settings, profiles and sources. Flags and ARAUTO_ variables override it."`
}

// settingsFile is the file that --config names.
type settingsFile struct {
	values   map[string]string // by flag name
	profiles map[string]profile.Spec
	sources  []source.Settings
}

// nameVariables gives each setting its ARAUTO_ variable. Settings are the flags of
// arauto serve, in whichever command on an installation they appear.
func nameVariables(parser *kong.Kong) error {
	settings := settingsOf(parser.Model)
	return kong.Visit(parser.Model, func(visited kong.Visitable, next kong.Next) error {
		if command, ok := visited.(*kong.Node); ok && flagNamed(command.Flags, "config") != nil {
			for _, flag := range command.Flags {
				if flagNamed(settings, flag.Name) != nil {
					flag.Envs = []string{"ARAUTO_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}
					flag.Tag.Envs = flag.Envs
				}
			}
		}
		return next(nil)
	})
}

func settingsOf(app *kong.Application) []*kong.Flag {
	return app.Children[slices.IndexFunc(app.Children, func(command *kong.Node) bool { return command.Name == "serve" })].Flags
}

func flagNamed(flags []*kong.Flag, name string) *kong.Flag {
	if at := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return flag.Name == name }); at >= 0 {
		return flags[at]
	}
	return nil
}

// parseWithSettings reads the line twice: once to learn which file it names, and again over that file.
func parseWithSettings(args []string, terminal *Terminal) (*kong.Context, error) {
	if err := unsetEmptyVariables(); err != nil {
		return nil, err
	}
	parsed, err := parse(args, terminal)
	if err != nil {
		return nil, err
	}
	file := new(settingsFile)
	if config := flagNamed(parsed.Flags(), "config"); config != nil {
		if err := checkVariables(parsed.Model); err != nil {
			return nil, err
		}
		if path := config.Target.String(); path != "" {
			if file, err = readSettingsFile(path, parsed.Model); err == nil {
				parsed, err = parse(args, terminal, kong.Resolvers(kong.ResolverFunc(file.resolve)))
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	parsed.Bind(file)
	return parsed, readSecretFiles(parsed.Flags())
}

// unsetEmptyVariables drops those that Compose and Helm leave for a value that was not given. Kong would parse them.
func unsetEmptyVariables() (err error) {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "ARAUTO_") && name != orgVariable && strings.TrimSpace(value) == "" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	return err
}

// resolve yields to a variable, which kong would otherwise rank below the file.
func (f *settingsFile) resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	value := f.values[flag.Name]
	if value == "" || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	return value, nil
}

func readSettingsFile(path string, app *kong.Application) (*settingsFile, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", errors.Unwrap(err))
	}
	var keys map[string]any
	if err := toml.Unmarshal(text, &keys); err != nil {
		return nil, explainTOML(text, err)
	}
	file := &settingsFile{values: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
		_, repeated := file.values[name]
		_, isFloat := keys[key].(float64)
		switch {
		case name == "profiles":
		case name == "sources":
			// By way of JSON, whose names a source shares with a destination.
			text, _ := json.Marshal(map[string]any{name: keys[key]}) // what JSON cannot hold is refused as nothing
			var listed struct {
				Sources []source.Settings `json:"sources"`
			}
			if err := strictjson.Decode(text, &listed); err != nil {
				return nil, fmt.Errorf("%w; each source is a [[sources]] table, and settings go above the first", err)
			}
			file.sources = listed.Sources
		case name == "config" || flagNamed(settingsOf(app), name) == nil:
			return nil, fmt.Errorf("%s: is not a setting; arauto serve --help lists them", key)
		case repeated:
			return nil, fmt.Errorf("%s: is set twice", key)
		case isFloat && flagNamed(settingsOf(app), name).Target.Kind() == reflect.String: // the version 2.10 is not 2.1
			file.values[name] = asWritten(text, key)
		default:
			if file.values[name], err = flagText(keys[key]); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	file.profiles, err = readProfiles(text)
	return file, err
}

// asWritten returns the text of a top-level key's value, in valid TOML.
func asWritten(text []byte, key string) string {
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		line := parser.Expression()
		if name := line.Key(); line.Kind == unstable.KeyValue && name.Next() && string(name.Node().Data) == key {
			return string(line.Value().Data)
		}
	}
	return ""
}

// flagText writes a TOML value as it would be given on the command line.
func flagText(value any) (text string, err error) {
	switch value := value.(type) {
	case string, bool, int64:
		return fmt.Sprint(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case []any:
		texts := make([]string, len(value))
		for i := 0; err == nil && i < len(value); i++ {
			texts[i], err = flagText(value[i])
		}
		return strings.Join(texts, ","), err
	default:
		return "", errors.New("must be a string, a number, true, false or a list")
	}
}

func readProfiles(text []byte) (map[string]profile.Spec, error) {
	var file struct {
		Profiles map[string]profile.Spec `toml:"profiles"`
	}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file)
	unknown, ok := errors.AsType[*toml.StrictMissingError](err)
	if !ok {
		return file.Profiles, explainTOML(text, err)
	}
	for _, missing := range unknown.Errors {
		if key := missing.Key(); len(key) > 1 && !strings.EqualFold(key[0], "sources") { // the rest has been checked
			line, _ := missing.Position()
			return nil, fmt.Errorf("line %d: %s: is not a key of a profile; settings go above the first [table]", line, strings.Join(key, "."))
		}
	}
	return file.Profiles, nil
}

// explainTOML leaves out the library's excerpt of the file, which may hold a key.
func explainTOML(text []byte, err error) error {
	decoding, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, column := decoding.Position()
	reason := strings.TrimPrefix(decoding.Error(), "toml: ")
	// The library names only the first byte of a character, which makes Â of a no-break space.
	rest := bytes.SplitAfter(text, []byte("\n"))[line-1]
	if r, size := utf8.DecodeRune(rest[min(column-1, len(rest)):]); size > 1 {
		reason = fmt.Sprintf("%s cannot stand at column %d; type a plain space or quote, or put it inside quotes", hook.DescribeCharacter(r), column)
	}
	if key := decoding.Key(); len(key) > 0 {
		reason = strings.Join(key, ".") + ": " + reason
	}
	return fmt.Errorf("line %d: %s", line, reason)
}

// foreignVariables are not settings: the tests' own, and those that Kubernetes sets for a service named arauto.
var foreignVariables = regexp.MustCompile(`^ARAUTO_(TEST_.*|(\w+_)?SERVICE_(HOST|PORT\w*)|(\w+_)?PORT_\d+_\w+)=|^ARAUTO_(\w+_)?PORT=tcp:`)

// checkVariables refuses a misspelt variable, which would otherwise leave a setting silently at its default.
func checkVariables(app *kong.Application) error {
	var known []string
	_ = kong.Visit(app, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			known = append(known, flag.Envs...)
		}
		return next(nil)
	})
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "ARAUTO_") && !slices.Contains(known, name) && !foreignVariables.MatchString(variable) {
			return fmt.Errorf("%s: is not a setting; arauto serve --help lists them", name)
		}
	}
	return nil
}
