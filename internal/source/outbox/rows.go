package outbox

import (
	"cmp"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/source"
)

const (
	pageRows               = source.MaxBatch
	pageBytes, maxRowBytes = 2 << 20, 2 << 20
	// maxPages is how many orgs with a backlog each a round looks behind.
	maxPages = 8
)

type row struct {
	Position                         int64
	Org, Type, ID                    string
	Data                             []byte // nil if it is too large to read
	ObjectType, ObjectID, APIVersion *string
	CreatedAt                        pgtype.Timestamptz
	Size                             int

	message source.Message
}

// read adds the oldest rows to a round. If they fill a page, it reads on past the orgs in it, so that no org waits for another's backlog.
func (d *Drainer) read(ctx context.Context, tx pgx.Tx, round *source.Round) (all []*row, _ error) {
	// A text that is too long is cut to one that still is, and is refused for that.
	cut := func(column string) string {
		return fmt.Sprintf("substr(%s, 1, %d) AS %[1]s", column, hook.MaxNameBytes+1)
	}
	query := `
		SELECT position, org, type, id, CASE WHEN size <= $2 THEN data::text END, object_type, object_id, api_version, created_at, size FROM (
			SELECT *, sum(size) OVER (ORDER BY position) - size AS before FROM (
				SELECT position, data, created_at, CASE WHEN pg_column_size(data) > $2 THEN $2 + 1 ELSE octet_length(data::text) END AS size,
					` + cut("org") + "," + cut("type") + "," + cut("id") + "," + cut("object_type") + "," + cut("object_id") + "," + cut("api_version") + `
				FROM ` + d.Table.quoted() + ` WHERE error IS NULL AND org <> ALL($4) ORDER BY position LIMIT $1) page) sized
		WHERE before < $3 ORDER BY position`
	passedOver, lookAt := []string{}, time.Time{}
	// Looking past an org reads through its whole backlog, so that gets half of the time at most.
	defer func() {
		if !lookAt.IsZero() {
			d.lookPastAt = time.Now().Add(time.Since(lookAt))
		}
	}()
	for range maxPages {
		found, _ := tx.Query(ctx, query, pageRows, maxRowBytes, pageBytes, passedOver)
		page, err := pgx.CollectRows(found, pgx.RowToAddrOfStructByPos[row])
		bytes := 0
		for i := 0; err == nil && i < len(page); i++ {
			page[i].message, bytes = source.Message{Event: page[i].event(), Refusal: page[i].check()}, bytes+page[i].Size
			err = round.Add(ctx, &page[i].message)
		}
		if all = append(all, page...); err != nil || len(page) < pageRows && bytes < pageBytes || time.Now().Before(d.lookPastAt) {
			return all, err
		}
		passedOver, lookAt = round.CloseOrgs(), cmp.Or(lookAt, time.Now())
	}
	return all, nil
}

func (r *row) check() error {
	switch {
	case r.Data == nil:
		return hook.Invalid("data", "is larger than the limit of 1 MiB")
	case !utf8.Valid(r.Data):
		return hook.Invalid("data", "is not valid UTF-8")
	case !jsontext.Value(r.Data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return hook.Invalid("data", "is not valid JSON, or is nested deeper than the limit of %d", hook.MaxDataDepth)
	case r.CreatedAt.InfinityModifier != pgtype.Finite:
		return hook.Invalid("created_at", "is infinite")
	}
	for field, text := range map[string]*string{"org": &r.Org, "type": &r.Type, "object.type": r.ObjectType, "object.id": r.ObjectID, "api_version": r.APIVersion} {
		if text != nil && len(*text) > hook.MaxNameBytes { // its true length was not read
			return hook.Invalid(field, "is longer than the limit of %d bytes", hook.MaxNameBytes)
		}
	}
	return nil
}

func (r *row) event() service.NewEvent {
	event := service.NewEvent{Org: new(hook.OrgName(r.Org)), ID: &r.ID, Type: r.Type, APIVersion: r.APIVersion, CreatedAt: &r.CreatedAt.Time, Data: r.Data}
	if r.ObjectType != nil || r.ObjectID != nil {
		event.Object = &hook.Object{Type: *cmp.Or(r.ObjectType, new("")), ID: *cmp.Or(r.ObjectID, new(""))}
	}
	return event
}

// settle deletes the rows that were published, and sets the others aside.
func (d *Drainer) settle(ctx context.Context, tx pgx.Tx, rows []*row) error {
	var published, refused []int64
	var reasons []string
	for _, r := range rows {
		if r.message.Refusal == nil {
			published = append(published, r.Position)
		} else {
			refused, reasons = append(refused, r.Position), append(reasons, r.message.Refusal.Error())
		}
	}
	var statements pgx.Batch
	statements.Queue("UPDATE "+d.Table.quoted()+" SET error = ($2::text[])[array_position($1::bigint[], position)] WHERE position = ANY($1)", refused, reasons)
	statements.Queue("DELETE FROM "+d.Table.quoted()+" WHERE position = ANY($1)", published)
	return tx.SendBatch(ctx, &statements).Close()
}
