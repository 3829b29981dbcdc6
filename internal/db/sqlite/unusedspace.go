package sqlite

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// SQLite's secure_delete overwrites a row where it is deleted. But when SQLite moves rows between pages, it leaves
// copies of them in the unused middle of a page. Only VACUUM removes those, and it stops all writes while it rewrites
// the whole file. So this file clears them a few pages at a time. The page format is at https://sqlite.org/fileformat.html.

// The first byte of a b-tree page gives its kind. Every other kind of page starts with a page number, or is all zeros.
const (
	interiorIndexPage = 0x02
	interiorTablePage = 0x05
	leafIndexPage     = 0x0a
	leafTablePage     = 0x0d

	leafHeaderBytes     = 8
	interiorHeaderBytes = 12

	// maxClearedPages is the size from which a page number may start like a b-tree page. It is 128 GiB.
	maxClearedPages = interiorIndexPage << 24
)

// PageCount returns how many pages the file has. It returns 0 on PostgreSQL.
func PageCount(tx *db.Tx) (int64, error) {
	if tx.IsPostgres() {
		return 0, nil
	}
	return db.QueryValue[int64](tx, "SELECT page_count FROM pragma_page_count")
}

// ClearUnusedSpace overwrites the unused middle of each b-tree page in a range of page numbers.
// It does nothing on PostgreSQL, or in a file that is so large that its pages cannot be told apart.
func ClearUnusedSpace(tx *db.Tx, first, last int64) error {
	count, err := PageCount(tx)
	if err != nil || count >= maxClearedPages {
		return err
	}

	// The first page has the file's header and the schema, and never a row of data.
	for number := max(2, first); number <= min(last, count); number++ {
		page, err := db.QueryValue[[]byte](tx, "SELECT data FROM sqlite_dbpage WHERE pgno = $1", number)
		if err != nil {
			return fmt.Errorf("read page %d: %w", number, err)
		}
		unused := unusedMiddle(page)
		if !slices.ContainsFunc(unused, func(value byte) bool { return value != 0 }) {
			continue
		}
		clear(unused)
		if err := tx.Exec("UPDATE sqlite_dbpage SET data = $2 WHERE pgno = $1", number, page); err != nil {
			return fmt.Errorf("write page %d: %w", number, err)
		}
	}
	return nil
}

// unusedMiddle returns the part of a page between its list of cells and the cells themselves.
// It returns nil unless the page is part of a b-tree.
func unusedMiddle(page []byte) []byte {
	if len(page) < interiorHeaderBytes {
		return nil
	}
	var headerBytes int
	switch page[0] {
	case leafIndexPage, leafTablePage:
		headerBytes = leafHeaderBytes
	case interiorIndexPage, interiorTablePage:
		headerBytes = interiorHeaderBytes
	default:
		return nil
	}

	cellCount := int(binary.BigEndian.Uint16(page[3:]))
	start := headerBytes + 2*cellCount
	end := int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}
