package kafka

import (
	"bytes"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// switchedCompressor compresses only while it is turned on. Azure Event Hubs rejects compressed records
// in its Standard tier, and all but gzip in the others, so only a record that would not fit is compressed.
type switchedCompressor struct {
	gzip kgo.Compressor
	isOn atomic.Bool
}

// Compress implements [kgo.Compressor].
func (c *switchedCompressor) Compress(
	buffer *bytes.Buffer, records []byte, flags ...kgo.CompressFlag,
) ([]byte, kgo.CompressionCodecType) {
	if !c.isOn.Load() {
		return records, kgo.CodecNone
	}
	return c.gzip.Compress(buffer, records, flags...)
}
