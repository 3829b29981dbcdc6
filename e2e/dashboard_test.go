package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestPrometheusAnswersEveryQueryOfTheDashboardAndTakesTheRules(t *testing.T) {
	t.Parallel()
	program, address := expect.Program(t, "prometheus"), freeAddress(t)
	_, outbox := application(t)
	arauto := serve(t, testdb.Postgres(t), "--metrics-listen=127.0.0.1:0", outbox)
	settings := fmt.Sprintf("global: {evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs: [{job_name: hooks, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]",
		must(filepath.Abs("../docs/operating/alert-rules.yml")), arauto.await(`serving metrics" url=http://(\S+)/metrics`))
	launch(t, exec.CommandContext(t.Context(), program, "--config.file", writeFile(t, settings), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address))
	prometheus := testbed.NewCaller(t, "http://"+address, "")
	awaitStatus(t, prometheus, 200, "GET /-/ready", "")
	acme := arauto.NewOrg("acme")
	acme.NewWebhook(testbed.NewReceiver(t).URL)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	expect.NoError(t, json.Unmarshal(must(os.ReadFile("../docs/operating/grafana.json")), &dashboard))
	expect.Equal(t, len(dashboard.Panels) > 0, true)
	for _, panel := range dashboard.Panels {
		expect.Equal(t, len(panel.Targets) > 0, true)
		for _, target := range panel.Targets {
			query := strings.NewReplacer("$job", "hooks", "$__rate_interval", "1m").Replace(target.Expr)
			testbed.Eventually(t, query+" gives a number", func() bool {
				acme.Publish("a")
				answer := prometheus.Get("/api/v1/query?query=" + url.QueryEscape(query))
				return strings.Contains(answer.Body, `"value":`) && !strings.Contains(answer.Body, "NaN")
			})
		}
	}
	expect.Contains(t, prometheus.Get("/api/v1/rules").Body, `"type":"alerting"`)

	isRaised := func() bool { return strings.Contains(prometheus.Get("/api/v1/alerts").Body, "ArautoNoNodeUp") }
	testbed.Eventually(t, "the rule for no node is quiet", func() bool { return !isRaised() })
	arauto.stop()
	testbed.Eventually(t, "the rule for no node is raised", isRaised)
}
