package prometheus

import "github.com/gavel-judge/gavel/providers/internal/status"

// addTimeouts adds the requests on which a caller's proxy gave up. Those that had reached a server
// are there already with status 0, along with those that the caller itself abandoned.
func (t *traffic) addTimeouts(timedOut []requests, abandoned perSide) {
	type pool struct {
		index int
		count float64
	}
	var cutOff [len(abandoned)][]pool
	for i, q := range t.requests {
		if q.status.HTTP == status.NoResponse {
			explained := min(q.count, abandoned[q.side])
			abandoned[q.side] -= explained
			cutOff[q.side] = append(cutOff[q.side], pool{i, q.count - explained})
		}
	}
	for _, q := range timedOut {
		for i, p := range cutOff[q.side] {
			same := min(p.count, q.count)
			cutOff[q.side][i].count -= same
			t.requests[p.index].count -= same
			q.count -= same
			served := t.requests[p.index]
			t.requests = append(t.requests, requests{q.side, served.instance, served.labels, q.status, same})
		}
		t.requests = append(t.requests, q)
	}
}

type perSide [unattributed + 1]float64
