package main

import "context"

// scenario is one experiment. Its run fails if an acknowledged event is out of order, or is missing.
// Only the events of a flood need not arrive.
type scenario struct {
	name  string
	about string
	run   func(*benchmark, context.Context) ([]measurement, error)
}

var scenarios = []scenario{
	{"main", "100 strict webhooks, 64 publishers, an event a request", (*benchmark).main},
	{"keyed", "main, with an Idempotency-Key and varied JSON", (*benchmark).keyed},
	{"cluster", "keyed, on three nodes against one; PostgreSQL only", (*benchmark).cluster},
	{"svix", "keyed, published in Svix's style", (*benchmark).svix},
	{"transform", "keyed, with a small transformation on each webhook", (*benchmark).transform},
	{"batch", "main, published in batches of 100", (*benchmark).batch},
	{"rabbitmq", "main, from a RabbitMQ queue", (*benchmark).rabbitMQ},
	{"single", "one strict webhook, an event a request and in batches of 100", (*benchmark).single},
	{"https", "main, with HTTPS receivers", (*benchmark).https},
	{"fanout", "each event to 100 webhooks", (*benchmark).fanOut},
	{"slow", "a receiver that takes 50 ms, by object, strictly, and strictly in batches", (*benchmark).slow},
	{"latency", "from publish to receiver, at 100 events a second", (*benchmark).latency},
	{"hang", "1,000 webhooks hang while 100 are healthy", (*benchmark).hang},
	{"flood", "one org floods while another is quiet", (*benchmark).flood},
	{"neighbours", "a quiet org beside each of the ways in which another might slow it", (*benchmark).neighbours},
	{"idle", "a server with nothing to do", (*benchmark).idle},
	{"many", "100,000 webhooks in 20,000 orgs, 100 of them busy", (*benchmark).many},
	{broadcastName, "a 60 KiB event for 100,000 webhooks under a hold, which is then released", (*benchmark).broadcast},
	{"steady", "steady load with a short retention", (*benchmark).steady},
	{"backlog", "1,000,000 deliveries behind a pause, then resumed", (*benchmark).backlog},
	{"history", "200,000 and then 2,000,000 events stored, a quarter of them in one org", (*benchmark).history},
	{"cancel", "a job cancels 1,000,000 pending deliveries beside a quiet org", (*benchmark).cancel},
	{"upgrade", "2,000,000 events in format 1, and a new server started on them", (*benchmark).upgrade},
}
