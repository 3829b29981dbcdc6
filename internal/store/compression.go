package store

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// zstdMagic starts every Zstandard frame, and no JSON.
var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// The constructors fail only on options that are not valid.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		made, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128<<10), zstd.WithAllLitEntropyCompression(true))
		return made
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		made, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(hook.MaxDataBytes), zstd.WithDecoderConcurrency(0))
		return made
	})
)

// compress returns an event's data as it is stored.
func compress(data []byte) []byte {
	const leastWorthTrying = 256
	if len(data) < leastWorthTrying {
		return data
	}
	if frame := encoder().EncodeAll(data, nil); len(frame) < len(data) {
		return frame
	}
	return data
}

func decompress(stored []byte) ([]byte, error) {
	if !bytes.HasPrefix(stored, zstdMagic) {
		return stored, nil
	}
	data, err := decoder().DecodeAll(stored, nil)
	return data, broken(err)
}
