package server

// openFileLimit returns a conservative constant, because Windows has no open-file limit.
func openFileLimit() int64 { return 1 << 15 }
