package store

import (
	"errors"
	"sync"

	"github.com/arauto-webhooks/arauto/internal/filter"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// sieve is the subscriptions of an org that have a filter.
//
// Filters run on the publisher's goroutine, never the writer's. A publisher goes by the
// sieve that the writer last saw. If under the org's lock a filter turns out to have no
// verdict, the writer hands the publication back with the true sieve.
type sieve struct {
	// turn keeps an org's filters to one processor.
	turn     sync.Mutex
	filtered []*subscription
}

// sieves holds a *sieve for each org, by id, that is known to have one.
type sieves struct{ sync.Map }

var errUnjudged = errors.New("a filter has not seen the event")

// verdicts says, by a filter's text, whether it lets an event through.
type verdicts map[string]bool

func (s *sieve) judge(event *hook.Event) verdicts {
	s.turn.Lock()
	defer s.turn.Unlock()
	judged, subject := verdicts{}, filter.NewSubject(event)
	for _, subscription := range s.filtered {
		if _, done := judged[subscription.filter]; !done && subscription.patterns.Match(event.Type) {
			// It compiled when it was saved. Should a later version refuse it, too many events are better than none.
			compiled, err := subscription.compile()
			judged[subscription.filter] = err != nil || compiled.Judge(subject).Matches
		}
	}
	return judged
}

// judge runs the filters of the events' orgs.
func (p *publishing) judge(known *sieves) error {
	for _, orgID := range p.orgIDs {
		found, filtered := known.Load(orgID)
		if p.sieves[orgID] != nil {
			found, filtered = p.sieves[orgID], true
		}
		for i := 0; filtered && i < len(p.Events); i++ {
			if err := p.ctx.Err(); err != nil {
				return unavailable(err)
			}
			if p.Events[i].OrgID == orgID {
				p.notes[i].verdicts = found.(*sieve).judge(&p.Events[i])
			}
		}
	}
	return nil
}

// checkJudged runs under the orgs' locks.
func (in *intake) checkJudged(p *publishing) (err error) {
	for i := range p.Events {
		current := in.subscriptions.byOrg[p.Events[i].OrgID]
		if current == nil || current.sieve == nil {
			continue
		}
		for _, subscription := range current.to(p.Events[i].Type) {
			if _, judged := p.notes[i].verdicts[subscription.filter]; !judged && subscription.filter != "" {
				if p.sieves == nil {
					p.sieves = map[int64]*sieve{}
				}
				p.sieves[p.Events[i].OrgID], err = current.sieve, errUnjudged
			}
		}
	}
	return err
}
