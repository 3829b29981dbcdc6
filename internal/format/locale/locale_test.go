package locale

import (
	"io/fs"
	"regexp"
	"slices"
	"testing"

	"github.com/nicksnyder/go-i18n/v2/i18n"
	"github.com/pelletier/go-toml/v2"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestEveryMessageIsInBothLanguagesWithTheSameFields(t *testing.T) {
	read := func(language string) map[string][]string {
		fields := map[string][]string{}
		names, err := fs.Glob(files, "*."+language+".toml")
		expect.NoError(t, err)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "api.pt-BR.toml" }) {
			text, err := files.ReadFile(name)
			expect.NoError(t, err)
			file, err := i18n.ParseMessageFileBytes(text, name, map[string]i18n.UnmarshalFunc{"toml": toml.Unmarshal})
			expect.NoError(t, err)
			for _, message := range file.Messages {
				fields[message.ID] = slices.Sorted(slices.Values(regexp.MustCompile(`{{.*?}}`).FindAllString(message.Other, -1)))
			}
		}
		return fields
	}
	english := read("en")
	expect.Equal(t, len(english) > 0, true)
	expect.Equal(t, read("pt-BR"), english)
}
