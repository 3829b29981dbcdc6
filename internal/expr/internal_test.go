package expr

import (
	"testing"

	"cel.dev/cel-go/common/operators"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestEachFunctionOfTheLanguageHasAPrice(t *testing.T) {
	env, err := language()
	expect.NoError(t, err)

	// CEL still declares these, but its parser never writes them.
	unused := map[string]bool{operators.OldIn: true, "__not_strictly_false__": true, "in": true}
	for name := range env.Functions() {
		if _, isPriced := functions[name]; !isPriced && !unused[name] {
			t.Errorf("the function %s is missing from the table in price.go", name)
		}
	}
}

func TestAFullCacheDropsOnlyWhatWasUsedLeastRecently(t *testing.T) {
	c := newCache[int](10)
	c.add("first", 1, 4)
	c.add("second", 2, 4)
	c.get("first")
	c.add("third", 3, 4)

	for source, want := range map[string]bool{"first": true, "second": false, "third": true} {
		if _, found := c.get(source); found != want {
			t.Errorf("the cache has %q: %v, want %v", source, found, want)
		}
	}
}
