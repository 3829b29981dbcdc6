package store

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A failing receiver mostly sends the same error page each time. So a long response body is stored once for its webhook,
// under an id that follows from its bytes, and is deleted with the last attempt that refers to it.

// maxInlineResponse is the longest response body that is stored in its attempt's own row.
const maxInlineResponse = 512

// responseBody is a long response body as it is stored.
type responseBody struct {
	id, orgID  int64
	compressed []byte
}

// Zstandard is slower than the S2 that events use, but makes half as much of a page that differs each time.
var (
	responseEncoder = sync.OnceValue(func() *zstd.Encoder {
		// NewWriter fails only for an option that is not valid.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*hook.MaxResponseBodyBytes))
		return encoder
	})
	responseDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(hook.MaxDataBytes))
		return decoder
	})
)

// packResponse returns nil for a body that is short enough to be stored as it is.
func (s *Store) packResponse(delivery *hook.Delivery, body []byte) *responseBody {
	if len(body) <= maxInlineResponse {
		return nil
	}
	// The digest is keyed, so that a receiver cannot make two bodies with one id.
	named := binary.BigEndian.AppendUint64([]byte("response"), uint64(delivery.WebhookRef))
	digest := s.masterKey.Digest(append(named, body...))
	return &responseBody{
		id:         int64(binary.BigEndian.Uint64(digest)>>1 | 1),
		orgID:      delivery.OrgID,
		compressed: responseEncoder().EncodeAll(body, nil),
	}
}

var insertResponses = bulk{
	sqlite:   "INSERT INTO response_bodies VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
	postgres: "INSERT INTO response_bodies SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bytea[]) ON CONFLICT DO NOTHING",
}

func (tx *Tx) saveResponses(made []*attemptRow) error {
	var inputs []args
	for _, attempt := range made {
		if body := attempt.response; body != nil {
			inputs = append(inputs, args{body.id, body.orgID, body.compressed})
		}
	}
	return tx.bulk(insertResponses, inputs, nil)
}

// readResponses fills in the bodies that are stored apart from their attempts.
func (tx *Tx) readResponses(read ...*attemptRow) error {
	var ids []int64
	for _, attempt := range read {
		if attempt.responseID != 0 {
			ids = append(ids, attempt.responseID)
		}
	}
	bodies := map[int64][]byte{}
	err := tx.queryEach("SELECT id, body FROM response_bodies WHERE id = $1", each(distinct(ids)), func(rows cursor) error {
		var id int64
		var compressed []byte
		if err := rows.Scan(&id, &compressed); err != nil {
			return err
		}
		body, err := responseDecoder().DecodeAll(compressed, nil)
		bodies[id] = body
		return err
	})
	if err != nil {
		return err
	}
	size := 0
	for _, attempt := range read {
		if attempt.responseID != 0 {
			attempt.ResponseBody = bodies[attempt.responseID]
			size += len(attempt.ResponseBody)
		}
	}
	return tx.meter.add(size)
}

// releaseResponses deletes those of some bodies that no attempt refers to any more. An id of 0 is passed over.
func (tx *Tx) releaseResponses(ids []int64) error {
	ids = slices.DeleteFunc(distinct(ids), func(id int64) bool { return id == 0 })
	return tx.execEach("DELETE FROM response_bodies WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM attempts WHERE response_id = $1)", each(ids))
}
