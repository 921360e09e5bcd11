// Package tenancy says whose series an experiment may read.
package tenancy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// everything stands for all series in a grant, even those that name no namespace.
const everything = "*"

// grant lets the experiments of one namespace, or of all if reader is empty, read another's series.
type grant struct{ reader, target string }

// Grants are what the operator allows beyond each namespace's own series.
type Grants []grant

// All lets every experiment read every series.
var All = Grants{{target: everything}}

// Parse reads the entries of --query-allow.
func Parse(entries []string) (Grants, error) {
	isName := func(s string) bool { return len(validation.IsDNS1123Label(s)) == 0 }
	grants := make(Grants, len(entries))
	for i, entry := range entries {
		reader, target, paired := strings.Cut(strings.TrimSpace(entry), "=")
		if !paired {
			reader, target = "", reader
		}
		if paired && !isName(reader) || target != everything && !isName(target) {
			return nil, fmt.Errorf(`query_allow: %.80q is not NAMESPACE, READER=NAMESPACE, READER=* or *`, entry)
		}
		grants[i] = grant{reader, target}
	}
	return grants, nil
}

// Reach is the namespaces whose series the experiments of one namespace may read.
type Reach struct {
	Namespace string
	granted   []string
}

// Reach returns that of a namespace.
func (grants Grants) Reach(namespace string) Reach {
	r := Reach{Namespace: namespace}
	for _, g := range grants {
		if g.reader == "" || g.reader == namespace {
			r.granted = append(r.granted, g.target)
		}
	}
	return r
}

// Unlimited reports whether every series is within reach, even one that names no namespace.
func (r Reach) Unlimited() bool { return slices.Contains(r.granted, everything) }

// Has reports whether a namespace's series are within reach.
func (r Reach) Has(namespace string) bool {
	return namespace == r.Namespace || r.Unlimited() || slices.Contains(r.granted, namespace)
}

// AskOperator is the last of the cures for a target out of reach.
func (r Reach) AskOperator(target string) string {
	return fmt.Sprintf("or ask Gavel's operator for --query-allow=%s=%s", r.Namespace, target)
}

// RefuseService is the error for a preset that would read a Service out of reach. It begins with the field.
func (r Reach) RefuseService(field, name, namespace string) error {
	return fmt.Errorf("%s: the Service %s is in the namespace %s, whose series this Experiment may not read; "+
		"create the Experiment there, %s", field, name, namespace, r.AskOperator(namespace))
}
