"""A receiver for Python 3.9 or later, with the standard library only."""

import base64, hmac, json, os, sqlite3, threading, time, traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

if "," in os.environ["SECRETS"]:
    raise SystemExit('SECRETS has a comma: leave out any "v1,", and put spaces between secrets')
KEYS = [base64.urlsafe_b64decode(secret.removeprefix("whsec_") + "==") for secret in os.environ["SECRETS"].split()]
# The org's whole feed also has events that this webhook must not get, such as filtered and cancelled ones.
WHOSE = "webhook_id=" + quote(os.environ["WEBHOOK"]) if os.environ.get("WEBHOOK") else "only_webhook=true"


def handle(event):
    print("handled", event["type"], event["id"], flush=True)


def sql(statement, *values):
    with closing(sqlite3.connect("inbox.db")) as db, db:
        return db.execute(statement, values).fetchall()


def verify(headers, body):
    timestamp = headers.get("webhook-timestamp", "")
    if abs(int(time.time()) - int(timestamp)) > 300:
        return False
    signed = f"{headers.get('webhook-id')}.{timestamp}.".encode() + body
    expected = [b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256")) for key in KEYS]
    given = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(one, other) for one in given for other in expected)


def store_once(event):
    about = event.get("object") and json.dumps(event["object"], sort_keys=True)
    sql("INSERT OR IGNORE INTO inbox VALUES (?, ?, ?, ?, ?, 0)",
        event["id"], about, event["created_at"], event.get("sequence"), json.dumps(event))


def work():
    for id, about, created_at, sequence, body in sql("SELECT id, object, created_at, sequence, body FROM inbox WHERE NOT done ORDER BY rowid"):
        event = json.loads(body)
        # created_at has whole seconds. On a tie with an event from the feed, which has no
        # sequence, the order is unknown: read the object afresh from the sender's API.
        stale = sql("SELECT 1 FROM inbox WHERE done AND object = ? AND (created_at, sequence) > (?, ?)", about, created_at, sequence)
        if event["type"].startswith("order.") and not stale:
            handle(event)
        sql("UPDATE inbox SET done = 1 WHERE id = ?", id)


def reconcile():
    [(cursor,)], more = sql("SELECT cursor FROM feed"), True
    while more:
        url = f"{os.environ['SERVER']}/v1/webhook-events?{WHOSE}&type=order.*&limit=200&cursor={cursor}"
        try:
            page = json.load(urlopen(Request(url, headers={"Authorization": "Bearer " + os.environ["KEY"]}), timeout=60))
        except HTTPError as refusal:
            if refusal.code not in (410, 429):
                raise
            cursor = "" if refusal.code == 410 else cursor
            time.sleep(int(refusal.headers.get("Retry-After", 0)))
            continue
        for event in page["data"]:
            store_once(event)
        cursor, more = page["next_cursor"], page["has_more"]
        sql("UPDATE feed SET cursor = ?", cursor)


def repeat(task, pause):
    while True:
        try:
            task()
        except Exception:
            traceback.print_exc()
        time.sleep(pause)


class Deliveries(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self):
        try:
            body = self.rfile.read(min(abs(int(self.headers["Content-Length"])), 2**21))  # the raw bytes, before any parsing
            if not verify(self.headers, body):
                raise ValueError("no signature matches")
            store_once(json.loads(body))
            self.send_response(204)  # only now that it is on disk
        except (AttributeError, KeyError, TypeError, ValueError):
            self.send_response(400)
        except sqlite3.Error:
            self.send_response(503)
            self.send_header("Retry-After", "10")
        self.end_headers()


sql("CREATE TABLE IF NOT EXISTS inbox (id TEXT PRIMARY KEY, object, created_at, sequence, body, done)")
sql("CREATE TABLE IF NOT EXISTS feed AS SELECT '' AS cursor")
threading.Thread(target=repeat, args=(work, 0.1), daemon=True).start()
threading.Thread(target=repeat, args=(reconcile, 3600), daemon=True).start()
ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Deliveries).serve_forever()
