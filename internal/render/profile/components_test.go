package profile_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/render/profile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestEachTypeGetsAComponentNameThatOpenAPIAllows(t *testing.T) {
	profiles, err := profile.Compile(nil)
	expect.NoError(t, err)
	sursa, err := profiles.Find("profile", "sursa")
	expect.NoError(t, err)
	document, err := sursa.OpenAPI([]*hook.EventType{
		{Name: "orders/create", Schema: []byte(`{"const":{"$ref":"#"},"items":{"$ref":"#"}}`)}, {Name: "orders:create", Schema: []byte("true")},
	}, "1")
	expect.NoError(t, err)
	expect.Contains(t, string(document), `"orders/create":{"post"`, `"data":{"$ref":"#/components/schemas/orders_create_"}`,
		`"schemas":{"orders_create":{"const":{"$ref":"#"},"items":{"$ref":"#/components/schemas/orders_create"}},"orders_create_":true}`)
}
