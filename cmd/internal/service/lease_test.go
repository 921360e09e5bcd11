package service

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// slowLock is a Lease whose writes take a while, on a clock that the test drives.
type slowLock struct {
	resourcelock.Interface
	holder  string
	latency time.Duration
}

func (*slowLock) Identity() string { return "me" }
func (*slowLock) Describe() string { return "gavel/gavel" }

func (l *slowLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: l.holder}, nil, nil
}

func (l *slowLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.holder = record.HolderIdentity
	time.Sleep(l.latency)
	return nil
}

type accepting struct{}

func (accepting) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

func passes(l *lease, method string) bool {
	response, err := l.fence(accepting{}).RoundTrip(httptest.NewRequest(method, "/", nil))
	if err == nil {
		_ = response.Body.Close()
	}
	return !errors.Is(err, errNotLeader)
}

func TestOnlyTheHolderWrites(t *testing.T) {
	hold := func(l *lease, holder string) {
		_ = l.Update(context.Background(), resourcelock.LeaderElectionRecord{HolderIdentity: holder})
	}
	see := func(l *lease, holder string) {
		l.Interface.(*slowLock).holder = holder
		_, _, _ = l.Get(context.Background())
	}
	for name, c := range map[string]struct {
		play   func(*lease)
		writes bool
		lost   string
	}{
		"standby":  {play: func(l *lease) { see(l, "other") }},
		"leader":   {play: func(l *lease) { hold(l, "me"); see(l, "me"); time.Sleep(9 * time.Second) }, writes: true},
		"renewed":  {play: func(l *lease) { hold(l, "me"); time.Sleep(5 * time.Second); hold(l, "me"); time.Sleep(9 * time.Second) }, writes: true},
		"released": {play: func(l *lease) { hold(l, "me"); hold(l, ""); time.Sleep(time.Minute) }},
		"taken":    {play: func(l *lease) { hold(l, "me"); see(l, "other") }, lost: `to "other"`},
		// 14 s after the write was sent, though only 11 s after its answer.
		"lapsed":       {play: func(l *lease) { hold(l, "me"); time.Sleep(11 * time.Second) }, lost: "renewed in time"},
		"renewed late": {play: func(l *lease) { hold(l, "me"); time.Sleep(time.Minute); hold(l, "me") }, lost: "renewed in time"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLease(&slowLock{latency: 3 * time.Second}, 15*time.Second)
				c.play(l)
				synctest.Wait()
				for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
					if passes(l, method) != c.writes {
						t.Errorf("%s passes: %t, want %t", method, !c.writes, c.writes)
					}
				}
				if !passes(l, http.MethodGet) {
					t.Error("a read was refused")
				}
				if cause := context.Cause(l.term); (cause != nil) != (c.lost != "") || cause != nil && !strings.Contains(cause.Error(), c.lost) {
					t.Errorf("the term ended with %v, want %q", cause, c.lost)
				}
			})
		})
	}
}

func TestADeposedLeaderLeavesItsSuccessorsLeaseAlone(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			lock := &slowLock{}
			l := newLease(lock, 15*time.Second)
			_ = l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "me"})
			time.Sleep(pause)
			lock.holder = "successor"
			_, _, _ = l.Get(t.Context())
			for _, holder := range []string{"", "me"} {
				if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder}); err == nil || lock.holder != "successor" {
					t.Errorf("after a pause of %s, the holder became %q", pause, lock.holder)
				}
			}
		})
	}
}
