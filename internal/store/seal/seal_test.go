package seal_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAValueOpensOnlyUnderItsKeyAndInItsPlace(t *testing.T) {
	key, err := seal.ParseKey("\ufeff" + seal.NewKeyText() + "\r\n")
	expect.NoError(t, err)
	other, err := seal.ParseKey(seal.NewKeyText())
	expect.NoError(t, err)

	sealed := key.Seal([]byte("a secret"), "here")
	expect.Lacks(t, string(sealed), "a secret")
	opened, err := key.Open(sealed, "here")
	expect.NoError(t, err)
	expect.Equal(t, string(opened), "a secret")
	_, err = key.Open(sealed, "there")
	expect.Error(t, err)
	_, err = other.Open(sealed, "here")
	expect.Error(t, err, "another master key")
}
