package server

// openFileLimit is a modest figure, since Windows has no such limit.
func openFileLimit() int64 { return 1 << 15 }
