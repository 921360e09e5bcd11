package autopromotion

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/rollout/release"
	"github.com/gavel-judge/gavel/experiments/workload"
	"github.com/gavel-judge/gavel/routing"
)

// farewellTimeout leaves most of a pod's grace period to the release of the Lease.
const farewellTimeout = 3 * time.Second

// memory is what the controller remembers of each AutoPromotion's last turn. It only saves work.
type memory struct {
	lock sync.Mutex
	// last holds values that never change, so that they can be read without the lock.
	last map[types.UID]*lastTurn
}

type lastTurn struct {
	// whole is kept for one that gets passes by the clock, so that such a pass reads nothing.
	whole *v1alpha1.AutoPromotion

	// The rest is for a workload.
	deployment corev1.ObjectReference
	// paused says that the pause is Gavel's, and atRest that nothing is to be done until something changes.
	paused, atRest bool
	// autoVersion is the AutoPromotion's resourceVersion.
	autoVersion string
	name        string
	around      surroundings
	// quietSince is when the Experiment was made, if nothing is to be done until it or the cluster changes.
	quietSince time.Time
	// failure is the latest of those that every turn has had since failingSince.
	failure      error
	failingSince time.Time
}

func (m *memory) note(auto *v1alpha1.AutoPromotion, turn *workload.Turn, around surroundings, quietSince time.Time) {
	m.update(auto.UID, func(last *lastTurn) {
		*last = lastTurn{whole: last.whole, autoVersion: auto.ResourceVersion, name: auto.Name}
		if d := turn.Deployment; d != nil && d.GetLabels()[v1alpha1.HoldLabel] == auto.Name {
			last.deployment = corev1.ObjectReference{
				APIVersion: d.GetAPIVersion(), Kind: d.GetKind(), Namespace: d.GetNamespace(), Name: d.GetName(),
				UID: d.GetUID(), ResourceVersion: d.GetResourceVersion(),
			}
			_, last.paused = d.GetAnnotations()[v1alpha1.PausedAnnotation]
			serving := auto.Status.Reason == string(release.TemplateServing)
			last.atRest = serving && len(turn.Actions) == 0 && turn.WakeAt.IsZero()
			last.around, last.quietSince = around, quietSince
		}
	})
}

// fail notes a failure, and returns since when there have been only failures.
func (m *memory) fail(auto types.UID, failure error, now time.Time) (since time.Time) {
	m.update(auto, func(last *lastTurn) {
		since = cmp.Or(last.failingSince, now)
		last.atRest, last.failure, last.failingSince = false, failure, since
		last.around, last.quietSince = surroundings{}, time.Time{}
	})
	return since
}

// keep remembers the whole of an AutoPromotion, or with nil lets go of it.
func (m *memory) keep(uid types.UID, whole *v1alpha1.AutoPromotion) {
	m.update(uid, func(last *lastTurn) { last.whole = whole })
}

func (m *memory) update(auto types.UID, change func(*lastTurn)) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if m.last == nil {
		m.last = map[types.UID]*lastTurn{}
	}
	last := ptr.Deref(m.last[auto], lastTurn{})
	change(&last)
	m.last[auto] = &last
}

func (m *memory) get(auto types.UID) lastTurn {
	m.lock.Lock()
	defer m.lock.Unlock()
	return ptr.Deref(m.last[auto], lastTurn{})
}

func (m *memory) forget(auto types.UID) {
	m.lock.Lock()
	defer m.lock.Unlock()
	delete(m.last, auto)
}

func (m *memory) all() []*lastTurn {
	m.lock.Lock()
	defer m.lock.Unlock()
	return slices.AppendSeq(make([]*lastTurn, 0, len(m.last)), maps.Values(m.last))
}

// paused lists the Deployments that Gavel has paused, those with a held template first.
func (m *memory) paused() (deployments []corev1.ObjectReference) {
	for _, last := range m.all() {
		if last.paused && last.atRest {
			deployments = append(deployments, last.deployment)
		} else if last.paused {
			deployments = slices.Insert(deployments, 0, last.deployment)
		}
	}
	return deployments
}

// resting reports whether the last turn had nothing to do, and neither the two objects nor the policy has changed since.
// It reads only the cache, so a Deployment at rest costs the API server nothing.
func (p *pass) resting(ctx context.Context) bool {
	last := p.memory.get(p.auto.UID)
	pauses, known := p.policy.Known(p.auto.Namespace, p.now)
	if !last.atRest || last.autoVersion != p.auto.ResourceVersion || !known || pauses == last.paused {
		return false
	}
	d := &metav1.PartialObjectMetadata{}
	d.SetGroupVersionKind(routing.DeploymentKind)
	err := p.client.Get(ctx, client.ObjectKey{Namespace: p.auto.Namespace, Name: last.deployment.Name}, d)
	return err == nil && d.ResourceVersion == last.deployment.ResourceVersion
}

// holders names the AutoPromotion of a Deployment that is held, or that is a copy.
func holders(_ context.Context, deployment client.Object) (requests []reconcile.Request) {
	for _, label := range []string{v1alpha1.HoldLabel, v1alpha1.CopyOfLabel} {
		if name := deployment.GetLabels()[label]; name != "" {
			key := client.ObjectKey{Namespace: deployment.GetNamespace(), Name: name}
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

// sayFarewell leaves an Event on each paused Deployment, since a controller that stops cannot know whether it is
// being uninstalled. It writes them itself: the recorder has stopped too.
func (r *reconciler) sayFarewell(stopped context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(stopped), farewellTimeout)
	defer cancel()
	for _, d := range r.memory.paused() {
		err := r.client.Create(ctx, &eventsv1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, GenerateName: d.Name + "."},
			EventTime:  metav1.NewMicroTime(r.Calendar.Now()), ReportingController: "gavel", ReportingInstance: "gavel",
			Regarding: d, Type: corev1.EventTypeNormal, Reason: "LeftPaused", Action: "LeftPaused",
			Note: "Gavel's controller is stopping, and leaves the Deployment paused. " + release.HowToResume(d.Namespace, d.Name),
		})
		if err != nil {
			log.FromContext(ctx).Error(err, "telling that a Deployment is left paused", "namespace", d.Namespace, "name", d.Name)
			return
		}
	}
}
