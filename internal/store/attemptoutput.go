package store

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// storedOutput is an attempt's response and error, as they are stored. Either may repeat the event's data.
type storedOutput struct {
	// response has the headers and the body in one ciphertext, since each ciphertext costs 31 bytes.
	// Its plaintext is the length of the packed headers as a varint, then those headers, and then the body.
	response []byte
	failure  string
}

func outputPlace(orgID int64, attempt hook.BatchMember) place {
	return place{kind: attemptOutput, orgID: orgID, row: attempt.DeliveryID, part: int64(attempt.Attempt)}
}

func errorPlace(orgID int64, attempt hook.BatchMember) place {
	return place{kind: attemptError, orgID: orgID, row: attempt.DeliveryID, part: int64(attempt.Attempt)}
}

func (tx *Tx) encryptOutput(orgID, deliveryID int64, attempt *hook.Attempt) (storedOutput, error) {
	key := hook.BatchMember{DeliveryID: deliveryID, Attempt: attempt.Number}
	response, err := tx.encryptResponse(outputPlace(orgID, key), packHeaders(attempt.ResponseHeaders), attempt.ResponseBody)
	if err != nil {
		return storedOutput{}, err
	}
	failure, err := tx.encryptText(errorPlace(orgID, key), attempt.Error)
	if err != nil {
		return storedOutput{}, err
	}
	return storedOutput{response: response, failure: failure}, nil
}

// encryptResponse returns nil for a response with nothing to store.
func (tx *Tx) encryptResponse(at place, packedHeaders, body []byte) ([]byte, error) {
	if len(packedHeaders) == 0 && len(body) == 0 {
		return nil, nil
	}
	length := binary.AppendUvarint(nil, uint64(len(packedHeaders)))
	return tx.encrypt(at, slices.Concat(length, packedHeaders, body))
}

// decryptOutput fills in an attempt's response and error. The attempt must have its number and its exchange.
func (tx *Tx) decryptOutput(orgID, deliveryID int64, attempt *hook.Attempt, stored storedOutput) error {
	key := hook.BatchMember{DeliveryID: deliveryID, Attempt: attempt.Number}
	failure, err := tx.decryptText(errorPlace(orgID, key), stored.failure)
	if err != nil {
		return err
	}
	attempt.Error = failure
	if failure == "" && attempt.StatusCode == 0 && attempt.ErrorMayEcho() {
		attempt.Error = hook.ErasedError // Only an erasure leaves such an attempt without an error.
	}
	if len(stored.response) == 0 {
		return nil
	}

	at := outputPlace(orgID, key)
	plain, err := tx.open(at, stored.response)
	switch {
	case isUnreadable(err) && tx.mayReadOldRows:
		// An old row has the body alone, which may start with any byte.
		attempt.ResponseBody = stored.response
		return nil
	case isUnreadable(err):
		tx.store.reportDamage(at)
		attempt.ResponseBody = []byte(Unreadable)
		return nil
	case err != nil:
		return err
	}

	headersLength, lengthSize := binary.Uvarint(plain)
	packedHeaders, body := plain[lengthSize:][:headersLength], plain[lengthSize:][headersLength:]
	if len(body) > 0 {
		attempt.ResponseBody = body
	}
	return unpackHeaders(attempt, packedHeaders)
}

// packHeaders returns the headers as lines, compressed with commonHeaders as the dictionary.
// It leaves out a Date that the exchange stores as a number.
func packHeaders(headers hook.Headers) []byte {
	var lines []byte
	for _, name := range headers.Names() {
		if _, isExact := exactDate(name, headers[name]); !isExact {
			lines = append(lines, name+": "+headers[name]+"\n"...)
		}
	}
	if lines == nil {
		return nil
	}
	return commonHeaders().EncodeBetter(nil, lines)
}

// unpackHeaders adds packed headers to an attempt's response.
func unpackHeaders(attempt *hook.Attempt, packed []byte) error {
	if len(packed) == 0 || attempt.ResponseHeaders == nil {
		return nil
	}
	lines, err := commonHeaders().Decode(nil, packed)
	if err != nil {
		return fmt.Errorf("decompress a response's headers: %w", err)
	}
	for line := range strings.Lines(string(lines)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		attempt.ResponseHeaders[name] = value
	}
	return nil
}
