package notify

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const root = "../../"

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// readRunbook returns the names that have an entry, and those that are listed as needing nothing.
func readRunbook(t *testing.T) (entries, harmless []string) {
	text, table, _ := strings.Cut(readFile(t, root+"docs/runbook.md"), "\n## Nothing to do\n")
	for _, entry := range strings.Split(text, "\n### ")[1:] {
		name, body, _ := strings.Cut(entry, "\n")
		if !strings.Contains(body, "**Harm now:**") || !strings.Contains(body, "**Do:**") || slices.Contains(entries, name) {
			t.Errorf("%s is there twice, or does not say whether users are harmed and what to do", name)
		}
		entries = append(entries, name)
	}
	return entries, captures("`([A-Z]\\w+)`", table)
}

// namedInSource finds the words that follow a pattern, with the file of each.
func namedInSource(t *testing.T, before string) map[string]string {
	found := map[string]string{}
	for _, dir := range []string{"judge", "steps", "experiments"} {
		err := filepath.WalkDir(root+dir, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for _, name := range captures(`(?:`+before+`)"([A-Z][A-Za-z]+)"`, readFile(t, path)) {
					found[name] = strings.TrimPrefix(path, root)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return found
}

func TestEachReasonIsInTheRunbook(t *testing.T) {
	entries, harmless := readRunbook(t)
	reasons := namedInSource(t, `\b[Rr]eason\w* += |\bReason: +|\.Reason, [\w., ]+ = (?:\w+, )?|Cause\{|Obstacle = |`+
		`TooLittleTraffic = |\b(?:say|stalled|healthy|rollStatus)\(|\bhold\([\w."]+, `)
	delete(reasons, "LeftPaused") // a Kubernetes Event, which holds its own cure
	for _, known := range []string{"AwaitingApproval", "SplitOff", "Outage", "RollStalled", "PinFailed", "Rejected"} {
		if reasons[known] == "" {
			t.Errorf("the search of the source misses %s", known)
		}
	}
	for reason, file := range reasons {
		if !slices.Contains(entries, reason) && !slices.Contains(harmless, reason) {
			t.Errorf("docs/runbook.md has no entry for the reason %s, of %s", reason, file)
		}
	}
}

func TestEachPageAndWarningLinksToAnEntry(t *testing.T) {
	entries, _ := readRunbook(t)
	// These are progress, or link to their reason's entry.
	unlinked := []string{"Started", "Advanced", "Approved", "Promoting", "Promoted", "Resumed", "Restarted", "Retried", "Recovered",
		"Waiting", "Stalled", "Withdrawn"}
	names := namedInSource(t, `\bAlert\w+ += |EventName = |\.(?:alert|allowUnjudged)\(`)
	if names[v1alpha1.AlertTraffic] == "" || names["ShiftFailed"] == "" || names["Slipped"] == "" {
		t.Errorf("the search of the source finds only %v", names)
	}
	for name, file := range names {
		entry := entryFor(v1alpha1.Event{Name: name, Severity: v1alpha1.SeverityWarning})
		if !slices.Contains(entries, entry) && !slices.Contains(unlinked, name) {
			t.Errorf("docs/runbook.md has no entry for %s, of %s", name, file)
		}
	}
}

func TestEachAlertRuleLinksToItsEntry(t *testing.T) {
	entries, _ := readRunbook(t)
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(readFile(t, root+"deploy/monitoring/alerts.yaml")), &file); err != nil {
		t.Fatal(err)
	}
	for _, rule := range file.Groups[0].Rules {
		got, want := rule.Annotations["runbook_url"], DefaultRunbook+"#"+strings.ToLower(rule.Alert)
		if got != want || !slices.Contains(entries, rule.Alert) {
			t.Errorf("%s needs an entry and the runbook_url %s; it has %q", rule.Alert, want, got)
		}
	}
}
