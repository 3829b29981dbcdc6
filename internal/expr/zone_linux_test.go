package expr_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// The test runs again in a process whose root is an empty folder, as the image's nearly is.
func TestATimeZoneNeedsNoZoneData(t *testing.T) {
	if root := os.Getenv("ARAUTO_TEST_ROOT"); root != "" {
		expect.NoError(t, syscall.Chroot(root))
		result := judge(t, `timestamp(data).getHours("America/Sao_Paulo") == 7`, `"2026-03-04T10:00:00Z"`)
		expect.Equal(t, result.Problem, "")
		expect.Equal(t, result.Matches, true)
		return
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	again.Env = []string{"ARAUTO_TEST_ROOT=" + t.TempDir()}
	if os.Getuid() != 0 {
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}}
	}
	output, err := again.CombinedOutput()
	expect.Installed(t, again.Process != nil, "support for user namespaces")
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
