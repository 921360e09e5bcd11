package advice

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/gavel-judge/gavel/judge"
)

const (
	// minMissing is the number of requests whose absence chance cannot explain, even with sticky callers.
	minMissing = 20
	// longestPause is how long a caller may go without asking before its next question begins another attempt.
	longestPause = 5 * time.Minute
	// maxSpells is above the number of rollouts that go blind together when a large cluster's store is down.
	maxSpells = 20_000
)

// blind is the answer about a canary that cannot be seen.
func blind(format string, args ...any) Answer {
	a := Undecided(format, args...)
	a.Blindness = a.Cause
	return a
}

func (a Answer) unseenFor(limit time.Duration) Answer {
	return a.with(judge.Fail, "the canary has gone unseen for %s, which is analysis.maxBlindDuration; %s",
		limit, a.Blindness)
}

// silent answers for a canary with no requests. It is unseen if its weight should have brought it some.
func (in *inquiry) silent(ctx context.Context, past []interval, weight float64) Answer {
	why, _ := in.source.Explain(ctx, in.end) // the answer stands without it
	answer := blind("%s has had no requests lately; %s",
		in.Query.Canary.Name, cmp.Or(why, "they may not have been scraped yet"))
	requests := 0.0
	for _, o := range past[max(0, len(past)-longSilence):] {
		requests += o.baseline + o.canary
	}
	// At 100% the baseline cannot show that the service still has callers.
	if weight < 100 && requests*weight/100 < minMissing {
		answer.Blindness = ""
	}
	return answer
}

// spells remembers since when each caller has asked about a canary that could not be seen, which no store can tell.
type spells struct {
	mu   sync.Mutex
	open map[[sha256.Size]byte]spell
}

type spell struct{ first, last time.Time }

// outlasts notes an answer, and reports whether it ends a spell of blindness that is as long as the rules allow.
func (s *spells) outlasts(q Question, isBlind bool, now time.Time) bool {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		q.Asker, q.Query.Namespace, q.Query.Service, q.Query.Canary.Name, fmt.Sprint(q.Weight, q.Rules.Plan.MaxBlind),
	}))
	over := func(_ [sha256.Size]byte, one spell) bool { return now.Sub(one.last) > longestPause }
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.open[key]
	delete(s.open, key)
	if over(key, current) {
		current.first = now
	}
	if !isBlind || now.Sub(current.first) >= q.Rules.Plan.MaxBlind {
		return isBlind
	}
	if s.open == nil {
		s.open = map[[sha256.Size]byte]spell{}
	}
	if len(s.open) == maxSpells {
		maps.DeleteFunc(s.open, over)
	}
	if len(s.open) < maxSpells {
		s.open[key] = spell{current.first, now}
	}
	return false
}
