package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// expectRollbackToReplaceThePod runs Kubernetes's own StatefulSet controller, and rolls back from an image that never
// becomes ready. The release must have been installed with the image arauto:1.
func expectRollbackToReplaceThePod(t *testing.T, kubernetes *testbed.Caller, helm func(int, ...string) string, release string) {
	settings := fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"test",
		"clusters":[{"name":"test","cluster":{"server":%q,"insecure-skip-tls-verify":true}}],
		"users":[{"name":"test","user":{"token":%q}}],
		"contexts":[{"name":"test","context":{"cluster":"test","user":"test"}}]}`, kubernetes.URL, kubernetes.Key)
	launch(t, exec.CommandContext(t.Context(), expect.Program(t, "kube-controller-manager"), "--kubeconfig", writeFile(t, settings),
		"--controllers=statefulset,serviceaccount", "--leader-elect=false", "--secure-port=0"))

	const pods = "/api/v1/namespaces/hooks/pods"
	awaitImage := func(image string) { kubernetes.Await(pods, "items.*.spec.containers.0.image", image) }
	awaitImage("arauto:1")
	// There is no kubelet, so a pod is ready only if the test says so.
	kubernetes.With("Content-Type", "application/merge-patch+json").Call(200, "PATCH "+pods+"/"+release+"-0/status",
		`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`)
	helm(0, "upgrade", release, chart, "--set=image=arauto:broken")
	awaitImage("arauto:broken")
	helm(0, "rollback", release)
	awaitImage("arauto:1")
}
