package dashboard

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/replay/evidence"
)

// Memory is the Source for rollouts that run with no cluster. The zero value is empty.
type Memory struct {
	mu       sync.Mutex
	rollouts map[types.NamespacedName]Report
	viewed   bool
}

// Put adds or replaces an Experiment, which the caller must not change afterwards.
func (m *Memory) Put(e *v1alpha1.Experiment, h evidence.History) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rollouts == nil {
		m.rollouts = map[types.NamespacedName]Report{}
	}
	m.rollouts[types.NamespacedName{Namespace: e.Namespace, Name: e.Name}] = Report{Experiment: e, History: h}
}

// Viewed reports whether anyone has opened a page.
func (m *Memory) Viewed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.viewed
}

// Experiments implements Source.
func (m *Memory) Experiments(context.Context) ([]v1alpha1.Experiment, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.viewed = true
	var all []v1alpha1.Experiment
	for _, r := range m.rollouts {
		all = append(all, *r.Experiment)
	}
	return all, nil
}

// AutoPromotions implements Source. They need a cluster.
func (m *Memory) AutoPromotions(context.Context) ([]v1alpha1.AutoPromotion, error) { return nil, nil }

// Evidence implements Source.
func (m *Memory) Evidence(_ context.Context, key types.NamespacedName) (*v1alpha1.Experiment, evidence.History, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.viewed = true
	r, found := m.rollouts[key]
	if !found {
		return nil, r.History, notFound(key)
	}
	return r.Experiment, r.History, nil
}

// Releases implements Source.
func (m *Memory) Releases(_ context.Context, key types.NamespacedName) (*v1alpha1.AutoPromotion, []v1alpha1.Experiment, error) {
	return nil, nil, notFound(key)
}

// Scope implements Source.
func (m *Memory) Scope() Scope { return Scope{Simulated: true} }
