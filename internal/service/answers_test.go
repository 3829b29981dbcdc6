package service

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

var update = flag.Bool("update", false, "write today's fields to testdata; the diff must only add lines")

// Idempotent answers are stored as JSON, and the next release reads them. A field may be added,
// to the file too. To rename or remove one, raise the store's answerVersion and read the old version.
func TestStoredAnswersKeepTheirFields(t *testing.T) {
	var fields []string
	for _, answer := range []reflect.Type{
		reflect.TypeFor[hook.Receipt](), reflect.TypeFor[hook.Org](), reflect.TypeFor[hook.Webhook](), reflect.TypeFor[hook.DeliveryLog](),
		reflect.TypeFor[IssuedKey](), reflect.TypeFor[PortalLink](), reflect.TypeFor[Recovery](), reflect.TypeFor[Rotation](), reflect.TypeFor[Resend](),
		reflect.TypeFor[hook.Job](),
		reflect.TypeFor[hook.Event](), // of a broadcast
	} {
		fields = append(fields, fieldsOf(answer.Name(), answer, 3)...)
	}
	if *update {
		expect.NoError(t, os.WriteFile("testdata/answers.txt", []byte(strings.Join(fields, "\n")+"\n"), 0o600))
	}
	want, err := os.ReadFile("testdata/answers.txt")
	expect.NoError(t, err)
	expect.Equal(t, strings.Join(fields, "\n")+"\n", string(want))
}

func fieldsOf(path string, of reflect.Type, depth int) (fields []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || depth == 0 || of.Implements(reflect.TypeFor[json.Marshaler]()) {
		return []string{path + " " + of.Kind().String()}
	}
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && !field.Anonymous {
			fields = append(fields, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type, depth-1)...)
		}
	}
	return fields
}
