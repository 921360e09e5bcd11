package statusview

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/commandline"
)

var noon = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func TestWhatWaitsAMinuteHasNoController(t *testing.T) {
	fresh := &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(noon)}}
	retried := &v1alpha1.Experiment{Status: v1alpha1.ExperimentStatus{Phase: v1alpha1.RolledBack}}
	retried.Annotations = map[string]string{v1alpha1.Retry.Annotation(): `{"id": "a", "time": "2026-01-05T12:00:00.000000Z"}`}
	nightly := &v1alpha1.AutoPromotion{Status: v1alpha1.AutoPromotionStatus{NextScheduleTime: new(metav1.NewTime(noon))}}
	for after, want := range map[time.Duration]bool{59 * time.Second: false, 61 * time.Second: true} {
		now := noon.Add(after)
		for i, state := range []State{StateOf(fresh, now), StateOf(retried, now), AutoStateOf(nightly, nil, now)} {
			if (state == Unattended) != want {
				t.Errorf("after %s, case %d is %s", after, i, state.Name)
			}
		}
	}
}

func TestListLeadsWithWhatStillNeedsAPerson(t *testing.T) {
	run := func(name, owner string, s v1alpha1.ExperimentStatus) v1alpha1.Experiment {
		labels := map[string]string{v1alpha1.AutoPromotionLabel: owner}
		return v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, CreationTimestamp: metav1.NewTime(noon)}, Status: s}
	}
	var out strings.Builder
	if err := List(&out, []v1alpha1.Experiment{
		run("a-9", "a", v1alpha1.ExperimentStatus{Phase: v1alpha1.Failed}),
		run("a-10", "a", v1alpha1.ExperimentStatus{Phase: v1alpha1.Progressing, Step: 1, Run: &v1alpha1.Run{Shifts: []v1alpha1.Shift{{Mirror: 20}}}}),
		run("b-1", "b", v1alpha1.ExperimentStatus{Phase: v1alpha1.Failed}),
		run("c", "", v1alpha1.ExperimentStatus{Phase: v1alpha1.RolledBack, Alarm: true, ObservedWeight: new(49.7)}),
	}, false, noon); err != nil {
		t.Fatal(err)
	}
	want := `NAME   BASELINE   CANARY   PHASE         WEIGHT   REASON   AGE   OBSERVED   IMAGES   ATTENTION
c      -          -        RolledBack    0%       -        0s    49.7%      -        Alarm
b-1    -          -        Failed        0%       -        0s    -          -        Failed
a-10   -          -        Progressing   mirror   -        0s    -          -        -
a-9    -          -        Failed        0%       -        0s    -          -        -
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestSentencesGetWholeCommandsAndImages(t *testing.T) {
	target := commandline.Target{Namespace: "shop", Name: "web-3", Owner: "web", Flags: []string{"--context=ana's"}}
	const flags = ` -n shop '--context=ana'\''s'`
	got := target.Complete("`gavel status`, `gavel resume`, `gavel retry`, `gavel approve web-3 -n shop` or `ls`")
	if want := "`gavel status web-3" + flags + "`, `gavel resume web-3" + flags + "`, `gavel retry web" + flags +
		"`, `gavel approve web-3" + flags + "` or `ls`"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	auto := &v1alpha1.AutoPromotion{Status: v1alpha1.AutoPromotionStatus{Serving: "t0000000001", Workload: &v1alpha1.WorkloadStatus{
		Version: "t0000000002", Images: []string{"r.example/web:2", "proxy@sha256:0123456789abcdef"},
		Changes: []v1alpha1.TemplateChange{{Field: "spec.containers[web].image", From: "r.example/web:1", To: "r.example/web:2"}},
	}}}
	got = ImagesOf(auto).Explain("`x t0000000002` t0000000001 t0000000003 t0000000001")
	if want := "`x t0000000002` t0000000001 (web:1, proxy@0123456789ab) t0000000003 t0000000001"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
