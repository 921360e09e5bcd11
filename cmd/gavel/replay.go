package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/experiments/rollout"
	"github.com/gavel-judge/gavel/internal/files/manifest"
	"github.com/gavel-judge/gavel/internal/formats/textfile"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/internal/replay"
	"github.com/gavel-judge/gavel/internal/replay/recording"
	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/steps"
)

// decision is the answer to one line of a recording.
type decision struct {
	Run   string      `json:"run,omitempty"`
	Time  time.Time   `json:"time"`
	Phase steps.Phase `json:"phase"`
	// Weight is the canary's for the next interval.
	Weight  float64           `json:"weight"`
	Step    int               `json:"step"`
	Reason  string            `json:"reason"`
	Message string            `json:"message"`
	Events  []steps.EventName `json:"events,omitempty"`
	Verdict judge.Verdict     `json:"verdict"`
}

func newReplay(g *globals) *cobra.Command {
	var policies policyFlags
	cmd := &cobra.Command{
		Use:   "replay EXPERIMENT RECORDING",
		Short: "Run the judge and the plan over a recording",
		Long: `Replay runs an Experiment's judge and plan over a recording, "-" for standard input,
and answers each interval with one line. The recorded weights are history: replay
reports what Gavel would have done. The exit status is that of the last rollout.`,
		Example: "  gavel replay examples/model-rollout.yaml testdata/recordings/less-accurate.jsonl",
		Args:    cli.Args(2),
		RunE:    func(cmd *cobra.Command, args []string) error { return runReplay(cmd, g, &policies, args) },
	}
	policies.bindFile(cmd)
	return cmd
}

// withRecording opens an Experiment's file and a recording for play, whose error gets the recording's name.
func withRecording(
	cmd *cobra.Command, g *globals, policies *policyFlags, paths []string,
	play func(*v1alpha1.Experiment, *replay.Player, *textfile.File) error,
) error {
	if paths[0] == "-" && paths[1] == "-" || policies.path == "-" && slices.Contains(paths, "-") {
		return errTwoInputs
	}
	r, err := manifest.ReadRollout(paths[0], cmd.InOrStdin(), autopromotion.Validate)
	p := prospect.Prospect{Experiment: r.Experiment, Rules: r.Rules}
	if err == nil && r.AutoPromotion != nil {
		p, err = prospect.Unbound(r.AutoPromotion)
	}
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("policies") {
		p.Experiment.Namespace = cmp.Or(p.Experiment.Namespace, g.kube.Namespace)
		set, _, err := policies.read(cmd, g, p.Experiment.Namespace, true)
		p = p.Under(set)
		if err := cmp.Or(err, subject{Prospect: p}.policyFault(cmd)); err != nil {
			return err
		}
	}
	e, rules := p.Experiment, p.Rules
	file, err := textfile.Open(paths[1], cmd.InOrStdin())
	if err != nil {
		return err
	}
	defer file.Close()
	note := func(message string) { remark(cmd, file.Name+": "+message) }
	if err := play(e, &replay.Player{Rules: rules, Namespace: e.Namespace, Name: e.Name, Note: note}, file); err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	return nil
}

func runReplay(cmd *cobra.Command, g *globals, policies *policyFlags, paths []string) error {
	var last decision
	show := func(line recording.Line, ready rollout.Ready) error {
		progress := ready.State.Progress
		last = decision{
			Run: line.Run, Time: line.End, Phase: progress.Phase, Weight: ready.State.Weight(),
			Step: progress.Step, Reason: progress.Reason, Message: progress.Message, Verdict: ready.Look.Verdict,
		}
		for _, event := range ready.Events {
			last.Events = append(last.Events, event.Name)
		}
		return last.print(cmd.OutOrStdout(), g.output)
	}
	play := func(_ *v1alpha1.Experiment, player *replay.Player, file *textfile.File) error {
		return player.Play(file, show)
	}
	err := withRecording(cmd, g, policies, paths, play)
	return cmp.Or(err, cli.Outcome(v1alpha1.Phase(last.Phase)))
}

func (d decision) print(w io.Writer, output cli.Output) error {
	if output.JSON {
		return json.NewEncoder(w).Encode(d)
	}
	run := ""
	if d.Run != "" {
		run = fmt.Sprintf("%q ", d.Run)
	}
	_, err := fmt.Fprintf(w, "%s%s  %-11s %3g%%  %s\n", run, d.Time.Format(time.RFC3339), d.Phase, d.Weight, d.Message)
	return err
}
