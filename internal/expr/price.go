package expr

import (
	"math"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// function describes the cost of calling one CEL function.
//
// Take care when raising a price: a stored expression could start to fail. That includes old transformations, which the
// log runs again to show past requests.
type function struct {
	// price charges for a call after its operands are known and before it runs. It is nil if the call takes constant
	// time. Such a call is included in the cost of its loop's iteration, or runs only once if it is outside a loop.
	price func(r *run, operands []ref.Val)
	// builds is true if the result is new text or a new list, which counts against the limit on memory.
	builds bool
	// keepsOperands is true if the result may contain an operand, or a part of one.
	keepsOperands bool
}

// These are the names of functions that more than one file refers to.
const (
	// mapInsertFunction adds to the result of transformMap or transformMapEntry.
	mapInsertFunction = "cel.@mapInsert"
	// sortByFunction sorts a list by a second list, of the keys that sortBy has computed.
	sortByFunction = "@sortByAssociatedKeys"
)

// functions has every function of the language. An expression that calls any other function cannot be planned.
var functions = map[string]function{
	operators.LogicalAnd:       {},
	operators.LogicalOr:        {},
	operators.LogicalNot:       {},
	operators.NotStrictlyFalse: {},
	operators.Conditional:      {keepsOperands: true},

	operators.Equals:        {price: priceComparison},
	operators.NotEquals:     {price: priceComparison},
	operators.Less:          {price: priceComparison},
	operators.LessEquals:    {price: priceComparison},
	operators.Greater:       {price: priceComparison},
	operators.GreaterEquals: {price: priceComparison},
	operators.In:            {price: priceMembership},

	operators.Add:      {price: priceConcatenation, builds: true, keepsOperands: true},
	operators.Subtract: {},
	operators.Multiply: {},
	operators.Divide:   {},
	operators.Modulo:   {},
	operators.Negate:   {},

	// The meter itself charges for the key of an index, and for what a loop adds to its map.
	operators.Index:     {keepsOperands: true},
	operators.OptIndex:  {keepsOperands: true},
	operators.OptSelect: {keepsOperands: true},
	mapInsertFunction:   {keepsOperands: true},

	overloads.TypeConvertDyn:       {keepsOperands: true},
	overloads.TypeConvertType:      {},
	overloads.TypeConvertBool:      {price: priceText},
	overloads.TypeConvertInt:       {price: priceText},
	overloads.TypeConvertUint:      {price: priceText},
	overloads.TypeConvertDouble:    {price: priceText},
	overloads.TypeConvertDuration:  {price: priceText},
	overloads.TypeConvertTimestamp: {price: priceText},
	overloads.TypeConvertString:    {price: priceText, builds: true},
	overloads.TypeConvertBytes:     {price: priceText, builds: true},

	overloads.TimeGetFullYear:     {price: priceTimeZone},
	overloads.TimeGetMonth:        {price: priceTimeZone},
	overloads.TimeGetDayOfYear:    {price: priceTimeZone},
	overloads.TimeGetDayOfMonth:   {price: priceTimeZone},
	overloads.TimeGetDate:         {price: priceTimeZone},
	overloads.TimeGetDayOfWeek:    {price: priceTimeZone},
	overloads.TimeGetHours:        {price: priceTimeZone},
	overloads.TimeGetMinutes:      {price: priceTimeZone},
	overloads.TimeGetSeconds:      {price: priceTimeZone},
	overloads.TimeGetMilliseconds: {price: priceTimeZone},

	overloads.Matches:    {}, // A match charges for itself, in match.go.
	overloads.Size:       {price: priceText},
	overloads.StartsWith: {price: priceComparison},
	overloads.EndsWith:   {price: priceComparison},
	overloads.Contains:   {price: priceContains},
	"indexOf":            {price: priceSearch},
	"lastIndexOf":        {price: priceSearch},
	"charAt":             {price: priceText, builds: true},
	"substring":          {price: priceText, builds: true},
	"trim":               {price: priceText, builds: true},
	"lowerAscii":         {price: priceText, builds: true},
	"upperAscii":         {price: priceText, builds: true},
	"strings.quote":      {price: priceText, builds: true},
	"base64.encode":      {price: priceText, builds: true},
	"base64.decode":      {price: priceText, builds: true},
	"replace":            {price: priceReplace, builds: true},
	"split":              {price: priceSplit, builds: true},
	"join":               {price: priceJoin, builds: true},
	"format":             {price: priceFormat, builds: true},
	"json.encode":        {price: priceCopy, builds: true},

	"lists.range":  {price: priceRange, builds: true},
	"reverse":      {price: priceCopy, builds: true, keepsOperands: true},
	"slice":        {price: priceCopy, builds: true, keepsOperands: true},
	"flatten":      {price: priceCopy, builds: true, keepsOperands: true},
	"distinct":     {price: priceDistinct, builds: true, keepsOperands: true},
	"sort":         {price: priceSort, builds: true, keepsOperands: true},
	sortByFunction: {price: priceSort, builds: true, keepsOperands: true},
	"first":        {keepsOperands: true},
	"last":         {keepsOperands: true},

	"optional.none":           {},
	"optional.of":             {keepsOperands: true},
	"optional.ofNonZeroValue": {keepsOperands: true},
	"optional.unwrap":         {price: priceCopy, builds: true, keepsOperands: true},
	"unwrapOpt":               {price: priceCopy, builds: true, keepsOperands: true},
	"hasValue":                {},
	"value":                   {keepsOperands: true},
	"or":                      {keepsOperands: true},
	"orValue":                 {keepsOperands: true},
}

const (
	// timeZoneSteps is for loading a time zone.
	timeZoneSteps = 200
	// comparedBytesPerStep is the rate for indexOf, which may compare the whole substring at each position in the text.
	comparedBytesPerStep = 64
	// sortFactor is about how many times a sort reads each key.
	sortFactor = 8
	// formatFactor is how much format() can enlarge a value. It may write one number with 400 digits.
	formatFactor = 32
)

// textAt returns an operand that is a string. It returns "" if the operand has another type, or is left out.
func textAt(operands []ref.Val, index int) string {
	if index >= len(operands) {
		return ""
	}
	text, _ := operands[index].(types.String)
	return string(text)
}

// priceText is for a function that reads its text once. It does not look inside a list or a map.
func priceText(r *run, operands []ref.Val) {
	for _, operand := range operands {
		r.charge(textSteps(operand))
	}
}

// priceCopy is for a function that reads the whole of its first operand, and whose result is about as large.
func priceCopy(r *run, operands []ref.Val) {
	steps := r.read(operands[0])
	r.requireRoom(steps * bytesPerStep)
}

func priceConcatenation(r *run, operands []ref.Val) {
	for _, operand := range operands {
		r.read(operand)
	}
	r.requireRoom(textLength(operands[0]) + textLength(operands[1]))
}

// priceComparison charges for the shorter operand where that is known, since a comparison stops at its end.
func priceComparison(r *run, operands []ref.Val) {
	left := operands[0]
	right := operands[1]
	if !hasMembers(left) || !hasMembers(right) {
		r.charge(min(textSteps(left), textSteps(right)))
		return
	}

	leftText, isLeftData := publishedText(left)
	rightText, isRightData := publishedText(right)
	if isLeftData && isRightData {
		r.charge(int64(min(len(leftText), len(rightText))) / bytesPerStep)
		return
	}

	// The size of a computed value is known only by traversing it. The comparison cannot read more than that size.
	if !isLeftData {
		r.read(left)
	}
	if !isRightData {
		r.read(right)
	}
}

func priceMembership(r *run, operands []ref.Val) {
	member := operands[0]
	collection := operands[1]
	if _, isList := collection.(traits.Lister); !isList {
		r.read(member) // A map hashes the key.
		return
	}

	text, isData := publishedText(collection)
	if !isData || hasMembers(member) {
		r.read(collection)
		return
	}
	// Comparing a plain value with an item takes one step however large the item is.
	wholeList := int64(len(text)) / bytesPerStep
	eachItem := listLength(collection) * (1 + textSteps(member))
	r.charge(min(wholeList, eachItem))
}

func priceContains(r *run, operands []ref.Val) {
	r.charge(textSteps(operands[0]))
}

func priceSearch(r *run, operands []ref.Val) {
	priceText(r, operands)
	r.chargeAtOnce(textLength(operands[0]) * textLength(operands[1]) / comparedBytesPerStep)
}

func priceReplace(r *run, operands []ref.Val) {
	priceText(r, operands)

	count := int64(strings.Count(textAt(operands, 0), textAt(operands, 1)))
	replacementBytes := textLength(operands[2])
	r.charge(count * (1 + replacementBytes) / bytesPerStep)
	r.requireRoom(textLength(operands[0]) + count*replacementBytes)
}

func priceSplit(r *run, operands []ref.Val) {
	priceText(r, operands)

	count := int64(strings.Count(textAt(operands, 0), textAt(operands, 1)))
	r.charge(count)
	r.requireRoom(count * referenceBytes)
}

func priceJoin(r *run, operands []ref.Val) {
	steps := r.read(operands[0])

	separatorBytes := listLength(operands[0]) * int64(len(textAt(operands, 1)))
	r.charge(separatorBytes / bytesPerStep)
	r.requireRoom(steps*bytesPerStep + separatorBytes)
}

func priceFormat(r *run, operands []ref.Val) {
	steps := r.read(operands[0])
	steps += r.read(operands[1])

	r.charge((formatFactor - 1) * steps)
	r.requireRoom(formatFactor * steps * bytesPerStep)
}

func priceRange(r *run, operands []ref.Val) {
	requested, _ := operands[0].(types.Int)
	count := min(max(0, int64(requested)), math.MaxInt32) // The upper bound keeps the product below from overflowing.

	r.charge(count)
	r.requireRoom(count * memberBytes)
}

// priceDistinct charges for comparing each member with all the others.
func priceDistinct(r *run, operands []ref.Val) {
	steps := r.read(operands[0])
	r.chargeAtOnce(steps * max(0, listLength(operands[0])-1))
}

// priceSort charges for the keys, which are the last operand of both sort and sortBy.
func priceSort(r *run, operands []ref.Val) {
	steps := r.read(operands[len(operands)-1])
	r.chargeAtOnce((sortFactor - 1) * steps)
}

func priceTimeZone(r *run, operands []ref.Val) {
	if len(operands) > 1 {
		r.charge(timeZoneSteps + textSteps(operands[1]))
	}
}
