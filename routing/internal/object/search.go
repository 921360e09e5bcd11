package object

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/gavel-judge/gavel/routing"
)

// Sieve tells from an object's compact JSON whether it is worth decoding. It lets through too many, never too few.
type Sieve = func(text string) bool

// Searcher is a Reader that holds objects as JSON, and can pass over most of a namespace without decoding it.
type Searcher interface {
	Search(ctx context.Context, kind schema.GroupVersionKind, namespace string, keep Sieve) ([]unstructured.Unstructured, error)
}

// Search lists the objects that pass a sieve.
func Search(ctx context.Context, objects routing.Reader, kind schema.GroupVersionKind, namespace string, keep Sieve) ([]unstructured.Unstructured, error) {
	if searcher, ok := objects.(Searcher); ok {
		return searcher.Search(ctx, kind, namespace, keep)
	}
	// Sifting saves nothing here, but it shows a router the same objects from a file as from a cache.
	all, err := objects.List(ctx, kind, namespace)
	return slices.DeleteFunc(slices.Clone(all), func(object unstructured.Unstructured) bool {
		text, err := json.Marshal(object.Object)
		return err == nil && !keep(string(text))
	}), err
}

// Referring lists the objects in sight that may refer to one of a namespace's hosts.
func Referring(
	ctx context.Context, objects routing.Reader, kind schema.GroupVersionKind, namespace string, hosts ...string,
) ([]unstructured.Unstructured, error) {
	naming := Naming(hosts...)
	return InSight(ctx, objects, kind, namespace, func(text string) bool { return strings.Contains(text, namespace) && naming(text) })
}

// InSight lists the objects that pass a sieve: those of all namespaces, or of one for a reader who may see no more.
func InSight(
	ctx context.Context, objects routing.Reader, kind schema.GroupVersionKind, namespace string, keep Sieve,
) ([]unstructured.Unstructured, error) {
	found, err := Search(ctx, objects, kind, "", keep)
	if err != nil {
		found, err = Search(ctx, objects, kind, namespace, keep)
	}
	if Absent(err) || Hidden(err) {
		return found, nil
	}
	return found, err
}

// Labelled passes the objects that have, anywhere, all the labels of one of the sets. An empty set passes none.
func Labelled(sets ...labels.Set) Sieve {
	var alternatives [][]string
	for _, set := range sets {
		var pairs []string
		for name, value := range set {
			pairs = append(pairs, quote(name)+":"+quote(value))
		}
		if len(pairs) > 0 {
			alternatives = append(alternatives, pairs)
		}
	}
	hint := longestCommon(alternatives)
	return func(text string) bool {
		return strings.Contains(text, hint) && slices.ContainsFunc(alternatives, func(pairs []string) bool {
			return !slices.ContainsFunc(pairs, func(pair string) bool { return !strings.Contains(text, pair) })
		})
	}
}

// longestCommon returns text that every alternative needs, by which one search turns most objects away.
// It leaves out the opening quote, since a search stops at each place that has the first byte.
func longestCommon(alternatives [][]string) (longest string) {
	for _, pair := range slices.Concat(alternatives...) {
		lacks := func(pairs []string) bool { return !slices.Contains(pairs, pair) }
		if len(pair) > len(longest) && !slices.ContainsFunc(alternatives, lacks) {
			longest = pair
		}
	}
	return strings.TrimPrefix(longest, `"`)
}

// Naming passes the objects that hold one of the host names as a string, in any case, with or without a domain after it.
func Naming(hosts ...string) Sieve {
	var openings []string
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		openings = append(openings, strings.TrimSuffix(quote(host), `"`))
	}
	return func(text string) bool {
		for i := range len(text) {
			if text[i] == '"' && slices.ContainsFunc(openings, func(opening string) bool { return opensWith(text[i:], opening) }) {
				return true
			}
		}
		return false
	}
}

func opensWith(text, opening string) bool {
	n := len(opening)
	return len(text) > n && (text[n] == '"' || text[n] == '.') && strings.EqualFold(text[:n], opening)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // any string can be encoded
	return string(quoted)
}
