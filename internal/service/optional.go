package service

// In a change, such as [WebhookChange], a nil pointer means that the request did not give the setting.
// The helpers in this file read such pointers.

// assign overwrites a setting if the request gave a value for it.
func assign[Value any](setting, given *Value) {
	if given != nil {
		*setting = *given
	}
}

// assignMap is [assign] for a map. It turns an empty map into nil, which is how the store returns it.
func assignMap[Map ~map[string]Value, Value any](setting, given *Map) {
	assign(setting, given)
	if len(*setting) == 0 {
		*setting = nil
	}
}

// valueOr returns the value that the request gave, or else the fallback.
func valueOr[Value any](given *Value, fallback Value) Value {
	if given == nil {
		return fallback
	}
	return *given
}
