package e2e

import (
	"bufio"
	"database/sql"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/pgserver"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

func awaitStatus(t *testing.T, caller *testbed.Caller, status int, route, body string) {
	t.Helper()
	testbed.Eventually(t, route+" gets "+http.StatusText(status), func() bool {
		answer, err := caller.Try(route, body)
		return err == nil && answer.Status == status
	})
}

// expectSickSpell checks what a node says while its database cannot commit, and that it mends by itself.
func expectSickSpell(t *testing.T, database testdb.Database, sicken func() (heal func())) {
	arauto, receiver := serve(t, database, "--metrics-listen=127.0.0.1:0"), testbed.NewReceiver(t)
	monitor := &node{arauto.process, arauto.At(arauto.await(`serving metrics" url=(\S+)/metrics`))}
	acme := arauto.NewOrg("acme")
	webhook := acme.NewWebhook(receiver.URL)
	acme.Publish("before")
	acme.Await(webhook.Path, "pending_count", "0")

	heal := sicken()
	const event = `{"id":"one","type":"after","data":1}`
	expect.Equal(t, acme.Call(503, "POST /v1/events", event).Header.Get("Retry-After"), "1")
	arauto.Call(503, "GET /readyz")
	expect.Equal(t, monitor.metric("arauto_database_up"), 0)

	heal()
	awaitStatus(t, acme, 202, "POST /v1/events", event)
	expect.Equal(t, receiver.Collect(2, "type"), []string{"before", "after"})
	awaitStatus(t, arauto.Caller, 200, "GET /readyz", "")
}

func TestANodeSaysSoWhileAnotherProcessHoldsSQLitesLock(t *testing.T) {
	t.Parallel()
	database := testdb.SQLite(t)
	expectSickSpell(t, database, func() func() {
		other, err := sql.Open("sqlite", filepath.Join(database.Dir, "arauto.db")+"?_pragma=busy_timeout(10000)&_txlock=immediate")
		expect.NoError(t, err)
		holder, err := other.BeginTx(t.Context(), nil)
		expect.NoError(t, err)
		return func() { expect.NoError(t, errors.Join(holder.Rollback(), other.Close())) }
	})
}

func TestANodeSaysSoWhileTheSynchronousStandbyIsGone(t *testing.T) {
	t.Parallel()
	postgres, err := pgserver.New("fsync=off")
	testdb.Require(t, err)
	t.Cleanup(func() { expect.NoError(t, postgres.Close()) })
	await := func(standby string) {
		testdb.Exec(t, postgres.URL, "ALTER SYSTEM SET synchronous_standby_names = '"+standby+"'")
		testdb.Exec(t, postgres.URL, "SELECT pg_reload_conf()")
	}
	expectSickSpell(t, testdb.Database{URL: postgres.URL}, func() func() {
		await("gone")
		watcher := connect(t, postgres.URL)
		testbed.Eventually(t, "a heartbeat waits for it", func() bool {
			return selectText(t, watcher, "SELECT count(*)::text FROM pg_stat_activity WHERE wait_event = 'SyncRep'") != "0"
		})
		return func() { await("") }
	})
}

// silencer is a proxy whose connections can all go dead for good, without being closed.
type silencer struct {
	isSilent atomic.Bool
	// spell rises when the silence ends. Connections from before stay dead.
	spell atomic.Int64
}

func (s *silencer) start(t *testing.T, target string) (address string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target); err == nil {
				t.Cleanup(func() { _, _ = near.Close(), far.Close() })
				go s.pass(near, far, s.spell.Load())
				go s.pass(far, near, s.spell.Load())
			}
		}
	}()
	return listener.Addr().String()
}

func (s *silencer) pass(from io.Reader, to io.WriteCloser, spell int64) {
	for buffer := make([]byte, 1<<16); ; {
		count, err := from.Read(buffer)
		if s.isSilent.Load() || s.spell.Load() != spell {
			return
		}
		if _, _ = to.Write(buffer[:count]); err != nil {
			_ = to.Close()
			return
		}
	}
}

