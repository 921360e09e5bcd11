package scale

import (
	"context"
	"flag"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

var teams = flag.Int("teams", 100, "namespaces of the fleet, each with 100 Deployments at rest and 10 in rollout")

// BenchmarkFleet starts the controller among Deployments at rest and in release, and measures it while the releases
// are judged. Then it freezes them all, and crashes every canary at once.
func BenchmarkFleet(b *testing.B) {
	if b.N > 1 {
		b.Fatal("run this with -benchtime 1x")
	}
	const interval = 15 * time.Second
	var askedAtRest atomic.Int64
	binary, fleet, load := build(b), newFleet(b), &traffic{services: *teams * rolling.deployments}
	metrics, began := teamsStore(b, load, &askedAtRest), time.Now()
	start := func() *controller { return startController(b, binary, fleet.server.Kubeconfig, metrics.url) }

	fleet.populate(b, start)
	restingKinds := []schema.GroupVersionKind{routing.DeploymentKind, v1alpha1.GroupVersion.WithKind("AutoPromotion")}
	before := fleet.restingVersions(b, restingKinds)
	b.Log("starting the controller after", time.Since(began))
	started := time.Now()
	gavel := start()
	noError(b, wait.PollUntilContextTimeout(b.Context(), 3*time.Second, 15*time.Minute, false, func(context.Context) (bool, error) {
		s := gavel.sample(b)
		return s.passes >= float64(*teams*(resting.deployments+rolling.deployments)) && s.queued == 0, nil
	}))
	b.ReportMetric(time.Since(started).Seconds(), "s-to-see-all")
	time.Sleep(max(interval, interval+delay+sampleEvery-time.Since(started)))
	b.ReportMetric(time.Since(began).Seconds(), "s-of-set-up")

	b.Log("measuring after", time.Since(began))
	measure(b, gavel, fleet, metrics, float64(load.services), interval)
	freezeAll(b, fleet, load.services)
	crashAll(b, gavel, fleet, load, interval)
	gavel.stop()

	written := 0.0
	for key, version := range fleet.restingVersions(b, restingKinds) {
		if before[key] != version {
			written++
		}
	}
	b.ReportMetric(float64(len(before)/len(restingKinds)), "Deployments-at-rest")
	b.ReportMetric(written, "objects-written-at-rest")
	b.ReportMetric(float64(askedAtRest.Load()), "queries-at-rest")
}

// populate has the controller adopt two Deployments and begin one team's releases, and clones the fleet from those.
func (f *fleet) populate(b *testing.B, start func() *controller) {
	f.server.Apply(b, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+firstNamespace+"}}")
	f.deployOriginal(b, resting)
	f.deployOriginal(b, rolling)
	gavel := start()
	restingNames, rollingNames := f.awaitAdoption(b, resting), f.awaitAdoption(b, rolling)
	gavel.stop()

	f.push(b)
	f.clone(b, f.snapshot(b, rolling.original().Name), 0, rollingNames[1:]...)
	f.runCopies(b)
	gavel = start()
	experiments := f.awaitReleases(b)
	gavel.stop()

	atRest := f.snapshot(b, resting.original().Name)
	inRelease := append(f.snapshot(b, "/namespaces/"+firstNamespace), f.snapshot(b, firstTeam+"-"+rolling.name)...)
	f.clone(b, atRest, 0, restingNames[1:]...)
	for team := 1; team < *teams; team++ {
		f.clone(b, inRelease, team, fingerprints(b, experiments, team))
		f.clone(b, atRest, team, restingNames...)
	}
}

// restingVersions returns the resourceVersion of each object at rest.
func (f *fleet) restingVersions(b *testing.B, kinds []schema.GroupVersionKind) map[string]string {
	versions := map[string]string{}
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		noError(b, f.server.Client.List(b.Context(), &list))
		for _, object := range list.Items {
			if strings.Contains(object.Name, resting.name) {
				versions[kind.Kind+"/"+object.Name] = object.ResourceVersion
			}
		}
	}
	return versions
}

// freezeAll freezes the cluster just as the looks fall due. The controller answers a policy once every step of
// every rollout obeys it. Each Experiment then says so in its status, which takes a write.
func freezeAll(b *testing.B, fleet *fleet, rollouts int) {
	const reason = "an incident"
	api, err := client.NewWithWatch(fleet.server.Config, client.Options{Scheme: fleet.server.Client.Scheme()})
	noError(b, err)
	time.Sleep(time.Until(time.Now().Add(-delay).Truncate(sampleEvery).Add(sampleEvery + delay)))
	var list v1alpha1.ExperimentList
	noError(b, api.List(b.Context(), &list, client.Limit(1)))
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	// The API server ends a watch that falls behind.
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, &v1alpha1.ExperimentList{}, &client.ListOptions{Raw: &options})
		},
	})
	noError(b, err)
	defer changes.Stop()

	policy := &v1alpha1.RolloutPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "freeze"}}
	policy.Spec.Frozen = &v1alpha1.Frozen{Reason: reason}
	began := time.Now()
	noError(b, api.Create(ctx, policy))
	shown := make(chan time.Duration, 1)
	go func() {
		defer close(shown)
		frozen := map[string]bool{}
		for change := range changes.ResultChan() {
			if e, is := change.Object.(*v1alpha1.Experiment); is && strings.Contains(e.Status.Message, reason) {
				if frozen[e.Name] = true; len(frozen) == rollouts {
					shown <- time.Since(began)
					return
				}
			}
		}
	}()
	await(b, func(ctx context.Context) (bool, error) {
		err := api.Get(ctx, client.ObjectKeyFromObject(policy), policy)
		return policy.Status.Scope == v1alpha1.ClusterScope, err
	})
	b.ReportMetric(time.Since(began).Seconds(), "s-until-freeze-holds")
	took, all := <-shown
	if !all {
		b.Fatal("the watch ended before every Experiment showed the freeze")
	}
	b.ReportMetric(took.Seconds(), "s-until-all-show-freeze")
}
