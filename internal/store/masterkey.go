package store

import (
	"errors"
)

// ErrWrongMasterKey means that the database's secrets were sealed under another key.
var ErrWrongMasterKey = errors.New("the master key is not the one that this database was made with")

const keyCheckPlace = "installation"

// checkMasterKey ties a new database to the key, and refuses any other later.
func (tx *Tx) checkMasterKey() error {
	sealed, err := tx.keyCheck()
	if err != nil {
		return err
	}
	if sealed == nil {
		return tx.exec("UPDATE installation SET key_check = $1", tx.masterKey.Seal([]byte("arauto"), keyCheckPlace))
	}
	if _, err := tx.masterKey.Open(sealed, keyCheckPlace); err != nil {
		return ErrWrongMasterKey
	}
	return nil
}

func (tx *Tx) keyCheck() (sealed []byte, err error) {
	err = tx.query("SELECT key_check FROM installation", nil, into(&sealed))
	return sealed, err
}

// HasMasterKey reports whether the database is already tied to a master key.
func (tx *Tx) HasMasterKey() (bool, error) {
	sealed, err := tx.keyCheck()
	return sealed != nil, err
}
