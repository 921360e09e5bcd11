package workload

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// These bound what is stored. A release that changes more has been rewritten, which no list would show.
const maxChanges, maxChangeRunes = 24, 300

// harmless matches the fields whose values are shown. Any other may hold a secret, as env, args and annotations do.
var harmless = regexp.MustCompile(`^spec\.(containers|initContainers)\[[^\]]*\]\.(image|resources\.(requests|limits)\.[^.]+)$`)

// Changes lists how the team's template differs from that of an earlier version. It is empty if that is gone.
func (t *Turn) Changes(from string) []v1alpha1.TemplateChange {
	earlier := t.replicaSet(from)
	if earlier == nil || t.Deployment == nil {
		return nil
	}
	return changesBetween(templateOf(earlier), teamTemplate(t.Deployment))
}

func changesBetween(before, after template) []v1alpha1.TemplateChange {
	changes := compare("", before, after)
	// Those with values, above all the image, come first and are never cut.
	slices.SortStableFunc(changes, func(a, b v1alpha1.TemplateChange) int {
		return min(len(b.From+b.To), 1) - min(len(a.From+a.To), 1)
	})
	if more := len(changes) - maxChanges; more > 0 {
		rest := v1alpha1.TemplateChange{Field: fmt.Sprintf("%d more fields", more+1), Change: "Changed"}
		changes = append(changes[:maxChanges-1], rest)
	}
	return changes
}

// compare takes two JSON values, of which an absent one is nil.
func compare(field string, before, after any) (changes []v1alpha1.TemplateChange) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, is := partsOf(field, before), partsOf(field, after)
	// A container or a variable that comes or goes is one change.
	if before != nil && after != nil || !strings.HasSuffix(field, "]") {
		both := maps.Clone(was)
		maps.Copy(both, is)
		for _, part := range slices.Sorted(maps.Keys(both)) {
			changes = append(changes, compare(part, was[part], is[part])...)
		}
	}
	if len(changes) > 0 {
		return changes
	}
	change := v1alpha1.TemplateChange{Field: fmt.Sprintf("%.*s", maxChangeRunes, field), Change: "Changed"}
	if before == nil {
		change.Change = "Added"
	} else if after == nil {
		change.Change = "Removed"
	}
	if harmless.MatchString(field) {
		from, _ := before.(string)
		to, _ := after.(string)
		change.From, change.To = fmt.Sprintf("%.*s", maxChangeRunes, from), fmt.Sprintf("%.*s", maxChangeRunes, to)
	}
	return []v1alpha1.TemplateChange{change}
}

// partsOf returns an object's fields, or a list's items if they have names of their own, by their paths.
func partsOf(field string, value any) map[string]any {
	parts := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, part := range value {
			parts[strings.TrimPrefix(field+"."+key, ".")] = part
		}
	case []any:
		for _, item := range value {
			fields, _ := item.(map[string]any)
			if name, named := fields["name"].(string); named {
				parts[field+"["+name+"]"] = item
			}
		}
	}
	return parts
}
