package outbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/source"
)

const (
	pageRows               = source.MaxBatch
	pageBytes, maxRowBytes = 2 << 20, 2 << 20
	// maxPages is how many orgs with a backlog each a round looks behind.
	maxPages = 8
	// maxTextBytes is the longest text that is read whole: an org's name with its prefix.
	maxTextBytes = len("external:") + hook.MaxUIDBytes
)

// row has the columns of [Drainer.pageQuery], in order.
type row struct {
	Position      int64
	Org, Type, ID string
	// The columns that hold JSON are nil if the row is too large to read.
	Data, DataByVersion, Channels                 []byte
	ObjectType, ObjectID, APIVersion, ContentType *string
	CreatedAt                                     pgtype.Timestamptz
	Size                                          int

	message source.Message
}

// pageQuery takes the most rows, the most bytes of one row and of the page, and the orgs to leave out.
func (d *Drainer) pageQuery(table *tableState) string {
	// A table that was made by an earlier release lacks some columns.
	optional := func(column string) string {
		if slices.Contains(table.columns, column) {
			return column
		}
		return "NULL::text"
	}
	// A text that is too long is cut to one that still is, and is rejected for that.
	cut := func(value string) string { return fmt.Sprintf("substr(%s::text, 1, %d)", value, maxTextBytes+1) }
	// A value that is too large even when compressed is not decompressed.
	size := func(value string) string {
		return fmt.Sprintf("CASE WHEN pg_column_size(%[1]s) > $2 THEN $2 + 1 ELSE COALESCE(octet_length(%[1]s::text), 0) END", value)
	}
	versions := optional("data_by_version")
	channels := optional("channels")
	return `
		SELECT position, org, type, id, CASE WHEN size <= $2 THEN data::text END,
			CASE WHEN size <= $2 THEN data_by_version::text END, CASE WHEN size <= $2 THEN to_json(channels)::text END,
			object_type, object_id, api_version, content_type, created_at, size
		FROM (
			SELECT *, sum(size) OVER (ORDER BY position) - size AS before FROM (
				SELECT position, data, created_at, ` + versions + ` AS data_by_version, ` + channels + ` AS channels,
					` + size("data") + " + " + size(versions) + " + " + size(channels) + ` AS size,
					COALESCE(` + cut("org") + `, '') AS org, ` + cut("type") + ` AS type, ` + cut("id") + ` AS id,
					` + cut("object_type") + ` AS object_type, ` + cut("object_id") + ` AS object_id,
					` + cut("api_version") + ` AS api_version, ` + cut(optional("content_type")) + ` AS content_type
				FROM ` + d.Table.quoted() + `
				WHERE error IS NULL AND COALESCE(org::text, '') <> ALL($4) ORDER BY position LIMIT $1) page) sized
		WHERE before < $3 ORDER BY position`
}

// read adds the oldest rows to a round. If they fill a page, it reads on past the orgs in it, so that no org waits for another's backlog.
func (d *Drainer) read(ctx context.Context, tx pgx.Tx, table *tableState, round *source.Round) (all []*row, _ error) {
	query := d.pageQuery(table)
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
			page[i].message.Event, page[i].message.Refusal = page[i].event()
			bytes += page[i].Size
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
		return hook.Invalid("data", "is larger than the limit of 1 MiB, counting data_by_version")
	case !utf8.Valid(r.Data):
		return hook.Invalid("data", "is not valid UTF-8")
	case !jsontext.Value(r.Data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return hook.Invalid("data", "is not valid JSON, or is nested deeper than the limit of %d", hook.MaxDataDepth)
	case r.CreatedAt.InfinityModifier != pgtype.Finite:
		return hook.Invalid("created_at", "is infinite")
	}
	texts := map[string]*string{
		"org": &r.Org, "type": &r.Type, "object.type": r.ObjectType, "object.id": r.ObjectID,
		"api_version": r.APIVersion, "content_type": r.ContentType,
	}
	for field, text := range texts {
		if text != nil && len(*text) > maxTextBytes { // Its true length was not read.
			return hook.Invalid(field, "is longer than the limit of %d bytes", hook.MaxNameBytes)
		}
	}
	return nil
}

// event returns an event that has its org even with an error.
func (r *row) event() (service.NewEvent, error) {
	event := service.NewEvent{
		Org: new(hook.OrgName(r.Org)), ID: &r.ID, Type: r.Type, APIVersion: r.APIVersion,
		CreatedAt: &r.CreatedAt.Time, Data: r.Data,
	}
	if err := r.check(); err != nil {
		return event, err
	}
	if r.ObjectType != nil || r.ObjectID != nil {
		event.Object = &hook.Object{Type: *cmp.Or(r.ObjectType, new("")), ID: *cmp.Or(r.ObjectID, new(""))}
	}
	if r.ContentType != nil {
		event.ContentType = *r.ContentType
	}
	if r.Channels != nil {
		if err := strictjson.Decode(r.Channels, &event.Channels); err != nil {
			return event, hook.Invalid("channels", "must be a list of texts")
		}
	}
	if r.DataByVersion != nil {
		var versions map[string]jsontext.Value
		if err := strictjson.Decode(r.DataByVersion, &versions); err != nil {
			return event, hook.Within("data_by_version", err)
		}
		event.DataByVersion = map[string][]byte{}
		for version, data := range versions {
			event.DataByVersion[version] = data
		}
	}
	return event, nil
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
	// A policy, a rule or a trigger can make either statement do nothing. The same rows would then be read for ever.
	var remaining int
	statements.Queue("SELECT count(*) FROM "+d.Table.quoted()+" WHERE position = ANY($1) AND error IS NULL", slices.Concat(published, refused)).
		QueryRow(func(row pgx.Row) error { return row.Scan(&remaining) })
	if err := tx.SendBatch(ctx, &statements).Close(); err != nil {
		return err
	}
	if remaining > 0 {
		return fmt.Errorf("%d rows could not be deleted or set aside; check the table's row-level security and triggers", remaining)
	}
	return nil
}
