// Package commandline writes the whole commands that messages, the terminal and the dashboard offer.
package commandline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// These commands name a rollout, as those that steer one do.
const Status, Report v1alpha1.Verb = "status", "report"

// Target is the rollout that commands are written for.
type Target struct {
	Namespace, Name string
	// Owner is the AutoPromotion that made an Experiment, which takes its retry and its rollback.
	Owner string
	// Flags choose the cluster, such as --context=prod. Without them a command could reach another one.
	Flags []string
}

// TargetOf names an Experiment.
func TargetOf(e *v1alpha1.Experiment, flags ...string) Target {
	return Target{e.Namespace, e.Name, e.Labels[v1alpha1.AutoPromotionLabel], flags}
}

var plainWord = regexp.MustCompile(`^[-\w./:=@+]+$`)

// Join keeps each word one word in a shell.
func Join(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Command acts only on the given canary, if there is one, so that a line that is run late cannot pass another.
func (t Target) Command(verb v1alpha1.Verb, canary string) string {
	words := []string{"gavel", string(verb), t.Name}
	if t.Owner != "" && (verb == v1alpha1.Retry || verb == v1alpha1.Rollback) {
		words[2] = t.Owner
	}
	if t.Namespace != "" {
		words = append(words, "-n", t.Namespace)
	}
	if canary != "" {
		words = append(words, "--canary", canary)
	}
	return Join(append(words, t.Flags...)...)
}

var quotedCommand = regexp.MustCompile("`gavel ([a-z]+)( [^`]*)?`")

// Complete gives each command in one of Gavel's sentences what it lacks of the name, the namespace and the cluster.
func (t Target) Complete(sentence string) string {
	return quotedCommand.ReplaceAllStringFunc(sentence, func(quoted string) string {
		parts := quotedCommand.FindStringSubmatch(quoted)
		if verb := v1alpha1.Verb(parts[1]); parts[2] == "" && (verb == Status || slices.Contains(v1alpha1.Verbs(), verb)) {
			return "`" + t.Command(verb, "") + "`"
		}
		return "`" + strings.TrimSpace(strings.Trim(quoted, "`")+" "+Join(t.Flags...)) + "`"
	})
}
