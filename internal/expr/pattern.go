package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxPatternInstructions limits the size of a compiled pattern. The manual calls an instruction a step.
	maxPatternInstructions = 500
	// maxParseWork limits the result of [parseWork]. This much parsing takes tens of milliseconds.
	maxParseWork = 300_000
	// patternCacheBytes bounds the cache by memory, because one pattern with many Unicode classes takes megabytes.
	patternCacheBytes = 16 << 20
)

var (
	errPatternTooComplex = errors.New(
		"regular expression is too complex: use fewer Unicode classes, or a shorter pattern")
	errPatternsTooComplex = errors.New(
		"regular expressions are too complex together: use fewer Unicode classes, or fewer patterns")
	errPatternTooLarge = fmt.Errorf(
		"regular expression is over the limit of %d steps: use smaller repeat counts, or a shorter pattern",
		maxPatternInstructions)
)

// pattern is a compiled regular expression, or the reason why it cannot be used.
type pattern struct {
	compiled     *regexp.Regexp
	instructions int64
	// bytes is the approximate memory size of the compiled pattern.
	bytes int
	err   error
}

var patterns = newCache[*pattern](patternCacheBytes)

// patternOf compiles a pattern, or finds it in the cache.
func patternOf(source string) *pattern {
	const leastEntryBytes = 2 << 10

	cached, found := patterns.get(source)
	if found {
		return cached
	}
	if parseWork(source) > maxParseWork {
		return &pattern{err: errPatternTooComplex}
	}

	compiled := compilePattern(source)
	patterns.add(source, compiled, max(leastEntryBytes, len(source))+compiled.bytes)
	return compiled
}

var (
	ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)
	// wideRange finds the end of a range that goes past ASCII. The end is either an escape or the character itself.
	wideRange = regexp.MustCompile(`-(?:\\x\{([[:xdigit:]]+)\}|([^[:ascii:]]))`)
)

// parseWork estimates how long a pattern takes to parse. It is checked first, because nothing can interrupt the parser.
func parseWork(source string) int {
	const (
		workPerByte         = 10
		workPerUnicodeClass = 3000
	)

	work := workPerByte * len(source)
	if work > maxParseWork {
		return work
	}

	work += workPerUnicodeClass * (strings.Count(source, `\p`) + strings.Count(source, `\P`))
	if strings.Contains(source, "(?") && ignoresCase.MatchString(source) {
		work += caseFoldingWork(source)
	}
	return work
}

// caseFoldingWork estimates the extra parsing work for a case-insensitive pattern, in which the parser visits each
// character of each range.
func caseFoldingWork(source string) int {
	const (
		workPerASCIIRange = 500
		lastRuneWithCase  = 0x1e943
	)

	work := workPerASCIIRange * strings.Count(source, "-")
	for _, found := range wideRange.FindAllStringSubmatch(source, -1) {
		work += min(rangeEnd(found[1], found[2]), lastRuneWithCase)
	}
	return work
}

// rangeEnd returns the last code point of a range. Its arguments are the two groups of a [wideRange] match, one of
// which is empty.
func rangeEnd(hexDigits, character string) int {
	if hexDigits != "" {
		end, _ := strconv.ParseInt(hexDigits, 16, 32) // A number that is out of range becomes the largest one.
		return int(end)
	}
	end, _ := utf8.DecodeRuneInString(character)
	return int(end)
}

func compilePattern(source string) *pattern {
	const (
		bytesPerInstruction = 64
		bytesPerRune        = 8
		// An estimate can be too high, so it only rejects a pattern that is this many times over the limit.
		estimateMargin = 20
	)

	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return &pattern{err: err}
	}
	// Counting the instructions exactly means compiling them, which takes long for a very large pattern.
	if estimateInstructions(parsed) > estimateMargin*maxPatternInstructions {
		return &pattern{err: errPatternTooLarge}
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(program.Inst) > maxPatternInstructions {
		return &pattern{err: errPatternTooLarge}
	}

	compiled, err := regexp.Compile(source)
	if err != nil {
		return &pattern{err: err}
	}
	bytes := 0
	for _, instruction := range program.Inst {
		bytes += bytesPerInstruction + bytesPerRune*len(instruction.Rune)
	}
	return &pattern{compiled: compiled, instructions: int64(len(program.Inst)), bytes: bytes}
}

// estimateInstructions counts a repeated part of a pattern once for each repetition, as the compiler does.
func estimateInstructions(parsed *syntax.Regexp) int {
	instructions := 1
	if parsed.Op == syntax.OpLiteral {
		instructions = len(parsed.Rune)
	}
	for _, part := range parsed.Sub {
		instructions += estimateInstructions(part) * max(1, parsed.Min, parsed.Max)
	}
	return instructions
}
