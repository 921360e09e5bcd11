package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/steps"
)

// story runs with each kind of admission policy, on a Deployment that is adopted at v1.
func story(t *testing.T, tell func(w *world)) {
	for name, mutates := range map[string]bool{"mutating": true, "validating": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, mutates)
			w.reach("Serving")
			w.events = nil
			tell(w)
		})
	}
}

func (w *world) reach(reason string) {
	w.t.Helper()
	w.until(reason, func() bool { return w.status.Reason == reason })
}

func (w *world) reachWeight(weight int) {
	w.t.Helper()
	w.until("a weight", func() bool { return w.weight == weight })
}

// ends lets everything come to rest, and checks the state, the Deployment's pods and the events.
func (w *world) ends(reason, running, events string) {
	w.t.Helper()
	w.rest()
	if w.status.Reason != reason || w.running() != running || strings.Join(w.events, " ") != events {
		w.t.Fatalf("want %s with pods of %s after %q: %s", reason, running, events, w)
	}
	if w.copy != nil || w.backend != "" || w.min != 1 {
		w.t.Fatalf("the release has left something: %s", w)
	}
}

func (w *world) says(parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(w.status.Message, part) {
			w.t.Errorf("%q lacks %q", w.status.Message, part)
		}
	}
}

func (w *world) release(version string) {
	w.t.Helper()
	w.push(version)
	w.reach("Running")
	w.reach("Serving")
	w.events = nil
}

func TestAGoodTemplateRollsWhileTheCopyServes(t *testing.T) {
	story(t, func(w *world) {
		w.push("v2")
		var sizes []int
		w.until("the roll", func() bool {
			if w.copy != nil {
				sizes = append(sizes, w.copy.Replicas)
			}
			return w.running() == "v1 v2"
		})
		if sizes = slices.Compact(sizes); !slices.Equal(sizes, []int{0, 1, 2, 4}) || w.weight != 100 || w.min != 4 {
			w.t.Errorf("the copy had %v pods: %s", sizes, w)
		}
		w.ends("Serving", "v2", "Started Held Promoted Rolled")
		if !w.status.Judged || w.d.paused == w.mutates {
			w.t.Error(w)
		}
	})
}

func TestARejectedTemplateStaysHeldUntilItIsRetriedOrChanged(t *testing.T) {
	story(t, func(w *world) {
		w.push("bad")
		w.ends("Rejected", "v1", "Started Held RolledBack")
		w.says("Revert the template, push a fix, or run `gavel retry web -n shop`")
		// Not even a Deployment that has lost its pods lets it roll.
		w.d.replicas, w.min, w.sets = 0, 0, []ReplicaSet{{Version: "v1"}}
		w.rest()
		w.d.replicas, w.min, w.wishes.Forgiven, w.events = 4, 1, true, nil
		w.round()
		w.round()
		w.ends("Rejected", "v1", "Started RolledBack")
		w.push("v2")
		w.ends("Serving", "v2", "Started RolledBack Started Held Promoted Rolled")
	})
}

func TestANewerTemplateWaitsIfItIsToldTo(t *testing.T) {
	story(t, func(w *world) {
		w.wishes.LetsFinish = true
		w.push("v2")
		w.reachWeight(10)
		w.push("v3")
		w.reach("Replacing")
		// v2 passes, but the Deployment no longer has it to roll to.
		w.ends("Serving", "v3", "Started Held Held Promoted Started Promoted Rolled")
		if w.set("v2") != nil {
			w.t.Error(w)
		}
	})
}

func TestATemplatePushedWhileTheDeploymentRollsIsJudgedToo(t *testing.T) {
	story(t, func(w *world) {
		w.push("v2")
		w.until("the roll", func() bool { return w.running() == "v1 v2" })
		if accepted := w.push("bad"); accepted != w.mutates {
			w.t.Fatal(w)
		} else if !accepted {
			w.ends("Serving", "v2", "Started Held Promoted Rolled")
			return
		}
		w.ends("Rejected", "v1 v2", "Started Held Promoted Held Started RolledBack")
		w.push("v2")
		w.ends("Serving", "v2", "Started Held Promoted Held Started RolledBack Rolled")
	})
}

func TestAFixCanFollowARollThatHasStalled(t *testing.T) {
	story(t, func(w *world) {
		w.push("stuck")
		w.reach("RollStalled")
		w.says("0 of 4 pods ready", "The copy keeps serving.")
		if w.turn(); w.weight != 100 || !w.push("v2") {
			w.t.Fatal(w)
		}
		w.ends("Serving", "v2", "Started Held Promoted RollStalled Held Started Promoted Rolled")
	})
}

func TestALonePodThatRestartsLetsNoTemplateRoll(t *testing.T) {
	story(t, func(w *world) {
		w.sets[0].Ready = 0
		w.push("bad")
		w.turn()
		w.says("no ready pod")
		w.ends("Rejected", "v1", "Held Started RolledBack")
	})
}

