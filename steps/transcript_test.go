package steps_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

var rewrite = flag.Bool("rewrite", false, "write what the machine does into the transcripts")

var epoch = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

const interval = 15 * time.Second

// TestTranscripts plays testdata/*.txt. A line that is not indented is a command,
// and the indented lines below it are what the machine must answer:
//
//	plan STEP... [option=value]...  a step is a weight, mirror:N or match
//	look OUTCOME [xN] [option]...   N intervals with this verdict, each followed by Advance;
//	                                at=WEIGHT is the interval's traffic, if not the wanted one;
//	                                requests=BASELINE/CANARY[/FAILED BEFORE EITHER] are its counts;
//	                                rise=PERCENT says that a Fail rests on such failures alone
//	                                need=INTERVALS says that only evidence is lacking, harmed that requests fare worse,
//	                                and required that a required segment has yet to pass
//	hold [REASON EVENT]             sets or lifts the hold that Advance is given
//	blind DURATION                  the metrics store fails, this much later
//	start, pause, resume, promote, abort
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := &player{t: t}
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					p.out.WriteString(line)
					p.run(strings.Fields(line))
				}
			}
			if *rewrite {
				if err := os.WriteFile(path, []byte(p.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), p.out.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// scripted is a judge that gives the verdict it is told to.
type scripted struct {
	verdict judge.Verdict
	stage   judge.Stage
}

func (s *scripted) Verdict() judge.Verdict { return s.verdict }

func (s *scripted) Observe(_ judge.Observation, stage judge.Stage) error {
	s.stage = stage
	return nil
}

type player struct {
	t       *testing.T
	out     strings.Builder
	plan    steps.Plan
	state   steps.State
	hold    steps.Hold
	elapsed time.Duration
}

func (p *player) run(words []string) {
	if len(words) == 0 || words[0] == "#" {
		return
	}
	asked := steps.Cause{Reason: "Asked", Clause: "a person asked"}
	switch args := words[1:]; words[0] {
	case "plan":
		p.setPlan(args)
		return
	case "hold":
		if p.hold = (steps.Hold{}); len(args) > 0 {
			p.hold = steps.Hold{Cause: steps.Cause{Reason: args[0], Clause: "something holds it"}, Event: steps.EventName(args[1])}
		}
		return
	case "look":
		p.look(args)
	case "blind":
		p.elapsed += p.duration(args[0])
		p.take(p.plan.Blind(p.state, epoch.Add(p.elapsed), steps.Cause{Reason: "MetricsUnavailable", Clause: "connection refused"}))
		p.take(p.plan.Advance(p.state, p.hold))
	case "start":
		p.take(p.plan.Advance(p.state, p.hold))
	case "pause":
		p.take(p.plan.Pause(p.state, asked))
	case "resume":
		p.take(p.plan.Resume(p.state, asked))
	case "promote":
		p.take(p.plan.Promote(p.state, asked))
	case "abort":
		p.take(p.plan.RollBack(p.state, asked))
	default:
		p.t.Fatalf("unknown command %q", words)
	}
	fmt.Fprintf(&p.out, "  %s = %s at %s (%s)\n", p.elapsed, p.state.Phase, p.plan.Traffic(p.state), p.state.Reason)
}

// take passes the state through its stored form, which must lose nothing.
func (p *player) take(state steps.State, events []steps.Event) {
	stored, err := json.Marshal(state)
	if p.state = (steps.State{}); err != nil || json.Unmarshal(stored, &p.state) != nil {
		p.t.Fatalf("storing %+v: %v", state, err)
	}
	for _, event := range events {
		fmt.Fprintf(&p.out, "  %s %s: %s %s\n", p.elapsed, event.Name, event.Message, event.Next)
	}
}

func (p *player) setPlan(args []string) {
	p.plan = steps.Plan{Warmup: 30 * time.Second, Settle: 5 * time.Second, MaxBlind: 15 * time.Minute}
	p.state, p.elapsed, p.hold = steps.Begin(), 0, steps.Hold{}
	for _, arg := range args {
		step := steps.Step{MinDuration: time.Minute, MaxDuration: 5 * time.Minute}
		switch name, value, _ := strings.Cut(strings.Replace(arg, ":", "=", 1), "="); name {
		case "onInconclusive":
			p.plan.OnInconclusive = steps.Policy(value)
			continue
		case "onFailure":
			p.plan.PauseOnFailure = value == "Pause"
			continue
		case "budget":
			p.plan.Budget = p.duration(value)
			continue
		case "fixedTraffic":
			p.plan.FixedTraffic = true
			continue
		case "mirror":
			step.Mirror = p.number(value)
		case "match":
			step.Matched = true
		default:
			step.Weight = float64(p.number(name))
		}
		p.plan.Steps = append(p.plan.Steps, step)
	}
	if err := p.plan.Validate(); err != nil {
		fmt.Fprintf(&p.out, "  refused: %v\n", err)
	}
}

func (p *player) look(args []string) {
	j := &scripted{verdict: judge.Verdict{Outcome: judge.Outcome(args[0]), Reason: "the judge says " + args[0], Metrics: []judge.Evidence{{CanarySamples: 100}}}}
	times, at, shifted, showStage := 1, -1, false, false
	metrics := map[string]judge.Samples{}
	for _, arg := range args[1:] {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "requests":
			counts := strings.Split(value+"/0", "/")
			side := func(i int) []judge.Sample { return []judge.Sample{{Total: float64(p.number(counts[i]))}} }
			j.verdict.Metrics[0].Kind = judge.ErrorRate
			metrics[""] = judge.Samples{Baseline: side(0), Canary: side(1), Unattributed: float64(p.number(counts[2]))}
		case "rise":
			j.verdict.Unattributed = &judge.Rise{To: float64(p.number(value)) / 100}
		case "at":
			at = p.number(value)
		case "obstacle":
			j.verdict.Obstacle = judge.Obstacle(value)
		case "need":
			j.verdict.Unproven, j.verdict.Need = true, judge.Need{Metric: "errors", Intervals: float64(p.number(value))}
			j.verdict.Metrics[0] = judge.Evidence{
				Name: "errors", Kind: judge.ErrorRate, CanarySamples: 100, Effect: &judge.Effect{High: 0.009},
			}
			metrics["errors"] = judge.Samples{Canary: []judge.Sample{{Total: 1}}}
		case "harmed":
			j.verdict.Harmed = true
		case "required":
			j.verdict.Required = true
		case "unmeasured":
			j.verdict.Metrics[0].CanarySamples = 0
		case "shifted":
			shifted = true
		case "stage":
			showStage = true
		default:
			times = p.number(strings.TrimPrefix(arg, "x"))
		}
	}
	for range times {
		traffic := p.plan.Traffic(p.state)
		if at >= 0 {
			traffic = steps.Traffic{Weight: float64(at)}
		}
		start := epoch.Add(p.elapsed)
		o := judge.Observation{Start: start, End: start.Add(interval), Weight: traffic.Weight, Mirror: traffic.Mirror, Matched: traffic.Matched}
		if o.Metrics = metrics; shifted {
			o.Shifted = start.Add(5 * time.Second)
		}
		p.elapsed += interval
		look, err := p.plan.Look(p.state, j, o)
		if err != nil {
			p.t.Fatal(err)
		}
		if showStage {
			fmt.Fprintf(&p.out, "  %s judged as %s\n", p.elapsed, describe(j.stage))
		}
		p.take(look.State, look.Events)
		p.take(p.plan.Advance(p.state, p.hold))
	}
}

func describe(s judge.Stage) string {
	text := map[judge.Mode]string{
		judge.Compare: "Compare", judge.Before: "Before", judge.Shadow: "Shadow", judge.Matched: "Matched", judge.Watch: "Watch",
	}[s.Mode] + fmt.Sprintf(" for %g", s.Next)
	for i, set := range []bool{s.Fresh, s.Warming, s.Settling} {
		if set {
			text += []string{", fresh", ", warming", ", settling"}[i]
		}
	}
	return text
}

func (p *player) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return n
}

func (p *player) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return d
}
