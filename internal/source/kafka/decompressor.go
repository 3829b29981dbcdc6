package kafka

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/source"
)

// maxDecompressedBytes is the size at which decompression stops until the next poll.
const maxDecompressedBytes = 8 * source.FetchBytes

var errEnoughDecompressed = errors.New("enough has been decompressed for one poll")

// boundedDecompressor limits the memory of a fetch. Kafka limits only its compressed size, and a few megabytes of
// repetitive JSON can expand to a gigabyte. The client keeps the records before a batch that fails to decompress,
// and asks for that batch again in its next fetch.
type boundedDecompressor struct {
	kgo.Decompressor
	// used is the number of bytes decompressed since the last poll.
	used atomic.Int64
}

func (d *boundedDecompressor) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if d.used.Load() >= maxDecompressedBytes {
		return nil, errEnoughDecompressed
	}
	plain, err := d.Decompressor.Decompress(compressed, codec)
	d.used.Add(int64(len(plain)))
	return plain, err
}

// firstError returns a poll's first error that was not caused by the limit.
func firstError(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, errEnoughDecompressed) {
			return failure.Err
		}
	}
	return nil
}
