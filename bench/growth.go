package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

func (l *lab) idle(ctx context.Context) ([]figure, error) {
	return measure(ctx, l, setup{orgs: 100}, func(r *rig) ([]figure, error) { return l.atRest(r) })
}

func (l *lab) atRest(r *rig) ([]figure, error) {
	busy, busyErr := r.percentOfACore(l.scaledTime(10 * time.Second))
	resident, err := r.residentMiB("VmRSS")
	private, privateErr := r.residentMiB("RssAnon")
	return []figure{
		{Name: "idle, MiB resident", Value: resident}, {Name: "of which not the binary's own pages", Value: private}, {Name: "idle, % of a core", Value: busy},
	}, errors.Join(busyErr, err, privateErr)
}

func (l *lab) many(ctx context.Context) ([]figure, error) {
	const perOrg = 5
	busy := l.mainTrial()
	var lines bytes.Buffer
	for org := busy.orgs + 1; org <= busy.orgs+l.scaled(20_000); org++ {
		fmt.Fprintf(&lines, `{"kind":"org","id":%d,"name":"idle"}`+"\n", org)
		for i := range perOrg {
			fmt.Fprintf(&lines, `{"kind":"webhook","org":%d,"id":"w%d","url":"http://127.0.0.1:1/","events":["*"],"secret":"a secret of some length"}`+"\n", org, i)
		}
	}
	small, err := l.rate(ctx, busy)
	busy.imported = filepath.Join(l.workDir, "many.jsonl")
	if err := errors.Join(err, os.WriteFile(busy.imported, lines.Bytes(), 0o600)); err != nil {
		return nil, err
	}
	return measure(ctx, l, busy.setup, func(r *rig) ([]figure, error) {
		resting, err := l.atRest(r)
		if err != nil {
			return nil, err
		}
		rate, err := r.rate(ctx, busy.load)
		return append(resting, figure{Name: "seconds to start", Value: r.startedIn.Seconds()},
			figure{Name: eventsPerSecond, Value: rate, Against: "100 webhooks", Baseline: small}), err
	})
}

// steady runs long enough on PostgreSQL for several rounds of its autovacuum, which come a minute apart.
func (l *lab) steady(ctx context.Context) ([]figure, error) {
	const orgs, perSecond = 100, 2000
	retention := max(time.Second, l.scaledTime(20*time.Second))
	half := 2 * retention
	if l.database == "postgres" {
		half = 8 * retention
	}
	return measure(ctx, l, setup{orgs: orgs, flags: []string{"--retention", retention.String()}}, func(r *rig) ([]figure, error) {
		var use [3]diskUse
		for i, span := range []time.Duration{retention, half - retention, half} {
			_, err := r.rate(ctx, load{events: int(span.Seconds() * perSecond), orgs: orgs, perSecond: perSecond})
			if err == nil {
				use[i], err = r.diskUse(ctx)
			}
			if err != nil {
				return nil, err
			}
		}
		return []figure{
			{Name: "KiB on disk an event, before any expires", Value: use[0].data / (retention.Seconds() * perSecond)},
			{Name: "database MiB at the end", Value: use[2].data / 1024, Against: "halfway", Baseline: use[1].data / 1024},
			{Name: "WAL MiB at the end", Value: use[2].wal / 1024, Against: "halfway", Baseline: use[1].wal / 1024},
		}, nil
	})
}

func (l *lab) backlog(ctx context.Context) ([]figure, error) {
	const parts = 10
	part := l.scaled(1_000_000 / parts)
	return measure(ctx, l, setup{orgs: 1}, func(r *rig) ([]figure, error) {
		org := r.api.WithOrg("1")
		if _, err := org.PauseWebhook(ctx, r.webhookIDs[0]); err != nil {
			return nil, err
		}
		if _, err := r.publish(ctx, load{events: parts * part, orgs: 1, batch: 100}, nil); err != nil {
			return nil, err
		}
		if _, err := org.ResumeWebhook(ctx, r.webhookIDs[0], client.ResumeOptions{}); err != nil {
			return nil, err
		}
		var rates [parts]float64
		for i := range rates {
			began := time.Now()
			if err := r.await(ctx, (i+1)*part); err != nil {
				return nil, err
			}
			rates[i] = float64(part) / time.Since(began).Seconds()
			log.Printf("%d delivered, at %.0f a second", (i+1)*part, rates[i])
		}
		peak, err := r.residentMiB("VmHWM")
		return []figure{{Name: "peak MiB resident", Value: peak}, {Name: "events/s in the last tenth", Value: rates[parts-1], Against: "first tenth", Baseline: rates[0]}}, err
	})
}
