package rollout_test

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

	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/steps"
)

var rewrite = flag.Bool("rewrite", false, "write what the core does into the transcripts")

// TestTranscripts plays testdata/*.txt. A line that is not indented is an input, and the indented lines
// below it are what the core must answer: when it has the state stored, its events, and its writes.
//
//	experiment STEP... [SETTING]...  a new world and Experiment; a step is a weight, with +approval or +gate
//	edit STEP... [SETTING]...        a new spec; with no steps, an invalid one
//	set FACT...                      changes the world; world.set lists the facts
//	VERB [run=ID] [step=N] [unseen]  a command and, unless it is unseen, the turn that follows
//	freeze [REASON], unfit [CAUSE]   a policy is frozen, or cannot be applied; with no word, no longer
//	policies DIGEST                  what its policies add to the rules changes
//	turn [needs]                     one turn; with needs, also what it asks for and when it wakes
//	run DURATION, until WORD         turns whenever the core asks, until an event, reason or phase comes
//	status                           the weight and the sentence
//	sleep DURATION, delete           time passes with no turn; the Experiment is deleted
//	crash, restore, garble           the driver loses its memory, all but the record, or the evidence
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
					p.play(strings.Fields(line))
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

type player struct {
	t   *testing.T
	out strings.Builder
	*world
	experiment    rollout.Experiment
	state, stored rollout.State
	wakeAt        time.Time
	// told holds the words that the latest turn has brought.
	told []string
}

func (p *player) play(words []string) {
	if len(words) == 0 || words[0] == "#" {
		return
	}
	switch args := words[1:]; words[0] {
	case "experiment":
		p.world, p.state, p.stored = newWorld(p.t), rollout.State{}, rollout.State{}
		p.experiment = rollout.Experiment{Namespace: "shop", Name: "cart", Created: epoch}
		if p.edit(args); p.experiment.Rules != nil {
			p.release(p.experiment.Rules.Release)
		}
	case "edit":
		p.edit(args)
	case "set":
		p.set(args)
	case "freeze":
		p.experiment.Frozen = strings.Join(args, " ")
	case "unfit":
		p.experiment.UnfitPolicy = strings.Join(args, " ")
	case "policies":
		p.experiment.Rules.Policies = args[0]
	case "turn":
		p.turn(len(args) > 0)
		p.showState()
	case "run":
		end := p.now.Add(duration(p.t, args[0]))
		p.until(func() bool { return p.wakeAt.After(end) || p.wakeAt.IsZero() })
		p.now = end
	case "until":
		p.until(func() bool { return strings.Contains(" "+strings.Join(p.told, " ")+" ", " "+args[0]+" ") })
	case "status":
		p.say("weight %g: %s", p.state.Weight(), p.state.Message())
	case "sleep":
		p.now = p.now.Add(duration(p.t, args[0]))
	case "delete":
		p.experiment.Deleted = p.now
	case "crash":
		p.state = p.stored
	case "restore":
		p.state = rollout.Restore(p.stored.Record())
	case "garble":
		p.state, p.state.Evidence = p.stored, []byte("garbled")
	default:
		p.command(rollout.Verb(words[0]), args)
	}
}

func (p *player) edit(args []string) {
	p.experiment.Generation++
	p.experiment.Rules, p.experiment.Versions = rulesOf(p.t, args)
	p.experiment.Invalid = steps.Cause{Reason: "InvalidSpec", Clause: "spec.steps: required"}
}

func (p *player) command(verb rollout.Verb, args []string) {
	c := rollout.Command{
		Verb: verb, ID: strconv.Itoa(p.out.Len()), Time: p.now, By: "admin", Run: p.state.Run.ID, Step: p.state.Progress.Step + 1,
	}
	wait := false
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "run":
			c.Run = value
		case "step":
			c.Step = number(p.t, value)
		case "unseen":
			wait = true
		}
	}
	commands := []rollout.Command{c}
	for _, earlier := range p.experiment.Commands {
		if earlier.Verb != verb {
			commands = append(commands, earlier)
		}
	}
	if p.experiment.Commands = commands; !wait {
		p.turn(false)
		p.showState()
	}
}

