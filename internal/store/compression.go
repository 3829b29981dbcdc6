package store

import (
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// compressedMark is the first byte of stored data whose rest is an S2 block. No JSON starts with it.
//
// Zstandard would store 1 KiB of JSON in a third fewer bytes. But it takes six times as long,
// which is a tenth of all that a publish costs.
const compressedMark = 1

// compress returns data as it is stored, which is unchanged if compressing would not shorten it.
func compress(data []byte) []byte {
	stored := make([]byte, 1+s2.MaxEncodedLen(len(data)))
	stored[0] = compressedMark
	length := 1 + len(s2.Encode(stored[1:], data))
	if length >= len(data) {
		return data
	}
	return stored[:length]
}

func isCompressed(stored []byte) bool { return len(stored) > 0 && stored[0] == compressedMark }

// dataLength returns how long stored data is once it is decompressed.
func dataLength(stored []byte) int {
	if !isCompressed(stored) {
		return len(stored)
	}
	length, _ := s2.DecodedLen(stored[1:]) // A damaged block fails when it is decoded.
	return length
}

func decompress(stored []byte) ([]byte, error) {
	if !isCompressed(stored) {
		return stored, nil
	}
	if length := dataLength(stored); length > hook.MaxDataBytes {
		return nil, db.Permanent(fmt.Errorf("its data claims to be %d bytes long", length))
	}
	data, err := s2.Decode(nil, stored[1:])
	return data, db.Permanent(err)
}
