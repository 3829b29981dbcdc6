package hook

// CompactJSON drops the whitespace between the tokens of valid JSON, in place,
// and enforces the limits on size and depth. It works on bytes because decoding
// and encoding again would change number text, key order and escapes.
func CompactJSON(field string, value []byte) ([]byte, error) {
	compact := value[:0]
	depth := 0
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			end := closingQuote(value, i)
			compact = append(compact, value[i:end]...)
			i = end
		case '{', '[':
			depth++
			if depth > MaxDataDepth {
				const message = "is nested deeper than the limit of %d"
				return nil, Errorf(CodeLimitExceeded, message, MaxDataDepth).WithField(field)
			}
		case '}', ']':
			depth--
		}
		compact = append(compact, value[i])
	}

	if len(compact) > MaxDataBytes {
		const message = "is %d bytes long; the limit is 1 MiB (%d)"
		return nil, Errorf(CodeTooLarge, message, len(compact), MaxDataBytes).WithField(field)
	}
	return compact, nil
}

// closingQuote returns the index of the quote that ends the string that starts at start, in valid JSON.
func closingQuote(value []byte, start int) int {
	end := start + 1
	for value[end] != '"' {
		if value[end] == '\\' {
			end++ // The next byte is escaped.
		}
		end++
	}
	return end
}
