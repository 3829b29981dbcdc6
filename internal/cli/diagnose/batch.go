package diagnose

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// DescribeBatch says what a delivery contains if it is a batch. Otherwise it returns "".
func DescribeBatch(header http.Header, body []byte) string {
	id := header.Get("Webhook-Id")
	if id == "" {
		id = header.Get("Svix-Id")
	}
	if !strings.HasPrefix(id, "bat_") {
		return ""
	}

	var batch struct {
		Events []struct{ Sequence int64 }
	}
	err := json.Unmarshal(body, &batch)
	if err != nil || len(batch.Events) == 0 {
		return ""
	}

	first := batch.Events[0].Sequence
	last := batch.Events[len(batch.Events)-1].Sequence
	return fmt.Sprintf("It is a batch of %d, from sequence %d to %d.", len(batch.Events), first, last)
}
