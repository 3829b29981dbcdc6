package diagnose

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// Batch says what a delivery holds if it is a batch, and otherwise returns "".
func Batch(header http.Header, body []byte) string {
	var batch struct{ Events []struct{ Sequence int64 } }
	if !strings.HasPrefix(cmp.Or(header.Get("Webhook-Id"), header.Get("Svix-Id")), "bat_") || json.Unmarshal(body, &batch) != nil || len(batch.Events) == 0 {
		return ""
	}
	return fmt.Sprintf("It is a batch of %d, from sequence %d to %d.", len(batch.Events), batch.Events[0].Sequence, batch.Events[len(batch.Events)-1].Sequence)
}
