package expr

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	// maxRegexSize is in steps of the compiled pattern.
	maxRegexSize = 500
	// maxParseWork is some tens of milliseconds.
	maxParseWork = 300_000
	// regexStepsPerUnit is for transformations, which pay for a match by its steps and the length of its text.
	regexStepsPerUnit = 25
)

var errSlowPattern = errors.New("the pattern would take too long to read; with any before it, it is too long, or has too many wide ranges or Unicode classes")

type pattern struct {
	compiled *regexp.Regexp
	size     int
	bytes    int64
	err      error
}

var patterns, _ = lru.New[string, *pattern](4096) // which fails only for a size below 1

func patternOf(source string) *pattern {
	known, found := patterns.Get(source)
	if found {
		return known
	}
	if parseWork(source) > maxParseWork {
		return &pattern{err: errSlowPattern}
	}
	known = compilePattern(source)
	if weight := int64(max(hook.MaxFilterBytes, len(source))) + known.bytes; patternsWeight.Add(weight) > maxPatternsWeight {
		patterns.Purge()
		patternsWeight.Store(weight)
	}
	patterns.Add(source, known)
	return known
}

var (
	ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)
	wideRange   = regexp.MustCompile(`-(?:\\x\{([[:xdigit:]]+)\}|([^[:ascii:]]))`)
)

// parseWork must be asked first, since nothing interrupts the parser. Where case is ignored, that visits each character of each range.
func parseWork(source string) int {
	const perByte, perClass, perASCIIRange, lastWithCase = 10, 3000, 500, 0x1e943
	work := perByte * len(source)
	if work > maxParseWork {
		return work
	}
	work += perClass * (strings.Count(source, `\p`) + strings.Count(source, `\P`))
	if ignoresCase.MatchString(source) {
		work += perASCIIRange * strings.Count(source, "-")
		for _, found := range wideRange.FindAllStringSubmatch(source, -1) {
			escaped, _ := strconv.ParseInt(found[1], 16, 32)
			literal, size := utf8.DecodeRuneInString(found[2])
			work += min(int(escaped)+min(size, 1)*int(literal), lastWithCase)
		}
	}
	return work
}

func compilePattern(source string) *pattern {
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return &pattern{err: err}
	}
	tooLarge := &pattern{err: fmt.Errorf("the pattern takes more than the limit of %d steps", maxRegexSize)}
	if spelledOut(parsed) > 20*maxRegexSize { // which would take long just to count exactly
		return tooLarge
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil || len(program.Inst) > maxRegexSize {
		return tooLarge
	}
	const bytesPerStep, bytesPerRune = 64, 8
	made := &pattern{size: len(program.Inst)}
	for _, step := range program.Inst {
		made.bytes += bytesPerStep + bytesPerRune*int64(len(step.Rune))
	}
	made.compiled, made.err = regexp.Compile(source)
	return made
}

// spelledOut is about the steps of a pattern, with each repeat written as often as it counts.
func spelledOut(parsed *syntax.Regexp) int {
	steps := 1
	if parsed.Op == syntax.OpLiteral {
		steps = len(parsed.Rune)
	}
	for _, part := range parsed.Sub {
		steps += spelledOut(part) * max(1, parsed.Min, parsed.Max)
	}
	return steps
}

// writtenPatterns returns the patterns that an expression has written out, by the id of each one's node.
func writtenPatterns(tree *ast.AST) iter.Seq2[int64, string] {
	return func(yield func(int64, string) bool) {
		for _, call := range ast.MatchDescendants(ast.NavigateAST(tree), ast.FunctionMatcher(overloads.Matches)) {
			operands := call.AsCall().Args()
			last := operands[len(operands)-1]
			if source, isText := last.AsLiteral().(types.String); isText && !yield(last.ID(), string(source)) {
				return
			}
		}
	}
}

// checkPatterns refuses a written pattern that no match could use, or that would make them all take too long to read.
func checkPatterns(field string, tree *ast.AST) error {
	work := 0
	for id, source := range writtenPatterns(tree) {
		err := errSlowPattern
		if work += parseWork(source); work <= maxParseWork {
			err = patternOf(source).err
		}
		if err != nil {
			return invalidAt(field, tree.SourceInfo().GetStartLocation(id), err.Error())
		}
	}
	return nil
}

// patternsWeight is about the bytes that have gone into the cache since it was last emptied. One pattern of many Unicode classes takes megabytes.
var patternsWeight atomic.Int64

const maxPatternsWeight = 16 << 20

func (p *pattern) costOn(text string) uint64 { return 1 + uint64(len(text)*p.size/regexStepsPerUnit) }

func matchOperands(args []ref.Val) (text, source string, ok bool) {
	subject, isText := args[0].(types.String)
	given, isPattern := args[len(args)-1].(types.String)
	return string(subject), string(given), isText && isPattern
}

// limitMatches has a transformation's matches use the cache of patterns, and so the limits on a pattern.
// [evaluation.price] has charged for the match by the time that it runs.
func limitMatches(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || call.Function() != overloads.Matches {
		return node, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		text, source, ok := matchOperands(args)
		if !ok {
			return types.NoSuchOverloadErr()
		}
		pattern := patternOf(source)
		if pattern.err != nil {
			return types.WrapErr(pattern.err)
		}
		return types.Bool(pattern.compiled.MatchString(text))
	}), nil
}
