package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// shop runs turns on controller-runtime with two workers, and notes when each piece of work starts.
type shop struct {
	*turns
	t       *testing.T
	mu      sync.Mutex
	started []string
}

const backoff = 5 * time.Second

func openShop(t *testing.T, work func(ctx context.Context, name string) (reconcile.Result, error)) *shop {
	s, opened := &shop{t: t}, time.Now()
	s.turns = newTurns(reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		s.mu.Lock()
		s.started = append(s.started, fmt.Sprint(request.Name, " at ", time.Since(opened)))
		s.mu.Unlock()
		return work(ctx, request.Name)
	}))
	c, err := controller.NewUnmanaged("test", controller.Options{
		Reconciler: s.turns, NewQueue: s.newQueue, MaxConcurrentReconciles: 2, SkipNameValidation: new(true),
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](backoff, backoff),
	})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = c.Start(t.Context()) }()
	synctest.Wait()
	return s
}

func named(name string) types.NamespacedName { return types.NamespacedName{Name: name} }

func (s *shop) expectAfter(wait time.Duration, want ...string) {
	s.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Sort(s.started); !slices.Equal(s.started, want) {
		s.t.Errorf("started %q, want %q", s.started, want)
	}
	s.started = nil
}

func taking(d time.Duration, result reconcile.Result, err error) func(context.Context, string) (reconcile.Result, error) {
	return func(ctx context.Context, _ string) (reconcile.Result, error) {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return result, err
	}
}

func TestSlowWorkGivesUpItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openShop(t, taking(time.Minute, reconcile.Result{}, nil))
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			s.wake(named(name))
		}
		s.expectAfter(time.Second, "a at 0s", "b at 0s")
		s.hurry(named("e"))
		s.expectAfter(0, "e at 1s")
		s.expectAfter(time.Hour, "c at 3s", "d at 4s")
	})
}

func TestWhatFollowsSlowWork(t *testing.T) {
	for name, c := range map[string]struct {
		result reconcile.Result
		err    error
		woken  bool
		want   []string
	}{
		"nothing":            {},
		"its next look":      {result: reconcile.Result{RequeueAfter: 7 * time.Second}, want: []string{"a at 17s"}},
		"a retry":            {err: errors.New("broken"), want: []string{"a at 15s"}},
		"a change meanwhile": {result: reconcile.Result{RequeueAfter: 7 * time.Second}, woken: true, want: []string{"a at 10s"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := openShop(t, taking(10*time.Second, c.result, c.err))
				s.wake(named("a"))
				s.expectAfter(5*time.Second, "a at 0s")
				if c.woken {
					s.hurry(named("a"))
				}
				s.expectAfter(14*time.Second, c.want...)
			})
		})
	}
}

func TestACommandPassesTheQueueOnceItsSlowWorkEnds(t *testing.T) {
	for _, err := range []error{nil, errors.New("broken")} {
		for _, commandAt := range []time.Duration{time.Second, 3500 * time.Millisecond, 5 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				s := openShop(t, func(ctx context.Context, name string) (reconcile.Result, error) {
					if name == "a" {
						return taking(4*time.Second, reconcile.Result{}, err)(ctx, name)
					}
					return taking(time.Minute, reconcile.Result{}, nil)(ctx, name)
				})
				s.wake(named("a"))
				for i := range 25 {
					s.wake(named(fmt.Sprint("other-", i)))
				}
				time.Sleep(commandAt)
				s.hurry(named("a"))
				time.Sleep(time.Hour)
				s.mu.Lock()
				defer s.mu.Unlock()
				if want := fmt.Sprint("a at ", max(commandAt, 4*time.Second)); !slices.Contains(s.started, want) {
					t.Errorf("after the error %v, want %s among %q", err, want, s.started)
				}
			})
		}
	}
}

func TestShutdownWaitsForWorkThatItsWorkerHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openShop(t, taking(time.Minute, reconcile.Result{}, nil))
		s.wake(named("a"))
		s.expectAfter(2*longestTurn, "a at 0s")
		if s.working.TryLock() {
			t.Fatal("a shutdown would not wait")
		}
		s.expectAfter(time.Minute)
		s.wait()
	})
}

func TestACommandHurriesOneTurnOnly(t *testing.T) {
	result, _ := newTurns(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	})).Reconcile(t.Context(), reconcile.Request{})
	if result.Priority == nil || *result.Priority != ordinaryPriority {
		t.Errorf("the next turn has the priority %v", result.Priority)
	}
}

func TestAPanicIsOneExperimentsError(t *testing.T) {
	_, err := newTurns(reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		panic("broken")
	})).Reconcile(t.Context(), reconcile.Request{})
	if err == nil || !strings.Contains(err.Error(), "broken") {
		t.Errorf("got %v", err)
	}
}
