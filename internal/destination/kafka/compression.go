package kafka

import (
	"bytes"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// switchedCompressor compresses only while isOn is set. The producer sets it only for a record that is too large
// without compression. The reason is Azure Event Hubs, which rejects all compression in its Standard tier, and accepts
// only gzip in its other tiers.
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
