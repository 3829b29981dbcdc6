package console

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// A rare branch of a page would otherwise show a misspelt message id to a visitor first.
func TestEveryMessageThatATemplateNamesExists(t *testing.T) {
	literalID := regexp.MustCompile(`(?:\bt|\.EmptyListText) "([^"]+)"`)
	templateFiles, err := fs.Glob(files, "*/*.html")
	expect.NoError(t, err)

	count := 0
	for _, file := range templateFiles {
		text, err := files.ReadFile(file)
		expect.NoError(t, err)
		for _, match := range literalID.FindAllStringSubmatch(string(text), -1) {
			count++
			if translateOptional(hook.English, match[1]) == "" {
				t.Errorf("%s uses the message %s, which is in no message file", file, match[1])
			}
		}
	}
	if count == 0 {
		t.Error("found no message id in the templates; update the pattern")
	}
}

func TestEveryReasonForSkippingAWebhookHasAMessage(t *testing.T) {
	reasons := []string{
		"not_subscribed", "other_channel", "filtered", "filter_failed", "disabled", "cancelled", "created_later", "unknown",
	}
	for _, reason := range reasons {
		if translateOptional(hook.English, "skip."+reason) == "" {
			t.Errorf("the message skip.%s is in no message file", reason)
		}
	}
}

// A browser would otherwise restore the form's fields by position. See parts/forms.html.
func TestNoFormLetsTheBrowserRestoreIt(t *testing.T) {
	names, err := fs.Glob(files, "*/*.html")
	expect.NoError(t, err)
	for _, name := range names {
		text, err := files.ReadFile(name)
		expect.NoError(t, err)
		for _, form := range regexp.MustCompile(`<form[^>]*`).FindAllString(string(text), -1) {
			isExempt := strings.Contains(form, `method="dialog"`) || strings.HasSuffix(form, `/sign-in"`)
			if !isExempt && !strings.Contains(form, `autocomplete="off"`) {
				t.Errorf(`%s has a form without autocomplete="off": %s`, name, form)
			}
		}
	}
}
