// Package replay plays recordings through the rollout core.
package replay

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/formats/suggest"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/judge"
)

// Player replays the rollouts of a recording under an Experiment's rules.
type Player struct {
	Rules *spec.Rules
	// Namespace and Name are the Experiment's, for the sentences that give a command.
	Namespace, Name string
	// Note is told once of each metric that a run's first data lacks. It may be nil.
	Note func(message string)

	noted map[string]bool
	// recorded names the metrics that the current run's lines have held so far.
	recorded []string
}

// Play calls visit with each line and its decision, before it reads the next line.
// Once a run has ended, the decision repeats the outcome, with no events.
func (p *Player) Play(text io.Reader, visit func(recording.Line, rollout.Ready) error) error {
	var replay *rollout.Replay
	var run string
	var decision rollout.Ready
	err := recording.Read(text, func(number int, line recording.Line) (err error) {
		if replay == nil || line.Run != run {
			run, p.recorded, decision = line.Run, nil, rollout.Ready{}
			replay = &rollout.Replay{Experiment: rollout.Experiment{Namespace: p.Namespace, Name: p.Name, Rules: &p.Rules.Rules}}
		}
		if p.learn(line.Metrics) {
			replay.Experiment.Rules = p.rules(line.Metrics)
		}
		if decision.Events = nil; !decision.State.Progress.Phase.Ended() {
			if decision, err = replay.Next(line.Recorded); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
		return visit(line, decision)
	})
	if err == nil && replay == nil {
		return errors.New("the recording is empty")
	}
	return err
}

// learn reports whether a line holds one of the Experiment's metrics for the first time.
func (p *Player) learn(metrics map[string]judge.Samples) bool {
	known := len(p.recorded)
	for _, m := range p.Rules.Metrics {
		if _, held := metrics[m.Name]; held && !slices.Contains(p.recorded, m.Name) {
			p.recorded = append(p.recorded, m.Name)
		}
	}
	if len(p.recorded) == 0 && len(metrics) > 0 {
		p.rules(metrics) // only for its notes
	}
	return len(p.recorded) > known
}

// rules leaves out the default metrics that the recording lacks. A listed one that it lacks holds the rollout.
func (p *Player) rules(line map[string]judge.Samples) *rollout.Rules {
	rules := &p.Rules.KeepingDefaults(p.recorded).Rules
	for _, m := range p.Rules.Metrics {
		compared := slices.ContainsFunc(rules.Judge.Metrics, func(kept judge.Metric) bool { return kept.Name == m.Name })
		switch others := p.unused(line); {
		case slices.Contains(p.recorded, m.Name):
		case !compared:
			p.note(m.Name, "that default is left out for as long as it is missing")
		case len(others) > 0:
			p.note(m.Name, suggest.Hint(m.Name, others))
		}
	}
	return rules
}

func (p *Player) unused(recorded map[string]judge.Samples) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(recorded)), func(name string) bool {
		return slices.ContainsFunc(p.Rules.Judge.Metrics, func(m judge.Metric) bool { return m.Name == name })
	})
}

func (p *Player) note(metric, consequence string) {
	if p.Note == nil || p.noted[metric] {
		return
	}
	if p.noted == nil {
		p.noted = map[string]bool{}
	}
	p.noted[metric] = true
	p.Note(fmt.Sprintf("the recording starts with no metric %q; %s", metric, consequence))
}
