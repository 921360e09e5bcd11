package replay

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/recording"
	"github.com/gavel-judge/gavel/internal/suggest"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// Player replays the rollouts of a recording under an Experiment's rules.
type Player struct {
	Rules *spec.Rules
	// DefaultMetrics says that the Experiment names no metrics. A recording
	// from elsewhere need not hold the share of 4xx answers then.
	DefaultMetrics bool
	// Note is told once of each metric that a run's first line lacks. It may be nil.
	Note func(message string)

	noted map[string]bool
}

// Play calls visit with each line and its decision, before it reads the next line.
func (p *Player) Play(text io.Reader, visit func(recording.Line, steps.Look) error) error {
	var rollout *Rollout
	var run string
	for reader := recording.NewReader(text); ; {
		line, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) && rollout == nil:
			return errors.New("the recording is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case rollout == nil || line.Run != run:
			run = line.Run
			if rollout, err = New(p.config(line.Metrics), p.Rules.Plan); err != nil {
				return err
			}
		}
		look, err := rollout.Next(line.Observation)
		if err != nil {
			return fmt.Errorf("line %d: %w", reader.Number(), err)
		}
		if err := visit(line, look); err != nil {
			return err
		}
	}
}

func (p *Player) config(recorded map[string]judge.Samples) judge.Config {
	config := p.Rules.Judge
	config.Metrics = slices.DeleteFunc(slices.Clone(config.Metrics), func(m judge.Metric) bool {
		if _, ok := recorded[m.Name]; ok || len(recorded) == 0 {
			return false
		}
		if p.DefaultMetrics && m.Name == spec.ClientErrors {
			p.note(m.Name, "the share of 4xx answers is not compared")
			return true
		}
		if others := p.unused(recorded); len(others) > 0 {
			p.note(m.Name, suggest.Hint(m.Name, others))
		}
		return false
	})
	return config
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
