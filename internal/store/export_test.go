package store

import (
	"github.com/arauto-webhooks/arauto/internal/db"
)

// SQL lets a test run its own statements in a transaction.
func (tx *Tx) SQL() *db.Tx { return tx.sql }

// Driver returns the open database.
func (s *Store) Driver() db.Driver { return s.driver }

// SetDriver replaces the database with one that wraps it.
func (s *Store) SetDriver(wrapper db.Driver) { s.driver = wrapper }
