package controller

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// meetingCache shows no claim, and answers only when all its readers are reading at once.
type meetingCache struct {
	client.Reader
	readers *sync.WaitGroup
}

func (c meetingCache) List(context.Context, client.ObjectList, ...client.ListOption) error {
	c.readers.Done()
	c.readers.Wait()
	return nil
}

func TestClaimsAreCheckedSideBySideAndOneWins(t *testing.T) {
	const rivals, namespaces = 50, 2
	var readers, claiming sync.WaitGroup
	var granted atomic.Int64
	readers.Add(rivals)
	c := claimsIn(meetingCache{readers: &readers})
	for i := range rivals {
		claiming.Go(func() {
			e := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint(i % namespaces), Name: fmt.Sprint(i)}}
			if holder, err := c.take(t.Context(), e, []string{"VirtualService/web"}); holder == "" && err == nil {
				granted.Add(1)
			}
		})
	}
	if claiming.Wait(); granted.Load() != namespaces {
		t.Errorf("%d claims on %d routes were granted", granted.Load(), namespaces)
	}
}

func TestAClaimHoldsAllItsRoutesOrNone(t *testing.T) {
	c := claimsIn(nil)
	expect := func(name, want string, names ...string) {
		t.Helper()
		var routes []route
		for _, name := range names {
			routes = append(routes, route{name: name})
		}
		if got := c.reserve(client.ObjectKey{Name: name}, routes); got != want {
			t.Fatalf("%s found %v held by %q, want %q", name, names, got, want)
		}
	}
	expect("a", "", "x", "y")
	expect("b", "a", "z", "y")
	expect("c", "", "z")
	expect("a", "", "x") // gives up y
	expect("b", "", "y")
	c.drop(client.ObjectKey{Name: "a"})
	expect("b", "", "x", "y")
}
