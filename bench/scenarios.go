package main

import "context"

// scenario is one experiment. Its run fails if an acknowledged event is out of order, or is missing.
// Only the events of a flood need not arrive.
type scenario struct {
	name  string
	about string
	run   func(*lab, context.Context) ([]figure, error)
}

var scenarios = []scenario{
	{"main", "100 strict webhooks, 64 publishers, an event a request", (*lab).main},
	{"keyed", "main, with an Idempotency-Key and varied JSON", (*lab).keyed},
	{"cluster", "keyed, on three nodes against one; PostgreSQL only", (*lab).cluster},
	{"svix", "keyed, published in Svix's style", (*lab).svix},
	{"transform", "keyed, with a small transformation on each webhook", (*lab).transform},
	{"batch", "main, published in batches of 100", (*lab).batch},
	{"rabbitmq", "main, from a RabbitMQ queue", (*lab).rabbitMQ},
	{"single", "one strict webhook, an event a request and in batches of 100", (*lab).single},
	{"https", "main, with HTTPS receivers", (*lab).https},
	{"fanout", "each event to 100 webhooks", (*lab).fanOut},
	{"slow", "a receiver that takes 50 ms, by object, strictly, and strictly in batches", (*lab).slow},
	{"latency", "from publish to receiver, at 100 events a second", (*lab).latency},
	{"hang", "1,000 webhooks hang while 100 are healthy", (*lab).hang},
	{"flood", "one org floods while another is quiet", (*lab).flood},
	{"neighbours", "a quiet org beside each of the ways in which another might slow it", (*lab).neighbours},
	{"idle", "a server with nothing to do", (*lab).idle},
	{"many", "100,000 webhooks in 20,000 orgs, 100 of them busy", (*lab).many},
	{broadcastName, "a 60 KiB event for 100,000 webhooks under a hold, which is then released", (*lab).broadcast},
	{"steady", "steady load with a short retention", (*lab).steady},
	{"backlog", "1,000,000 deliveries behind a pause, then resumed", (*lab).backlog},
	{"history", "200,000 and then 2,000,000 events stored, a quarter of them in one org", (*lab).history},
	{"cancel", "a job cancels 1,000,000 pending deliveries beside a quiet org", (*lab).cancel},
	{"upgrade", "2,000,000 events in format 1, and a new server started on them", (*lab).upgrade},
}
