package expr

import (
	"cmp"
	"iter"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// orderedMap is a map that iterates over its keys in a fixed order. With Go's random order, a filter could report a
// different error on each run. A transformation could also produce a different body when the log renders a request
// again.
type orderedMap struct {
	traits.Mapper
	keys []ref.Val
}

// Iterator implements [traits.Iterable].
func (m *orderedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, m.keys).Iterator()
}

// inKeyOrder sorts the keys of a map that the expression has built, and returns any other value as it is.
// The event's own objects keep the order in which their keys were published.
func (r *run) inKeyOrder(value ref.Val) ref.Val {
	_, isData := value.(*dataObject)
	built, isMap := value.(traits.Mapper)
	if isData || !isMap {
		return value
	}

	for key := range membersOf(built) {
		r.charge(1 + textSteps(key))
	}
	return &orderedMap{Mapper: built, keys: sortedKeys(built)}
}

// sortedKeys orders keys by their text, and keys with the same text, such as 1 and "1", by their type.
func sortedKeys(entries traits.Mapper) []ref.Val {
	return slices.SortedFunc(membersOf(entries), func(a, b ref.Val) int {
		byText := cmp.Compare(textOf(a), textOf(b))
		if byText != 0 {
			return byText
		}
		return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
}

// membersOf yields the members of a list, or the keys of a map.
func membersOf(collection traits.Iterable) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		members := collection.Iterator()
		for members.HasNext() == types.True {
			if !yield(members.Next()) {
				return
			}
		}
	}
}

// textOf returns a value as CEL converts it to a string, or "" if CEL cannot.
func textOf(value ref.Val) string {
	text, _ := value.ConvertToType(types.StringType).(types.String)
	return string(text)
}

// replaceMapInsert is a decorator that replaces the function that a loop calls to insert into its result map. CEL's
// implementation copies all the keys on each iteration to check the map's type, so one pass over 75,000 items would
// take over a minute.
func replaceMapInsert(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := node.(interpreter.InterpretableCall)
	if !isCall || call.Function() != mapInsertFunction {
		return node, nil
	}
	return interpreter.NewCall(call.ID(), mapInsertFunction, "", call.Args(), insertIntoMap), nil
}

// insertIntoMap adds entries to the map in operands[0]. The other operands are either a key and a value, or a map of
// entries.
func insertIntoMap(operands ...ref.Val) ref.Val {
	target, isMap := operands[0].(traits.Mapper)
	if !isMap {
		return types.NoSuchOverloadErr()
	}
	if len(operands) == 3 {
		return types.InsertMapKeyValue(target, operands[1], operands[2])
	}

	entries, isMap := operands[1].(traits.Mapper)
	if !isMap {
		return types.NoSuchOverloadErr()
	}
	for key := range membersOf(entries) {
		result := types.InsertMapKeyValue(target, key, entries.Get(key))
		target, isMap = result.(traits.Mapper)
		if !isMap {
			return result // This is the error for a key that exists already.
		}
	}
	return target
}
