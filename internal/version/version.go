// Package version says which build of Arauto this is.
package version

import (
	"runtime/debug"
	"strings"
)

// String returns the module version that the Go toolchain stamped into the
// binary, without its "v", or "dev" where it stamped none.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		if number, stamped := strings.CutPrefix(info.Main.Version, "v"); stamped {
			return number
		}
	}
	return "dev"
}
