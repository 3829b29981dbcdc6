package hook

import "strconv"

// Ordering says which of a webhook's deliveries must go one after another.
type Ordering string

// The orderings.
const (
	Strict    Ordering = "strict"
	PerObject Ordering = "per_object"
	Unordered Ordering = "none"
)

// Check accepts any of the orderings.
func (o Ordering) Check(field string) error {
	return CheckOneOf(field, o, Strict, PerObject, Unordered)
}

// Lane names a set of deliveries that go one after another. It is never empty.
type Lane string

const sharedLane Lane = "*"

// Lane returns the lane of a delivery whose event is about object.
func (o Ordering) Lane(deliveryID int64, object Object) Lane {
	switch {
	case o == Unordered:
		return Lane(strconv.FormatInt(deliveryID, 10))
	case o == PerObject && !object.IsZero():
		// Neither part can hold a control character, so no two objects share a name.
		return Lane(object.Type + "\x1f" + object.ID)
	default:
		return sharedLane
	}
}

// HasOneLane reports whether all deliveries share a lane.
func (o Ordering) HasOneLane() bool { return o == Strict }