func TestAHeldTemplateWaitsForItsTimeAndItsChecks(t *testing.T) {
	story(t, func(w *world) {
		w.wishes.NotDue = steps.Cause{Reason: "Scheduled", Clause: "it will be tried at night"}
		w.push("v2")
		w.ends("Scheduled", "v1", "Held")
		w.wishes.NotDue, w.obstacle = steps.Cause{}, steps.Cause{Reason: "HostPort", Clause: "it has a host port"}
		w.ends("HostPort", "v1", "Held")
		w.command(Promote)
		w.ends("Serving", "v2", "Held PromotedByHand Rolled")
		w.says("not judged: it was promoted on request")
	})
}

func TestATemplateWhoseHoldIsAnOutageRollsAtOnce(t *testing.T) {
	story(t, func(w *world) {
		w.wishes.NotDue, w.obstacle = steps.Cause{Reason: "Scheduled"}, steps.Cause{Reason: "SelectorOutdated"}
		w.push("v2")
		w.ends("Serving", "v2", "NotJudged Rolled")
	})
}

func TestAServiceThatIsWrittenAfterItsDeploymentIsSeenToo(t *testing.T) {
	story(t, func(w *world) {
		w.push("v2")
		w.reach("Running")
		w.obstacle = steps.Cause{Reason: "SelectorOutdated"}
		w.ends("Serving", "v2", "Started Held NotJudged Replaced Rolled")
	})
}

func TestACanaryWithTrafficIsCheckedAgainOnlyForACause(t *testing.T) {
	story(t, func(w *world) {
		w.wishes.Selectors = "first"
		w.push("v2")
		w.until("the first step", func() bool { return w.run != nil && w.run.step > 0 })
		look := func() {
			w.now = w.now.Add(recheck)
			w.turn()
		}
		look()
		w.obstacle = steps.Cause{Reason: "SelectorOutdated"}
		if look(); w.stored.Allowed != "v1" {
			w.t.Error("the checks were run, though no selector has changed")
		}
		w.wishes.Selectors = "second"
		look()
		w.ends("Serving", "v2", "Started Held NotJudged Replaced Rolled")
	})
}

func TestAFixForADeadBaselineDoesNotWaitForItsTime(t *testing.T) {
	story(t, func(w *world) {
		w.wishes.NotDue, w.wishes.Scheduled = steps.Cause{Reason: "Scheduled"}, true
		w.push("v2")
		w.until("the fix to be let through", func() bool {
			w.sets[0].Ready = 0
			w.turn()
			w.now = w.now.Add(unreadyGrace)
			w.turn()
			return w.status.Reason == "Rolling"
		})
		w.ends("Serving", "v2", "Held NotJudged Rolled")
	})
}

func TestScalingFromZeroStartsTheVersionThatServed(t *testing.T) {
	story(t, func(w *world) {
		w.release("v2")
		w.release("v1")
		w.push("bad")
		w.ends("Rejected", "v1", "Started Held RolledBack")
		w.d.replicas, w.min = 0, 0
		w.rest()
		w.d.replicas, w.min = 4, 1
		w.ends("Rejected", "v1", "Started Held RolledBack")
	})
}

func TestAFixThatIsPushedDuringARollbackIsNotTakenForRejected(t *testing.T) {
	w := newWorld(t, true)
	w.reach("Serving")
	w.release("v2")
	w.command(Rollback)
	w.until("the roll", func() bool { return w.running() == "v1 v2" })
	w.push("v3")
	if w.turn(); w.status.Version != "v3" || w.status.Template != TemplateWaiting {
		t.Error(w)
	}
	w.reach("Running")
	w.ends("Serving", "v3", "RolledBack Held Held Rolled Started Promoted Rolled")
}

func TestARollbackIsNotDoneWhileTheCopyHasTraffic(t *testing.T) {
	story(t, func(w *world) {
		w.push("v2")
		w.until("the roll", func() bool { return w.running() == "v1 v2" })
		w.routeFault = Routed{Fault: "it is refused"}
		w.command(Rollback)
		if w.rest(); w.running() != "v1" || w.status.Template != TemplateReverting || !w.status.Stalled {
			w.t.Fatal(w)
		}
		w.routeFault = Routed{}
		w.reach("Rejected")
	})
}

func TestARouteThatStaysBehindIsTold(t *testing.T) {
	story(t, func(w *world) {
		w.routeFault = Routed{Fault: "the gateway has not seen it", Passing: true}
		w.push("bad")
		w.reach("CleanupFailed")
		w.says("the gateway has not seen it")
		w.routeFault = Routed{}
		w.ends("Rejected", "v1", "Started Held RolledBack")
	})
}

