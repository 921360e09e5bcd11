package e2e

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	// alwaysAdmitted is how many tests run at once on the busiest machine.
	alwaysAdmitted = 3
	// admissionGap lets one test's load show before the next is let in.
	admissionGap = time.Second
	keepingUp    = `max(avg_over_time(scrape_duration_seconds[4s])) < 0.1`
)

var (
	admission sync.Mutex
	admitted  atomic.Int32
)

// admit holds a test back while the shared Prometheus's scrapes are slow.
// More rollouts than the machine can carry would make the scrapes time out, and starve them all.
func admit(t *testing.T) {
	admission.Lock()
	defer admission.Unlock()
	for admitted.Load() >= alwaysAdmitted {
		time.Sleep(admissionGap)
		if result, _ := shared.prometheus.Query(t.Context(), keepingUp, time.Now()); len(result) > 0 {
			break
		}
	}
	admitted.Add(1)
	t.Cleanup(func() { admitted.Add(-1) })
}