func TestANodeDropsItsConnectionsToADatabaseThatWentSilent(t *testing.T) {
	t.Parallel()
	address, _ := url.Parse(testdb.Postgres(t).URL)
	var proxy silencer
	address.Host = proxy.start(t, address.Host)
	expectSickSpell(t, testdb.Database{URL: address.String()}, func() func() {
		proxy.isSilent.Store(true)
		return func() {
			proxy.spell.Add(1)
			proxy.isSilent.Store(false)
		}
	})
}

func TestANodeWithTwoConnectionsToSpareStillSends(t *testing.T) {
	t.Parallel()
	address, _ := url.Parse(testdb.Postgres(t).URL)
	user := address.Path[1:]
	testdb.Exec(t, address.String(), "CREATE ROLE "+user+" LOGIN PASSWORD 'p' CONNECTION LIMIT 2; GRANT ALL ON SCHEMA public TO "+user)
	address.User = url.UserPassword(user, "p")
	arauto := serve(t, testdb.Database{URL: address.String()})
	load := startLoad(t, arauto)
	load.awaitPublishes(500)
	load.finish(arauto)
	arauto.Get("/readyz")
}

func TestHungReceiversAndIdleConnectionsLeaveFilesForOthers(t *testing.T) {
	t.Parallel()
	limited := command(t, serveArgs(testdb.SQLite(t))...)
	limited.Path = expect.Program(t, "prlimit")
	limited.Args = append([]string{"prlimit", "--nofile=300"}, limited.Args...)
	arauto, hung, well := listening(launch(t, limited)), testbed.NewReceiver(t), testbed.NewReceiver(t)
	arauto.await(`(open-file limit is low)`)
	release := make(chan struct{})
	defer close(release)
	hung.Handle(func(http.ResponseWriter, *http.Request) { <-release })
	noisy, _ := arauto.NewOrg("noisy"), arauto.NewOrg("quiet")
	for range 40 {
		noisy.NewWebhook(hung.URL, `"ordering":"none"`)
	}
	noisy.Publish(strings.Fields(strings.Repeat("a ", 16))...)
	hung.Next()
	for range 400 {
		idle, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(arauto.URL, "http://"))
		expect.NoError(t, err)
		t.Cleanup(func() { _ = idle.Close() })
	}

	quiet := testbed.NewCaller(t, arauto.URL, arauto.Key).With("Arauto-Org", "quiet")
	webhook := quiet.NewWebhook(well.URL)
	quiet.Publish("a")
	quiet.Await(webhook.Path+"/deliveries", "data.0.status", "succeeded").Has("data.0.attempts.#", "1")
	expect.Lacks(t, arauto.stderr.String(), "too many open files", "cannot send")
}

func TestAnOrgWithTooManyRequestsUnderWayGets429AndOthersDoNot(t *testing.T) {
	t.Parallel()
	arauto := serve(t, testdb.SQLite(t), "--api-requests-per-minute=0")
	noisy, quiet := arauto.NewOrg("noisy").NewKey("admin", "webhooks:manage"), arauto.NewOrg("quiet").NewKey("admin", "webhooks:manage")
	var unfinished []net.Conn
	for range 256 {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(arauto.URL, "http://"))
		expect.NoError(t, err)
		_, err = io.WriteString(conn, "POST /v1/webhooks HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\nExpect: 100-continue\r\nX-API-Key: "+noisy.Key+"\r\n\r\n")
		expect.NoError(t, err)
		status, err := bufio.NewReader(conn).ReadString('\n')
		expect.NoError(t, err)
		expect.Equal(t, status, "HTTP/1.1 100 Continue\r\n") // so the request was admitted, and its body is awaited
		unfinished = append(unfinished, conn)
	}
	expect.Equal(t, arauto.metric(`arauto_pool_used_ratio{pool="requests"}`) > 0, true)
	noisy.Call(429, "GET /v1/webhooks").Has("code", "rate_limited")
	quiet.Get("/v1/webhooks")
	for _, conn := range unfinished {
		expect.NoError(t, conn.Close())
	}
	awaitStatus(t, noisy, 200, "GET /v1/webhooks", "")
}
