package strictjson_test

import (
	"math"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

type document struct {
	ID    strictjson.ID `json:"id"`
	Count int64         `json:"count"`
	At    time.Time     `json:"at"`
	Items []struct {
		Name string `json:"name"`
	} `json:"items"`
}

func TestDecodeAcceptsWhatPeopleWrite(t *testing.T) {
	var got document
	expect.NoError(t, strictjson.Decode([]byte("\ufeff"+`{"id":7.0,"count":3.0}`), &got))
	expect.Equal(t, got, document{ID: "7", Count: 3})
}

func TestDecodeNamesTheFieldThatIsWrong(t *testing.T) {
	tests := []struct {
		name string
		text string
		want string
	}{
		{name: "no text", text: " ", want: "a JSON object is required"},
		{name: "not UTF-8", text: "{\"id\":\"\xff\"}", want: "not valid UTF-8"},
		{name: "cut short", text: `{"id":`, want: "malformed at byte"},
		{name: "a list", text: `[]`, want: "must be an object"},
		{name: "an unknown field", text: `{"items":[{},{"title":"a"}]}`, want: "items[1].title: is not a known field"},
		{name: "a wrong type", text: `{"items":[{"name":1}]}`, want: "items[0].name: must be a string"},
		{name: "a fraction", text: `{"count":1.5}`, want: "count: must be a whole number"},
		{name: "a float that may be rounded", text: `{"count":9007199254740993.0}`, want: "count: must be a whole number"},
		{name: "a bad time", text: `{"at":"soon"}`, want: "at: must be"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			expect.Error(t, strictjson.Decode([]byte(test.text), new(document)), test.want)
		})
	}
}

func TestTreeDoesNotRoundLargeIntegers(t *testing.T) {
	got := strictjson.Tree([]byte(`[7, 9007199254740993, 18446744073709551615, -1e999]`))
	want := []any{7.0, int64(9007199254740993), uint64(math.MaxUint64), -math.MaxFloat64}
	expect.Equal[any](t, got, want)
}
