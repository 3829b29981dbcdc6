package seal_test

import (
	"bytes"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/store/seal"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestSealedDataOpensOnlyUnchangedInItsPlaceWithItsKey(t *testing.T) {
	key := seal.NewDataKey()
	plain := []byte("Maria da Silva")
	place := []byte("event 1")
	sealed := key.Seal(plain, place)
	expect.Equal(t, len(sealed), len(plain)+seal.Overhead)
	expect.Equal(t, bytes.Equal(sealed, key.Seal(plain, place)), false)

	opened, err := key.Open(sealed, place)
	expect.NoError(t, err)
	expect.Equal(t, opened, plain)

	expectDamaged := func(key *seal.DataKey, sealed, place []byte) {
		t.Helper()
		if _, err := key.Open(sealed, place); !errors.Is(err, seal.ErrDamaged) {
			t.Errorf("opening %x at %q gave the error %v, want ErrDamaged", sealed, place, err)
		}
	}
	expectDamaged(key, sealed, []byte("event 2"))
	expectDamaged(seal.NewDataKey(), sealed, place)
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		expectDamaged(key, changed, place)
		expectDamaged(key, sealed[:i], place)
	}
}

func TestDataOfEarlierDaysOpensWithAnUnwrappedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		master, err := seal.ParseKey(seal.NewKeyText())
		expect.NoError(t, err)
		key := seal.NewDataKey()
		var sealedByDay [][]byte
		for day := range byte(5) {
			sealedByDay = append(sealedByDay, key.Seal([]byte{day}, nil))
			time.Sleep(24 * time.Hour)
		}

		wrapped := master.Wrap(key, "org 1")
		_, err = master.Unwrap(wrapped, "org 2")
		expect.Equal(t, errors.Is(err, seal.ErrDamaged), true)
		unwrapped, err := master.Unwrap(wrapped, "org 1")
		expect.NoError(t, err)
		for day, sealed := range sealedByDay {
			opened, err := unwrapped.Open(sealed, nil)
			expect.NoError(t, err)
			expect.Equal(t, opened, []byte{byte(day)})
		}
	})
}
