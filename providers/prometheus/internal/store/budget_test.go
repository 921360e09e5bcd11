package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// fill opens a query as often as the budget lets it, and returns how to end each.
func fill(b *budget, namespace, query string) (open []func(answered bool)) {
	for {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		leave, err := b.admit(ctx, namespace, query)
		if cancel(); err != nil {
			return open
		}
		open = append(open, leave)
	}
}

func TestSlowQueriesLeaveRoomForQuickOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(Share{Open: 6, Slow: 2}, Share{Open: 3, Slow: 1})
		var open []func(bool)
		expect := func(namespace, query string, want int) {
			t.Helper()
			more := fill(b, namespace, query)
			if open = append(open, more...); len(more) != want {
				t.Fatalf("%s opened %s %d times, want %d", namespace, query, len(more), want)
			}
		}
		end := func(answered bool) {
			for _, leave := range open {
				leave(answered)
			}
			open = nil
		}
		expect("a", "costly", 3)
		time.Sleep(2 * slowAfter)
		end(true)

		expect("a", "costly", 1)
		expect("b", "costly", 1)
		expect("c", "costly", 0)
		expect("a", "quick", 2)
		expect("c", "quick", 2)
		end(false)

		expect("a", "costly", 1) // a quick failure does not clear it
		end(true)
		expect("a", "costly", 3)
		end(true)
		if len(b.accounts) > 0 {
			t.Errorf("%d accounts outlive their queries", len(b.accounts))
		}
	})
}

func TestASlowQueryIsKnownAgainInTheNextInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget(Share{Open: 3, Slow: 1}, Share{Open: 3, Slow: 1})
		first := fill(b, "a", `timestamp(up{job="1"}) < 1700000000.5`)
		time.Sleep(2 * slowAfter)
		for _, leave := range first {
			leave(false)
		}
		later, other := fill(b, "a", `timestamp(up{job="1"}) < 1700000015.5`), fill(b, "a", `timestamp(up{job="2"}) < 1700000015.5`)
		if len(later) != 1 || len(other) != 2 {
			t.Errorf("the slow query was opened %d times and another %d times, want 1 and 2", len(later), len(other))
		}
	})
}
