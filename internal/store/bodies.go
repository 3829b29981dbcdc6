package store

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// A failing receiver usually sends the same error page each time. So a long response body is stored once for each
// webhook, under an id derived from its content. The body is deleted with the last attempt that refers to it.

// maxInlineBody is the longest response body that is stored in its attempt's own row.
const maxInlineBody = 512

// PackedBody is a long response body as it is stored.
type PackedBody struct {
	id         int64
	orgID      int64
	compressed []byte
}

// Zstandard is slower than the S2 that events use, but halves the size of a page that differs each time.
// The constructors fail only for an option that is not valid.
var (
	bodyEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(2*hook.MaxResponseBodyBytes))
		return encoder
	})
	bodyDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(hook.MaxDataBytes))
		return decoder
	})
)

// PackBody compresses a response body, which is best done before any lock is taken.
// It returns nil for a body that is short enough to be stored as it is.
func (s *Store) PackBody(delivery *hook.Delivery, body []byte) *PackedBody {
	if len(body) <= maxInlineBody {
		return nil
	}
	prefix := binary.BigEndian.AppendUint64([]byte("response"), uint64(delivery.WebhookRef))
	return &PackedBody{
		id:         s.keyedID(append(prefix, body...)),
		orgID:      delivery.OrgID,
		compressed: bodyEncoder().EncodeAll(body, nil),
	}
}

var insertBodies = db.Bulk{
	SQLite: "INSERT INTO response_bodies VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
	Postgres: `INSERT INTO response_bodies SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bytea[])
		ON CONFLICT DO NOTHING`,
}

func (a Attempts) saveBodies(records []*AttemptRecord) error {
	var inputs []db.Args
	for _, record := range records {
		if body := record.body; body != nil {
			sealed, err := a.tx.encrypt(place{kind: sharedBody, orgID: body.orgID, row: body.id}, body.compressed)
			if err != nil {
				return fmt.Errorf("encrypt the response: %w", err)
			}
			inputs = append(inputs, db.Args{body.id, body.orgID, sealed})
		}
	}
	return a.sql.Bulk(insertBodies, inputs, nil)
}

// readOutputs decrypts the responses and the errors of attempts that have been read, with the bodies that are stored apart.
func (a Attempts) readOutputs(records ...*AttemptRecord) error {
	bodies := map[int64][]byte{}
	size := 0
	for _, record := range records {
		if err := record.decrypt(a.tx); err != nil {
			return err
		}
		if record.bodyID == 0 {
			continue
		}

		body, isRead := bodies[record.bodyID]
		if !isRead {
			var err error
			body, err = a.readBody(record.Delivery.OrgID, record.bodyID)
			if err != nil {
				return err
			}
			bodies[record.bodyID] = body
		}
		record.ResponseBody = body
		size += len(body)
	}
	return a.sql.CountRead(size)
}

func (a Attempts) readBody(orgID, id int64) ([]byte, error) {
	stored, err := db.QueryValue[[]byte](a.sql, "SELECT body FROM response_bodies WHERE id = $1", id)
	if err != nil || stored == nil {
		return nil, err
	}
	compressed, err := a.tx.decrypt(place{kind: sharedBody, orgID: orgID, row: id}, stored)
	if isUnreadable(err) {
		return []byte(Unreadable), nil
	}
	if err != nil {
		return nil, err
	}
	body, err := bodyDecoder().DecodeAll(compressed, nil)
	return body, db.Permanent(err)
}

// releaseBodies deletes each of the given bodies unless an attempt still refers to it. It ignores the id 0.
func (a Attempts) releaseBodies(ids []int64) error {
	ids = slices.DeleteFunc(distinct(ids), func(id int64) bool { return id == 0 })
	return a.sql.ExecEach(
		"DELETE FROM response_bodies WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM attempts WHERE response_id = $1)",
		db.Each(ids))
}
