package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// releaseWaiter follows one version of an AutoPromotion, and shows its Experiment as it goes.
type releaseWaiter struct {
	waiter
	auto  *steering.AutoFollower
	run   *v1alpha1.Experiment
	shown autoStatus
	// earlier is a run that had been promoted when it was first seen. After a revert, its story would pass for news.
	earlier types.UID
}

func (w *releaseWaiter) await(ctx context.Context) error {
	release := steering.Release{Auto: w.auto, Wanted: w.version}
	if !w.json {
		remark(w.cmd, steering.AutoCaveats(w.auto.Latest)...)
	}
	standing, err := release.Look(ctx, time.Now())
	for ; err == nil; standing, err = release.Look(ctx, time.Now()) {
		if err := w.show(standing); err != nil {
			return err
		}
		if standing.Outcome != "" {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(steering.Pace):
		}
		if err = ctx.Err(); err != nil {
			break
		}
	}
	if w.json && !w.everyChange && w.shown.Release != nil {
		if err := cli.WriteJSON(w.cmd.OutOrStdout(), w.shown); err != nil {
			return err
		}
	}
	if err != nil {
		return w.noOutcome(cmp.Or(ctx.Err(), err), steering.AutoCaveats(w.auto.Latest))
	}
	if err := w.checkStillCurrent(ctx, standing); err != nil {
		return err
	}
	return w.conclude(standing)
}

// checkStillCurrent refuses a promotion of a candidate whose Deployment has been edited since, under the same version.
func (w *releaseWaiter) checkStillCurrent(ctx context.Context, s steering.Standing) error {
	promoted := s.Outcome == steering.Serving && s.Judged && w.run != nil
	if !promoted || w.version != "" || w.auto.Latest.Spec.Candidates.Deployments == nil {
		return nil
	}
	news, err := releasedSince(ctx, w.auto.Client, w.run)
	if news != "" {
		return fmt.Errorf("%s was promoted in an earlier release: %s; give each release a new Deployment", s.Version, news)
	} else if err != nil {
		remark(w.cmd,
			fmt.Sprintf("whether the pods of %s have changed since its promotion cannot be read: %v", s.Version, err))
	}
	return nil
}

// show prints what has changed since the last look.
func (w *releaseWaiter) show(s steering.Standing) error {
	// The outcome does not depend on the Experiment, so one that cannot be read is only left out.
	if run, _ := runOf(w.cmd, w.auto, s.Experiment); run != nil {
		another := w.run != nil && w.run.UID != run.UID
		if another {
			w.view = newView(w.cmd)
		}
		if (another || w.run == nil) && steering.Succeeded(run) {
			w.earlier = run.UID
		}
		w.run = run
	}
	w.noteUnattended(statusview.AutoUnattendedSince(w.auto.Latest, w.run, time.Now()))
	before := w.shown
	w.shown = autoStatusOf(w.auto.Latest, w.run)
	switch w.shown.Release = &s; {
	case reflect.DeepEqual(before, w.shown), w.json && !w.everyChange:
		return nil
	case w.json:
		return json.NewEncoder(w.cmd.OutOrStdout()).Encode(w.shown)
	}
	// Once the controller has seen the version, its sentence is about that one.
	seen := w.shown.Workload == nil || w.shown.Workload.Version == s.Version || s.Message != w.shown.Message
	judging := w.run != nil && !w.run.Status.Phase.Ended()
	if s.Outcome == "" && s.Message != "" && seen && !judging &&
		(before.Release == nil || before.Release.Message != s.Message) {
		if err := w.view.Say(time.Now(), w.explained(s.Message)); err != nil {
			return err
		}
	}
	if w.run == nil || w.run.UID == w.earlier {
		return nil
	}
	return w.view.Show(w.run)
}

// explained names the images behind a sentence's versions.
func (w *releaseWaiter) explained(sentence string) string {
	return statusview.ImagesOf(w.auto.Latest, w.run).Explain(sentence)
}

func (w *releaseWaiter) conclude(s steering.Standing) error {
	if s.Outcome == steering.Serving {
		if w.json {
			return nil
		} else if !s.Judged {
			s.Message = s.Version + " serves, and was not judged."
		} else {
			s.Message = s.Version + " was promoted, and serves."
		}
		_, err := fmt.Fprintln(w.cmd.OutOrStdout(), printable.Line(w.explained(s.Message)))
		return err
	}
	switch s.Outcome {
	case steering.Stalled:
		return fmt.Errorf("AutoPromotion %s is stalled: %s", w.shown.Name, printable.Line(s.Message))
	case steering.Superseded:
		remark(w.cmd, w.explained(s.Message))
		return cli.Undecided
	}
	if w.shown.Workload == nil && w.run != nil {
		s.Message += " " + w.run.Status.Message
	}
	remark(w.cmd, w.explained(fmt.Sprintf("%s is %s: %s", s.Version, s.Outcome, s.Message)))
	return cli.Rejected
}
