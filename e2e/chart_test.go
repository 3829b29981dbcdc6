package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

const chart = "../packaging/chart"

// startKubernetes starts an API server, with no nodes. It returns a caller of it, and a way to run helm against it.
func startKubernetes(t *testing.T) (*testbed.Caller, func(status int, args ...string) string) {
	expect.Program(t, "openssl")
	etcd, apiServer, helm := expect.Program(t, "etcd"), expect.Program(t, "kube-apiserver"), expect.Program(t, "helm")
	store, peer, address, identity := "http://"+freeAddress(t), "http://"+freeAddress(t), freeAddress(t), testbed.NewIdentity(t, "kubernetes", nil)
	launch(t, exec.CommandContext(t.Context(), etcd, "--data-dir", t.TempDir(), "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	accountKey, certificate := writeFile(t, shell(t, "openssl ecparam -name prime256v1 -genkey -noout")), writeFile(t, identity.Certificate)
	launch(t, exec.CommandContext(t.Context(), apiServer, "--etcd-servers", store, "--bind-address=127.0.0.1", "--secure-port", strings.TrimPrefix(address, "127.0.0.1:"),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--tls-cert-file", certificate, "--tls-private-key-file", writeFile(t, identity.Key),
		"--token-auth-file", writeFile(t, "token,admin,1,system:masters"), "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=https://"+address, "--service-account-key-file", accountKey, "--service-account-signing-key-file", accountKey))
	kubernetes := testbed.NewCaller(t, "https://"+address, "token").Trusting(identity).With("Content-Type", "application/json")
	awaitStatus(t, kubernetes, 200, "GET /readyz", "")
	return kubernetes, func(status int, args ...string) string {
		t.Helper()
		line := exec.CommandContext(t.Context(), helm, args...)
		line.Env = []string{"HOME=" + t.TempDir(), "HELM_KUBEAPISERVER=https://" + address, "HELM_KUBETOKEN=token", "HELM_KUBECAFILE=" + certificate, "HELM_NAMESPACE=hooks"}
		ran := launch(t, line)
		expect.Equal(t, ran.wait(), status)
		return ran.stdout.String() + ran.stderr.String()
	}
}

func TestTheChartInstallsAndItsPodsRun(t *testing.T) {
	t.Parallel()
	kubernetes, helm := startKubernetes(t)
	kubernetes.Call(201, "POST /api/v1/namespaces", `{"metadata":{"name":"hooks","labels":{"pod-security.kubernetes.io/warn":"restricted"}}}`)
	identity := testbed.NewIdentity(t, "hooks", nil)
	files := map[string]string{
		"/run/secrets/arauto/master-key": testbed.MasterKey, "/run/secrets/arauto/operator-key": testbed.OperatorKey, "/run/secrets/arauto/database-url": testdb.Postgres(t).URL,
		"/run/secrets/tls/tls.crt": identity.Certificate, "/run/secrets/tls/tls.key": identity.Key,
	}
	for kind, values := range map[string]string{"statefulsets": "image: arauto:1", "deployments": documented(t, "operating/kubernetes.md", "A cluster")} {
		given := writeFile(t, values)
		helm(0, "lint", "--strict", chart, "--values", given)
		expect.Lacks(t, helm(0, "install", kind, chart, "--values", given), "Warning", "violate")
		pod := kubernetes.Get("/apis/apps/v1/namespaces/hooks/" + kind + "/" + kind).Field("spec.template.spec")
		expect.NoError(t, json.Unmarshal([]byte(kubernetes.Get("/api/v1/namespaces/hooks/configmaps/"+kind).Field("data")), &files))
		files["/etc/arauto/arauto.toml"] = files["arauto.toml"]
		runPod(t, pod, files).Trusting(identity).NewOrg("acme").Publish("a")
	}
	expectRollbackToReplaceThePod(t, kubernetes, helm, "statefulsets")
	kubernetes.Get("/apis/policy/v1/namespaces/hooks/poddisruptionbudgets").Has("items.*.metadata.name", "deployments")
	expect.Contains(t, helm(1, "template", chart, "--set=image=a,database=postgres"), "needs database-url")
	expect.Contains(t, helm(1, "template", chart), "name the one that you built")
}

// runPod does a kubelet's part, in a directory: it gives the binary the pod's variables and the files under its mounts, and probes it.
func runPod(t *testing.T, spec string, files map[string]string) *node {
	type probe struct{ HTTPGet struct{ Path, Port string } }
	var pod struct {
		Containers []struct {
			Env                                         []struct{ Name, Value string }
			VolumeMounts                                []struct{ MountPath string }
			StartupProbe, LivenessProbe, ReadinessProbe probe
		}
	}
	expect.NoError(t, json.Unmarshal([]byte(spec), &pod))
	container, root := pod.Containers[0], t.TempDir()
	for _, mount := range container.VolumeMounts {
		expect.NoError(t, os.MkdirAll(root+mount.MountPath, 0o700))
		for path, content := range files {
			if filepath.Dir(path) == mount.MountPath {
				expect.NoError(t, os.WriteFile(root+path, []byte(content), 0o400))
			}
		}
	}
	var variables []string
	for _, variable := range container.Env {
		if strings.HasPrefix(variable.Value, "/") {
			variable.Value = root + variable.Value
		} else if strings.HasPrefix(variable.Value, ":") {
			variable.Value = "127.0.0.1:0"
		}
		variables = append(variables, fmt.Sprint(variable.Name, "=", variable.Value))
	}
	arauto := serveWith(t, append(variables, "serve")...)
	for _, probe := range []probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		awaitStatus(t, arauto.As("").At(arauto.await(`serving `+probe.HTTPGet.Port+`" url=(\S+)/metrics`)), 200, "GET "+probe.HTTPGet.Path, "")
	}
	return arauto
}