func TestAfterASyncTheCopyRelievesOnlyADeploymentThatNeedsIt(t *testing.T) {
	story(t, func(w *world) {
		w.push("stuck")
		w.reach("RollStalled")
		w.backend, w.weight = "", 0
		if w.turn(); w.weight != 0 || strings.Contains(w.status.Message, "keeps serving") {
			w.t.Error(w)
		}
		w.set("v1").Ready = 1
		if w.turn(); w.weight != 100 {
			w.t.Error(w)
		}
	})
}

func TestAnEditReachesAReleaseThatHasNotStarted(t *testing.T) {
	story(t, func(w *world) {
		w.push("v2")
		w.turn()
		w.wishes.Spec = "mended"
		w.reachWeight(10)
		w.wishes.Spec = "edited again"
		w.ends("Serving", "v2", "Started Held Replaced Started Promoted Rolled")
	})
}

func TestARollbackPutsThePreviousPodsBackAndKeepsTheTemplate(t *testing.T) {
	story(t, func(w *world) {
		w.release("v2")
		w.command(Rollback)
		w.until("the roll", func() bool { return w.running() == "v1 v2" })
		w.push("v2") // a sync
		w.ends("Rejected", "v1", "RolledBack Held Rolled")
		if w.d.template != "v2" || w.set("v2") != nil {
			w.t.Errorf("scaling from zero would start v2, or Git differs from the cluster: %s", w)
		}
	})
}

func TestCommandsThatWouldDoNothingOrSurpriseAreRefused(t *testing.T) {
	story(t, func(w *world) {
		refused := func(c Command, words string) {
			w.t.Helper()
			w.wishes.Commands = []Command{c}
			if w.turn(); w.replies[len(w.replies)-1].Accepted || !strings.Contains(w.replies[len(w.replies)-1].Message, words) {
				w.t.Errorf("%+v got %+v", c, w.replies[len(w.replies)-1])
			}
		}
		refused(Command{Verb: Rollback, ID: "1", Version: "v1"}, "no version is known to have served before v1")
		refused(Command{Verb: Promote, ID: "2", Version: "v1"}, "no template is held")
		w.release("v2")
		w.push("bad")
		w.reachWeight(10)
		refused(Command{Verb: Rollback, ID: "3", Version: "bad"}, "use `gavel abort`")
		w.reach("Rejected")
		refused(Command{Verb: Rollback, ID: "4", Version: "bad"}, "bad is held, and v2 serves")
		refused(Command{Verb: Promote, ID: "5", Version: "v3"}, "meant for v3")
		refused(Command{Verb: Promote, ID: "6"}, "names no version")
		refused(Command{Verb: Promote, ID: "6", Version: "bad"}, "answered before the restore")
	})
}

func TestATemplateThatUndoBringsBackIsNotTakenForAStandIn(t *testing.T) {
	story(t, func(w *world) {
		w.release("v2")
		w.write(func(d *deployment) { d.template, d.standIn, d.aside = "v1", "v1", "bad" })
		w.ends("Serving", "v1", "Started Held Promoted Rolled")
	})
}

func TestATemplateThatNoPolicyHeldIsPausedAndTold(t *testing.T) {
	w := newWorld(t, false)
	w.reach("Serving")
	w.d = deployment{template: "bad", replicas: 4}
	w.round()
	w.ends("Rejected", "bad v1", "Adopted Slipped Started Held RolledBack")
}

func TestTheAutoscalerKeepsItsFloorUntilItSeesTheTrafficAgain(t *testing.T) {
	state := State{Adopted: "uid", Allowed: "v1"}
	w := newWorld(t, true)
	w.reach("Serving")
	seen := w.see(state)
	state.ClearedAt, seen.Autoscaler = seen.Now, Autoscaler{Min: 4, Max: 10, Raised: true, WantsFewer: true}
	ready := Step(state, seen)
	if len(ready.Actions) > 0 || ready.Status.Template != TemplateServing {
		t.Errorf("got %+v", ready)
	}
	if seen.Now = ready.WakeAt; !slices.Equal(Step(state, seen).Actions, []Action{SetFloor{}}) {
		t.Errorf("at %s got %+v", seen.Now, Step(state, seen))
	}
}

func TestSyncsThatComeNowAndThenDoNotWearTheFloorOut(t *testing.T) {
	w := newWorld(t, true)
	w.reach("Serving")
	w.push("stuck")
	w.reach("RollStalled")
	for range 2 * maxRaises {
		w.min = 1
		if w.rest(); w.min != 4 {
			t.Fatal(w)
		}
	}
}

func TestGavelGivesWayToAToolThatKeepsLoweringTheFloor(t *testing.T) {
	w := newWorld(t, true)
	w.reach("Serving")
	w.push("v2")
	w.at = func() bool { w.min = 1; return true }
	w.ends("Serving", "v2", "Adopted Started Held Promoted FloorContested Rolled")
}
