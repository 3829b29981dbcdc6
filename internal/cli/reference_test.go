package cli

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

var (
	update  = flag.Bool("update", false, "write docs/operating/settings.md")
	release = flag.Bool("release", false, "write released/commands.txt")
)

func application(t *testing.T) *kong.Application {
	parsed, err := parse([]string{"version"}, new(Terminal))
	expect.NoError(t, err)
	return parsed.Model
}

func TestTheSettingsReferenceIsCurrent(t *testing.T) {
	const path, tableHead = "../../docs/operating/settings.md", "| flag and variable | default | meaning |\n| --- | --- | --- |\n"
	page, err := os.ReadFile(path)
	expect.NoError(t, err)
	intro, _, _ := strings.Cut(string(page), tableHead)
	var current strings.Builder
	current.WriteString(intro + tableHead)
	for _, setting := range settingsOf(application(t)) {
		fallback := ""
		if setting.IsBool() {
			fallback = "off"
		} else if setting.Default != "" {
			fallback = "`" + setting.Default + "`"
		}
		meaning := strings.Replace(setting.Help, " (default: "+setting.Default+")", "", 1)
		fmt.Fprintf(&current, "| `--%s`<br>`%s` | %s | %s |\n", setting.Name, setting.Envs[0], cmp.Or(fallback, "none"), meaning)
	}
	if *update {
		expect.NoError(t, os.WriteFile(path, []byte(current.String()), 0o600))
	} else if current.String() != string(page) {
		t.Error("docs/operating/settings.md is out of date; run: go test ./internal/cli -update")
	}
}

func TestNoReleasedCommandOrFlagIsGone(t *testing.T) {
	const path = "../../released/commands.txt"
	current := map[string]bool{}
	for _, command := range application(t).Leaves(false) {
		for _, group := range command.AllFlags(false) {
			for _, option := range group {
				current[strings.Join(append([]string{command.Path(), "--" + option.Name}, option.Envs...), " ")+"\n"] = true
			}
		}
	}
	if *release {
		expect.NoError(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Keys(current)), "")), 0o600))
	}
	released, err := os.ReadFile(path)
	expect.NoError(t, err)
	for line := range strings.Lines(string(released)) {
		if !current[line] {
			t.Errorf("this was released, and is gone: %s", line)
		}
	}
}
