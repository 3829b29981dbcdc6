package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/source"
)

// settingsFile is the contents of the TOML file that --config names.
type settingsFile struct {
	// values maps a flag's name to its value, written as on the command line.
	values   map[string]string
	profiles map[string]profile.Spec
	sources  []source.Settings
	roles    auth.RoleSettings
}

// resolve gives kong the file's value for a flag. It gives none if the flag's variable is set, because kong would
// otherwise prefer the file to the variable.
func (f *settingsFile) resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	value := f.values[flag.Name]
	isSet := func(variable string) bool { return os.Getenv(variable) != "" }
	if value == "" || slices.ContainsFunc(flag.Envs, isSet) {
		return nil, nil
	}
	return value, nil
}

func readSettingsFile(path string, settings []*kong.Flag) (*settingsFile, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", errors.Unwrap(err)) // The caller adds the path.
	}
	var document map[string]any
	if err := toml.Unmarshal(text, &document); err != nil {
		return nil, explainTOMLError(text, err)
	}

	file := &settingsFile{values: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(document)) {
		switch flagNameOf(key) {
		case "profiles": // They are decoded below, into their own type.
		case "sources":
			file.sources, err = decodeSources(document[key])
		case "roles":
			file.roles.Custom, err = decodeRoles(document[key])
		case "oidc":
			err = file.addOIDCTables(document[key])
		default:
			err = file.addSetting(settings, text, key, document[key])
		}
		if err != nil {
			return nil, err
		}
	}

	file.profiles, err = decodeProfiles(text)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// flagNameOf turns a key such as Data_Dir into data-dir.
func flagNameOf(key string) string {
	return strings.ReplaceAll(strings.ToLower(key), "_", "-")
}

// addSetting adds one top-level key of the file. text is the contents of the whole file.
func (f *settingsFile) addSetting(settings []*kong.Flag, text []byte, key string, value any) error {
	name := flagNameOf(key)
	setting := flagNamed(settings, name)
	if setting == nil || name == "config" {
		return unknownSettingError(key)
	}
	if _, isRepeated := f.values[name]; isRepeated {
		return fmt.Errorf("%s: is set twice", key)
	}

	// A version such as 2.10 that is written without quotes must not become 2.1.
	_, isFloat := value.(float64)
	if isFloat && setting.Target.Kind() == reflect.String {
		f.values[name] = literalValue(text, key)
		return nil
	}

	formatted, err := formatAsFlag(value)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	f.values[name] = formatted
	return nil
}

// literalValue returns the value of a top-level key exactly as it is written. The text must be valid TOML.
func literalValue(text []byte, key string) string {
	var parser unstable.Parser
	parser.Reset(text)
	for parser.NextExpression() {
		expression := parser.Expression()
		if expression.Kind != unstable.KeyValue {
			continue
		}
		keyParts := expression.Key()
		if keyParts.Next() && string(keyParts.Node().Data) == key {
			return string(expression.Value().Data)
		}
	}
	return ""
}

// formatAsFlag writes a TOML value as it would be given on the command line.
func formatAsFlag(value any) (string, error) {
	switch value := value.(type) {
	case string, bool, int64:
		return fmt.Sprint(value), nil
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			text, err := formatAsFlag(item)
			if err != nil {
				return "", err
			}
			items[i] = text
		}
		return strings.Join(items, ","), nil
	default:
		return "", errors.New("must be a string, a number, true, false or a list")
	}
}

// decodeSources converts the [[sources]] tables to JSON and decodes that, because a source shares its JSON field
// names with a destination.
func decodeSources(tables any) ([]source.Settings, error) {
	const advice = "each source is a [[sources]] table, and settings go above the first"
	text, err := json.Marshal(map[string]any{"sources": tables})
	if err != nil {
		return nil, fmt.Errorf("sources: %w; %s", err, advice)
	}

	var document struct {
		Sources []source.Settings `json:"sources"`
	}
	if err := strictjson.Decode(text, &document); err != nil {
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
	return document.Sources, nil
}

// decodeProfiles returns the [profiles.NAME] tables, and rejects a key that a profile does not have.
func decodeProfiles(text []byte) (map[string]profile.Spec, error) {
	var document struct {
		Profiles map[string]profile.Spec `toml:"profiles"`
	}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&document)
	if err == nil {
		return document.Profiles, nil
	}
	unknown, hasUnknownKeys := errors.AsType[*toml.StrictMissingError](err)
	if !hasUnknownKeys {
		return nil, explainTOMLError(text, err)
	}

	for _, unknownKey := range unknown.Errors {
		key := unknownKey.Key()
		if len(key) <= 1 || !strings.EqualFold(key[0], "profiles") {
			continue // The settings and the other tables have been checked already.
		}
		line, _ := unknownKey.Position()
		return nil, fmt.Errorf("line %d: %s: is not a key of a profile; settings go above the first [table]",
			line, strings.Join(key, "."))
	}
	return document.Profiles, nil
}

// explainTOMLError gives the line and the reason. It leaves out the library's excerpt of the file, because the
// excerpt may contain a secret.
func explainTOMLError(text []byte, err error) error {
	decodeErr, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	line, column := decodeErr.Position()
	reason := strings.TrimPrefix(decodeErr.Error(), "toml: ")

	// The library shows only the first byte of a character, so it would report a no-break space as Â.
	lineText := bytes.SplitAfter(text, []byte("\n"))[line-1]
	character, size := utf8.DecodeRune(lineText[min(column-1, len(lineText)):])
	if size > 1 {
		reason = fmt.Sprintf("%s is not allowed at column %d; type a plain space or quote, or put it inside quotes",
			hook.DescribeCharacter(character), column)
	}

	if key := decodeErr.Key(); len(key) > 0 {
		reason = strings.Join(key, ".") + ": " + reason
	}
	return fmt.Errorf("line %d: %s", line, reason)
}
