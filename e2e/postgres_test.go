package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func TestANodeFindsThePrimaryAfterAFailOver(t *testing.T) {
	t.Parallel()
	first, err := pgserver.New("fsync=off")
	testdb.Require(t, err)
	defer func() { expect.NoError(t, first.Close()) }()
	second, err := first.NewStandby()
	expect.NoError(t, err)
	defer func() { expect.NoError(t, second.Close()) }()
	testdb.Exec(t, first.URL, "ALTER SYSTEM SET synchronous_standby_names = '*'")
	testdb.Exec(t, first.URL, "SELECT pg_reload_conf()")
	both, _ := url.Parse(first.URL)
	other, _ := url.Parse(second.URL)
	both.Host += "," + other.Host
	both.RawQuery += "&keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3&gssencmode=disable"

	arauto, receiver := serve(t, testdb.Database{URL: both.String()}), testbed.NewReceiver(t)
	acme := arauto.NewOrg("acme")
	webhook := acme.NewWebhook(receiver.URL)
	publish := func(eventType string) {
		t.Helper()
		testbed.Eventually(t, "a publish is accepted", func() bool {
			answer, err := acme.Try("POST /v1/events", `{"type":"`+eventType+`","id":"`+eventType+`","data":1}`)
			return err == nil && answer.Status == http.StatusAccepted
		})
		expect.Equal(t, receiver.Next().Field("type"), eventType)
		testbed.Eventually(t, "it is recorded", func() bool {
			answer, err := acme.Try("GET "+webhook.Path, "")
			return err == nil && answer.Field("pending_count") == "0"
		})
	}
	publish("before")

	expect.NoError(t, first.RestartAsStandby())
	arauto.Call(503, "GET /readyz")
	testdb.Exec(t, second.URL, "SELECT pg_promote()")
	publish("after")
	arauto.stop()
}

func TestConnectionsThatHaveTurnedReadOnlyAreDropped(t *testing.T) {
	t.Parallel()
	database := testdb.Postgres(t)
	address, _ := url.Parse(database.URL)
	setting := "ALTER DATABASE " + address.Path[1:] + " SET default_transaction_read_only = "
	arauto := serve(t, database)
	acme := arauto.NewOrg("acme")
	awaitPublish := func(status int) { awaitStatus(t, acme, status, "POST /v1/events", `{"type":"a","data":1}`) }
	testdb.Exec(t, database.URL, setting+"on; SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
	testbed.Eventually(t, "a write meets a read-only connection", func() bool {
		awaitPublish(503)
		return strings.Contains(arauto.stderr.String(), "SQLSTATE 25006")
	})
	testdb.Exec(t, database.URL+"&default_transaction_read_only=off", setting+"off")
	awaitPublish(202)
}

func TestADatabaseThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	address, _ := url.Parse(testdb.Postgres(t).URL)
	server, name := address.String(), address.Path[1:]+"_latin1"
	testdb.Exec(t, server, "CREATE DATABASE "+name+" ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
	t.Cleanup(func() { testdb.Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address.Path = name
	database := testdb.Database{URL: address.String()}
	_, refusal := run(t, 1, serveArgs(database)...)
	expect.Contains(t, refusal, "LATIN1", "ENCODING 'UTF8'")

	format1.serve(t, database).stop()
	arauto, receiver := serve(t, database, "--config", writeFile(t, "[profiles.sursa]\nretry_schedule = []")), testbed.NewReceiver(t)
	arauto.await(`(encoding is not UTF8)`)
	acme := arauto.NewOrg("acme")
	webhook := acme.NewWebhook(receiver.URL)
	receiver.Handle(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "エラー", http.StatusInternalServerError)
	})
	acme.Publish("a", "b")
	log := acme.Await(webhook.Path+"/deliveries", "data.*.status", "exhausted exhausted")
	expect.Equal(t, strings.TrimSpace(log.Field("data.0.attempts.0.response_body")), "エラー")
	expect.Equal(t, receiver.Unread(), 2)
	expect.Contains(t, acme.Call(422, "POST /v1/events", `{"type":"a","data":1,"object":{"type":"o","id":"エ"}}`).Body, "encoding")
}
