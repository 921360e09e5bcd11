package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

// awaitRelease follows one version of an AutoPromotion, and shows its Experiment as it goes.
func awaitRelease(
	ctx context.Context, cmd *cobra.Command, g *globals, auto *steering.AutoFollower, options waitOptions,
) error {
	release := steering.Release{Auto: auto, Wanted: options.version}
	p := releaseProgress{cmd: cmd, auto: auto, watchman: watchman{cmd: cmd}}
	p.view = statusview.New(cmd.OutOrStdout(), clusterFlags(cmd)...)
	p.json, p.everyChange = g.output.JSON, options.everyChange
	if !p.json {
		remark(cmd, steering.AutoCaveats(auto.Latest)...)
	}
	standing, err := release.Look(ctx, time.Now())
	for ; err == nil; standing, err = release.Look(ctx, time.Now()) {
		if err := p.show(standing); err != nil {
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
	if p.json && !p.everyChange && p.shown.Release != nil {
		if err := cli.WriteJSON(cmd.OutOrStdout(), p.shown); err != nil {
			return err
		}
	}
	if err != nil {
		return noOutcome(cmd, cmp.Or(ctx.Err(), err), options, steering.AutoCaveats(auto.Latest))
	}
	if options.version == "" {
		if err := p.checkStillCurrent(ctx, standing); err != nil {
			return err
		}
	}
	return p.conclude(standing)
}

// checkStillCurrent refuses a promotion of a candidate whose Deployment has been edited since, under the same version.
func (p *releaseProgress) checkStillCurrent(ctx context.Context, s steering.Standing) error {
	if p.auto.Latest.Spec.Candidates.Deployments == nil || s.Outcome != steering.Serving || !s.Judged || p.run == nil {
		return nil
	}
	news, err := releasedSince(ctx, p.run, p.run.Latest)
	if news != "" {
		return fmt.Errorf("%s was promoted in an earlier release: %s; give each release a new Deployment", s.Version, news)
	} else if err != nil {
		remark(p.cmd, fmt.Sprintf("whether the pods of %s have changed since its promotion cannot be read: %v", s.Version, err))
	}
	return nil
}

// releaseProgress prints what has changed from one look to the next.
type releaseProgress struct {
	cmd               *cobra.Command
	auto              *steering.AutoFollower
	json, everyChange bool

	view  *statusview.View
	run   *steering.Follower
	shown autoStatus
	// earlier is a run that had been promoted when it was first seen. After a revert, its story would pass for news.
	earlier  types.UID
	watchman watchman
}

func (p *releaseProgress) show(s steering.Standing) error {
	// The outcome does not depend on the Experiment, so one that cannot be read is only left out.
	if run, _ := runOf(p.cmd, p.auto, s.Experiment); run != nil {
		another := p.run != nil && p.run.Latest.UID != run.Latest.UID
		if another {
			p.view = statusview.New(p.cmd.OutOrStdout(), clusterFlags(p.cmd)...)
		}
		if (another || p.run == nil) && steering.Succeeded(run.Latest) {
			p.earlier = run.Latest.UID
		}
		p.run = run
	}
	p.watchman.note(statusview.AutoUnattendedSince(p.auto.Latest, cmp.Or(p.run, &steering.Follower{}).Latest, time.Now()))
	before := p.shown
	p.shown = autoStatusOf(p.auto.Latest, p.run)
	switch p.shown.Release = &s; {
	case reflect.DeepEqual(before, p.shown), p.json && !p.everyChange:
		return nil
	case p.json:
		return json.NewEncoder(p.cmd.OutOrStdout()).Encode(p.shown)
	}
	// Once the controller has seen the version, its sentence is about that one.
	seen := p.shown.Workload == nil || p.shown.Workload.Version == s.Version || s.Message != p.shown.Message
	judging := p.run != nil && !p.run.Latest.Status.Phase.Ended()
	if s.Outcome == "" && s.Message != "" && seen && !judging &&
		(before.Release == nil || before.Release.Message != s.Message) {
		if err := p.view.Say(time.Now(), p.explained(s.Message)); err != nil {
			return err
		}
	}
	if p.run == nil || p.run.Latest.UID == p.earlier {
		return nil
	}
	return p.view.Show(p.run.Latest)
}

// explained names the images behind a sentence's versions.
func (p *releaseProgress) explained(sentence string) string {
	return statusview.ImagesOf(p.auto.Latest, cmp.Or(p.run, &steering.Follower{}).Latest).Explain(sentence)
}

func (p *releaseProgress) conclude(s steering.Standing) error {
	if s.Outcome == steering.Serving {
		if p.json {
			return nil
		} else if !s.Judged {
			s.Message = s.Version + " serves, and was not judged."
		} else {
			s.Message = s.Version + " was promoted, and serves."
		}
		_, err := fmt.Fprintln(p.cmd.OutOrStdout(), printable.Line(p.explained(s.Message)))
		return err
	}
	switch s.Outcome {
	case steering.Stalled:
		return fmt.Errorf("AutoPromotion %s is stalled: %s", p.shown.Name, printable.Line(s.Message))
	case steering.Superseded:
		remark(p.cmd, p.explained(s.Message))
		return cli.Undecided
	}
	if p.shown.Workload == nil && p.run != nil {
		s.Message += " " + p.run.Latest.Status.Message
	}
	remark(p.cmd, p.explained(fmt.Sprintf("%s is %s: %s", s.Version, s.Outcome, s.Message)))
	return cli.Rejected
}
