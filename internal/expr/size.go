package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// These constants are approximate allocation sizes.
const (
	listBytes = 128
	mapBytes  = 384
	// referenceBytes is the size of a list member that refers to an existing value. memberBytes is the size of a member
	// with a newly allocated value.
	referenceBytes = 16
	memberBytes    = 32
)

// textLength returns the length of a string or of bytes, and 0 for any other value.
func textLength(value ref.Val) int64 {
	switch value := value.(type) {
	case types.String:
		return int64(len(value))
	case types.Bytes:
		return int64(len(value))
	}
	return 0
}

// listLength returns the number of members of a list, and 0 for any other value.
func listLength(value ref.Val) int64 {
	list, isList := value.(traits.Lister)
	if !isList {
		return 0
	}
	return int64(list.Size().(types.Int))
}

// textSteps returns the steps that it takes to read a string or bytes, and 0 for any other value.
// Text as short as a name or an id is free, because reading it takes no longer than any other step.
func textSteps(value ref.Val) int64 {
	return max(0, textLength(value)-hook.MaxNameBytes) / bytesPerStep
}

// hasMembers reports whether a value can contain other values.
func hasMembers(value ref.Val) bool {
	switch value.(type) {
	case traits.Lister, traits.Mapper, *types.Optional:
		return true
	}
	return false
}

// read charges for reading the whole of a value, and returns the steps that it charged.
func (r *run) read(value ref.Val) int64 {
	before := r.stepsLeft
	if hasMembers(value) {
		r.readWhole(value)
	} else {
		r.charge(textSteps(value))
	}
	return before - r.stepsLeft
}

// readWhole traverses a value and charges for each member as it goes, so that the step limit can stop it. A list that
// contains the same list many times is small in memory, but can take very long to traverse. The event's lists and maps
// are charged by the length of their JSON text instead.
func (r *run) readWhole(value ref.Val) {
	text, isData := publishedText(value)
	if isData {
		r.charge(int64(len(text)) / bytesPerStep)
		return
	}

	switch value := value.(type) {
	case *types.Optional:
		if value.HasValue() {
			r.readMember(value.GetValue())
		}
	case traits.Mapper:
		for key := range membersOf(value) {
			r.readMember(key)
			r.readMember(value.Get(key))
		}
	case traits.Lister:
		for member := range membersOf(value) {
			r.readMember(member)
		}
	default:
		r.charge(textLength(value) / bytesPerStep)
	}
}

func (r *run) readMember(member ref.Val) {
	r.charge(1)
	r.readWhole(member)
}

// countResultMemory counts the memory of the string or list that a call returned.
func (r *run) countResultMemory(result ref.Val) {
	if _, isList := result.(traits.Lister); isList {
		r.build(listBytes + referenceBytes*listLength(result))
		return
	}
	r.build(textLength(result))
}
