package fromfile_test

import (
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/importer/fromfile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestALineWithAnAmbiguousOrgIsRejected(t *testing.T) {
	file, err := fromfile.Read(strings.NewReader(`{"kind":"org","id":2,"name":"clinic"}
{"kind":"org","id":3,"external_id":"2","name":"numbered"}
{"kind":"key","org":2,"key":"first-key-text","role":"admin","scopes":["webhooks:read"]}
{"kind":"key","org":"external:2","key":"second-key-text","role":"admin","scopes":["webhooks:read"]}
{"kind":"key","org":"id:2","key":"third-key-text","role":"admin","scopes":["webhooks:read"]}
`))
	expect.NoError(t, err)

	expect.Equal(t, len(file.Rejected), 1)
	expect.Equal(t, file.Rejected[0].Line, 3)
	expect.Error(t, file.Rejected[0].Err, "id:2", "external:2")
	expect.Equal(t, []int{file.Tenants[0].Keys[0].Line, file.Tenants[1].Keys[0].Line}, []int{5, 4})
}