func (p *player) until(done func() bool) {
	for turns := 0; ; turns++ {
		if p.turn(false); done() {
			p.showState()
			return
		}
		if p.wakeAt.IsZero() || turns > 10_000 {
			p.t.Fatalf("the rollout stops short:\n%s%s", &p.out, p.state.Message())
		}
		p.now = p.now.Add(max(0, p.wakeAt.Sub(p.now)))
	}
}

func (p *player) say(format string, args ...any) {
	fmt.Fprintf(&p.out, "  %s %s\n", p.now.Sub(epoch), fmt.Sprintf(format, args...))
}

func (p *player) showState() {
	progress, released := p.state.Progress, ""
	if p.state.Released() {
		released = ", released"
	}
	p.say("= %s (%s), the route at %g%%%s", progress.Phase, progress.Reason, p.weight(), released)
}

// turn is a driver, as the package's comment describes it.
func (p *player) turn(showNeeds bool) {
	replies := p.state.Replies
	input := rollout.Input{Experiment: p.experiment}
	for p.told = nil; ; {
		p.startPods()
		input.Now = p.now
		ready := rollout.Step(p.state, input)
		p.state, p.wakeAt = ready.State, ready.WakeAt
		for _, event := range ready.Events {
			p.told = append(p.told, string(event.Name))
			p.say("%s: %s", event.Name, latencyFigures.ReplaceAllString(event.Message, "..."))
		}
		if ready.Store {
			p.store()
		}
		if ready.Traffic != nil {
			written := p.write(*ready.Traffic)
			p.showWrite(*ready.Traffic, ready.Store, written)
			input.Answer = written
		} else if ready.Needs != nil {
			if input.Answer = p.answer(ready.Needs); showNeeds {
				p.say("%s", strings.TrimPrefix(fmt.Sprintf("%T", ready.Needs), "rollout."))
			}
		} else {
			break
		}
	}
	if at := p.copy.readyAt; !at.IsZero() && at.Before(p.wakeAt) {
		p.wakeAt = at // the controller watches the copy
	}
	if showNeeds {
		p.say("wake in %s", p.wakeAt.Sub(p.now))
	}
	p.showRefusals(replies)
	if p.told = append(p.told, p.state.Progress.Reason); p.state.Released() {
		p.told = append(p.told, "released")
	}
}

func (p *player) showWrite(w rollout.Write, stored bool, written rollout.Written) {
	action := "write " + w.Traffic.String()
	if w.Only != "" {
		action = "write only: " + string(w.Only)
	}
	if stored {
		action = "store, then " + action
	}
	if written.Changed {
		p.say("%s", action)
	} else if written.Fault.Kind != "" && p.failedWrites == 1 {
		p.say("%s, which fails", action)
	}
}

func (p *player) showRefusals(before []rollout.Reply) {
	for _, reply := range p.state.Replies {
		if !reply.Accepted && !strings.Contains(fmt.Sprint(before), " "+reply.ID+" ") {
			p.say("%s is refused: %s", reply.Verb, reply.Message)
		}
	}
}

// store passes the state through its stored form.
func (p *player) store() {
	packed, err := p.state.Pack()
	if err != nil {
		p.t.Fatal(err)
	}
	text, err := json.Marshal(packed)
	if p.stored = (rollout.State{Evidence: packed.Evidence}); err != nil || json.Unmarshal(text, &p.stored) != nil {
		p.t.Fatalf("storing %+v: %v", packed, err)
	}
	if p.scale(p.stored.Size) {
		p.say("store, so that the copy is scaled to %d", p.copy.replicas)
	}
}

func number(t *testing.T, text string) int {
	n, err := strconv.Atoi(strings.TrimSuffix(text, "%"))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func duration(t *testing.T, text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}
