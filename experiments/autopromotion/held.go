package autopromotion

import (
	"cmp"
	"context"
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
)

// farewellTimeout leaves most of a pod's grace period to the release of the Lease.
const farewellTimeout = 3 * time.Second

// heldDeployments is what the controller remembers of each AutoPromotion's last turn. It only saves work.
type heldDeployments struct {
	lock sync.Mutex
	// last holds values that never change, so that they can be read without the lock.
	last map[types.UID]*lastTurn
}

type lastTurn struct {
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

func (h *heldDeployments) note(auto *v1alpha1.AutoPromotion, turn *workload.Turn, around surroundings, quietSince time.Time) {
	last := lastTurn{autoVersion: auto.ResourceVersion, name: auto.Name}
	if d := turn.Deployment; d != nil && d.GetLabels()[v1alpha1.HoldLabel] == auto.Name {
		last.deployment = corev1.ObjectReference{
			APIVersion: d.GetAPIVersion(), Kind: d.GetKind(), Namespace: d.GetNamespace(), Name: d.GetName(),
			UID: d.GetUID(), ResourceVersion: d.GetResourceVersion(),
		}
		_, last.paused = d.GetAnnotations()[v1alpha1.PausedAnnotation]
		last.atRest = auto.Status.Reason == string(release.TemplateServing) && len(turn.Actions) == 0 && turn.WakeAt.IsZero()
		last.around, last.quietSince = around, quietSince
	}
	h.put(auto.UID, last)
}

// fail notes a failure, and returns since when there have been only failures.
func (h *heldDeployments) fail(auto types.UID, failure error, now time.Time) time.Time {
	last := h.get(auto)
	last.atRest, last.failure, last.failingSince = false, failure, cmp.Or(last.failingSince, now)
	last.around, last.quietSince = surroundings{}, time.Time{}
	h.put(auto, last)
	return last.failingSince
}

func (h *heldDeployments) put(auto types.UID, last lastTurn) {
	h.lock.Lock()
	defer h.lock.Unlock()
	if h.last == nil {
		h.last = map[types.UID]*lastTurn{}
	}
	h.last[auto] = &last
}

func (h *heldDeployments) get(auto types.UID) lastTurn {
	h.lock.Lock()
	defer h.lock.Unlock()
	return ptr.Deref(h.last[auto], lastTurn{})
}

func (h *heldDeployments) forget(auto types.UID) {
	h.lock.Lock()
	defer h.lock.Unlock()
	delete(h.last, auto)
}

// paused lists the Deployments that Gavel has paused, those with a held template first.
func (h *heldDeployments) paused() (deployments []corev1.ObjectReference) {
	h.lock.Lock()
	defer h.lock.Unlock()
	for _, last := range h.last {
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
	last := p.held.get(p.auto.UID)
	pauses, known := p.policy.Known(p.auto.Namespace, p.now)
	if !last.atRest || last.autoVersion != p.auto.ResourceVersion || !known || pauses == last.paused {
		return false
	}
	d := &metav1.PartialObjectMetadata{}
	d.SetGroupVersionKind(workload.DeploymentKind)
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
	for _, d := range r.held.paused() {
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
