package workload

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

// Renaming makes a copy of one version's headers or filters name the other version.
type Renaming struct {
	Target routing.Target
	// From and To are the versions, and FromAt and ToAt their destinations, whose names may stand for them too.
	From, To     routing.Version
	FromAt, ToAt Destination
	// left is the first text that names From, and whose meaning is not plain enough to change it.
	left string
	// hostKept says that the copy sets the same Host as the original.
	hostKept bool
}

// Apply changes, in place, an Istio destination's headers or one filter of a Gateway API backend.
// In a release it changes nothing: the copy is the same program, and must get the same requests.
func (r *Renaming) Apply(fields object.Fields) {
	if !r.Target.Release() {
		r.walk("", fields)
	}
}

func (r *Renaming) walk(parent string, value any) {
	switch value := value.(type) {
	case string:
		r.keep(value)
	case []any:
		for _, item := range value {
			r.walk(parent, item)
		}
	case object.Fields:
		sets := parent == "set" || parent == "add"
		for _, key := range slices.Sorted(maps.Keys(value)) {
			switch text, isText := value[key].(string); {
			case isText && sets && key == "value" && value["name"] != nil:
				value[key] = r.header(object.String(value, "name"), text)
			case isText && sets && key != "name":
				r.keep(key)
				value[key] = r.header(key, text)
			case isText && (parent == "urlRewrite" && key == "hostname" || parent == "rewrite" && key == "authority"):
				value[key] = r.header("host", text)
			default:
				r.walk(key, value[key])
			}
		}
	}
}

func (r *Renaming) header(name, value string) string {
	for picked, wanted := range r.To.Destination.Headers {
		if strings.EqualFold(picked, name) {
			return wanted
		}
	}
	name = strings.ToLower(name)
	isHost := name == "host" || name == ":authority"
	if renamed, ok := r.address(value, isHost); ok {
		return renamed
	}
	// A number may be a count, and the version of an API need not be that of its server.
	if value == r.From.Name && strings.ContainsFunc(value, unicode.IsLetter) && !isHost && !hasWord(name, "api") {
		return r.To.Name
	}
	r.hostKept = r.hostKept || isHost
	r.keep(value)
	return value
}

// address changes the first label of a host in the target's namespace, so that no version's name leads out of that.
func (r *Renaming) address(value string, isHost bool) (string, bool) {
	host, _ := ParseAddress(value, r.Target.Namespace)
	label := host.Local(r.Target.Namespace)
	var renamed string
	switch from := DNSLabel(r.From.Name); {
	case label == "":
		return "", false
	case label == r.FromAt.Host.Name && label != r.ToAt.Host.Name && (isHost || value != r.Target.Service):
		renamed = r.ToAt.Host.Name
	case isHost && label == WithoutRevision(from) && label != from:
		renamed = WithoutRevision(DNSLabel(r.To.Name))
	case isHost && strings.Count("-"+label+"-", "-"+from+"-") == 1:
		renamed = strings.Trim(strings.Replace("-"+label+"-", "-"+from+"-", "-"+DNSLabel(r.To.Name)+"-", 1), "-")
	default:
		return "", false
	}
	scheme, rest, _ := strings.Cut(strings.ToLower(value), label)
	r.keep(rest)
	if before, ok := strings.CutSuffix(rest, fmt.Sprint(":", r.FromAt.Port)); ok && r.ToAt.Port != 0 {
		rest = fmt.Sprint(before, ":", r.ToAt.Port)
	}
	return scheme + renamed + rest, true
}

// keep notes a text that is copied as it is, if it names From.
func (r *Renaming) keep(text string) {
	names := []string{r.From.Name, DNSLabel(r.From.Name), WithoutRevision(r.From.Name)}
	if r.FromAt.Host.Name != r.ToAt.Host.Name {
		names = append(names, r.FromAt.Host.Name)
	}
	if r.FromAt.Subset != r.ToAt.Subset {
		names = append(names, r.FromAt.Subset)
	}
	if r.left == "" && slices.ContainsFunc(names, func(name string) bool {
		return name != "" && name != r.Target.Service && hasWord(text, name)
	}) {
		r.left = text
	}
}

// Doubt returns why the copy may not be fit for a canary, if there is a reason.
func (r *Renaming) Doubt(original string) error {
	switch {
	case len(r.To.Destination.Headers) > 0:
		return fault.Errorf(fault.CanaryNotFound,
			"no destination beside %s sets the headers of %s; add one with weight 0", original, r.To.Name)
	case r.left != "":
		return fault.Errorf(fault.CanaryNotFound,
			"a header or filter of %s has %q, which may name %s, so Gavel cannot copy it for %s; "+
				"add its destination with weight 0",
			original, r.left, r.From.Name, r.To.Name)
	}
	return nil
}

// Shared refuses a route whose own headers or filters, which the canary's requests would get too, plainly name From.
func (r *Renaming) Shared(route string, fields object.Fields) error {
	renamed, trial := object.Copy(fields), *r
	if trial.Apply(renamed); object.Equal(renamed, fields) {
		return nil
	}
	return fault.Errorf(fault.CanaryNotFound,
		"%s sets a host or header that names %s for all its destinations, so %s would get it too; "+
			"move that to the baseline's destination, or add the canary's with weight 0",
		route, r.From.Name, r.To.Name)
}

// Misleads reports whether the copy still leads to From, as where one gateway picks the version by the Host.
func (r *Renaming) Misleads() bool { return r.hostKept && len(r.To.Destination.Headers) > 0 }

// hasWord reports whether a text holds a word, in any case, with no letter or digit on either side.
func hasWord(text, word string) bool {
	words := func(s string) string {
		apart := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(s), apart), " ") + " "
	}
	return strings.Contains(words(text), words(word))
}

var revisionNumber = regexp.MustCompile(`-[0-9]{5}$`)

// WithoutRevision turns the name of a Knative revision into that of its Service.
func WithoutRevision(version string) string { return revisionNumber.ReplaceAllString(version, "") }
