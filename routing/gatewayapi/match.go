package gatewayapi

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/header"
	"github.com/gavel-judge/gavel/routing/internal/object"
)

const (
	exact  = string(gatewayv1.PathMatchExact)
	prefix = string(gatewayv1.PathMatchPathPrefix)
	regex  = string(gatewayv1.PathMatchRegularExpression)
)

// match is a set of requests: one of a rule's matches, or a step's, or what they have in common.
type match struct {
	path           path
	method         string
	headers, query []header.Condition
}

// path is a condition on the path. A prefix has no slash at its end, so that of all paths is empty.
type path struct{ kind, value string }

func prefixPath(value string) path { return path{prefix, strings.TrimRight(value, "/")} }

// covers reports whether every path that meets another is sure to meet this one.
func (p path) covers(other path) bool {
	switch {
	case p == other || p == prefixPath("/"):
		return true
	case p.kind == prefix && other.kind != regex:
		return other.value == p.value || strings.HasPrefix(other.value, p.value+"/")
	}
	return p.kind == regex && other.kind == exact && header.Matches(p.value, other.value)
}

// excludes reports whether it is sure that no path meets both.
func (p path) excludes(other path) bool {
	undecided := p.kind == regex && other.kind != exact || other.kind == regex && p.kind != exact
	return !undecided && !p.covers(other) && !other.covers(p)
}

// rank orders matches by the API's precedence: the path, the method, and the counts of headers and query parameters.
// The API leaves open where an expression for the path stands. Every gateway puts it above the prefix of all paths.
func (m match) rank() []int {
	byPath := map[string]int{exact: math.MaxInt, prefix: 2 * len(m.path.value), regex: 1}[m.path.kind]
	return []int{byPath, min(len(m.method), 1), len(m.headers), len(m.query)}
}

// compare is positive if a request that meets both goes by this match, and 0 if the order of the rules decides.
func (m match) compare(other match) int { return slices.Compare(m.rank(), other.rank()) }

// covers reports whether every request that meets another is sure to meet this one.
func (m match) covers(other match) bool {
	both, err := other.and(m)
	return err == nil && both != nil && m.path.covers(other.path) && both.compare(other) == 0 &&
		slices.Equal(both.headers, other.headers) && slices.Equal(both.query, other.query)
}

// excludes reports whether it is sure that no request meets both.
func (m match) excludes(other match) bool {
	both, err := m.and(other)
	return both == nil && err == nil
}

// and returns the match for the requests that meet both, or nil if there are none. An error says that there is none
// to be written, since a match has only one condition on each part of a request.
func (m match) and(other match) (*match, error) {
	both := match{path: m.path, method: cmp.Or(m.method, other.method)}
	var unwritable error
	if m.path.covers(other.path) {
		both.path = other.path
	} else if !other.path.covers(m.path) {
		unwritable = fault.Errorf(fault.StepUnsupported, "matches the path by an expression; match a whole path, or none")
	}
	var headersMeet, queryMeets bool
	both.headers, headersMeet = joinConditions(m.headers, other.headers, "header", &unwritable)
	both.query, queryMeets = joinConditions(m.query, other.query, "query parameter", &unwritable)
	switch {
	case m.path.excludes(other.path), other.method != "" && other.method != both.method, !headersMeet, !queryMeets:
		return nil, nil
	case unwritable != nil:
		return nil, unwritable
	}
	return &both, nil
}

func joinConditions(own, added []header.Condition, noun string, unwritable *error) (all []header.Condition, meet bool) {
	all = slices.Clone(own)
	for _, c := range added {
		i := slices.IndexFunc(all, func(has header.Condition) bool { return has.Name == c.Name })
		switch {
		case i < 0:
			all = append(all, c)
		case all[i] == c:
		case all[i].Regex && c.Regex:
			*unwritable = fault.Errorf(fault.StepUnsupported,
				"matches the %s %s by an expression already; use another", noun, c.Name)
		case all[i].Regex && header.Matches(all[i].Value, c.Value):
			all[i] = c
		case !c.Regex || !header.Matches(c.Value, all[i].Value):
			return nil, false
		}
	}
	return all, true
}

// What the API refuses in a path, and admits as the name of a query parameter.
var (
	pathDetour = regexp.MustCompile(`//|/\.\.?(/|$)|%2[fF]`)
	queryName  = regexp.MustCompile("^[-A-Za-z0-9!#$%&'*+.^_`|~]{1,256}$")
)

// maxQueryValue is the API's limit on the value of a query parameter.
const maxQueryValue = 1024

// stepMatch refuses what the API server would.
func stepMatch(step routing.Match) (match, error) {
	request, err := header.Parse(step)
	if err != nil {
		return match{}, err
	}
	m := match{path: prefixPath(request.PathPrefix), method: request.Method, headers: request.Headers}
	if request.Path != "" {
		m.path = path{exact, request.Path}
	}
	if pathDetour.MatchString(m.path.value) {
		return m, fault.Errorf(fault.StepUnsupported,
			"Gateway API cannot match the path %q; leave out //, dot segments and %%2F", m.path.value)
	}
	for _, name := range slices.Sorted(maps.Keys(request.Query)) {
		if !queryName.MatchString(name) || len(request.Query[name]) > maxQueryValue {
			return m, fault.Errorf(fault.StepUnsupported, "Gateway API cannot match the query parameter %q; "+
				"use a name without brackets, and a value of at most %d characters", name, maxQueryValue)
		}
		m.query = append(m.query, header.Condition{Name: name, Value: request.Query[name]})
	}
	return m, nil
}

// readMatch takes a gRPC service and method for the path that they are.
func readMatch(fields object.Fields) match {
	m := match{
		path: prefixPath("/"), method: object.String(fields, "method"),
		headers: readConditions(fields, "headers", strings.ToLower), query: readConditions(fields, "queryParams", strings.Clone),
	}
	kind, value := cmp.Or(object.String(fields, "path", "type"), prefix), object.String(fields, "path", "value")
	switch service, call := object.String(fields, "method", "service"), object.String(fields, "method", "method"); {
	case object.String(fields, "method", "type") == regex:
		m.path = path{regex, "/(?:" + cmp.Or(service, ".+") + ")/(?:" + cmp.Or(call, ".+") + ")"}
	case service != "" && call != "":
		m.path = path{exact, "/" + service + "/" + call}
	case service != "":
		m.path = prefixPath("/" + service)
	case call != "":
		m.path = path{regex, "/.+/" + regexp.QuoteMeta(call)}
	case kind == prefix:
		m.path = prefixPath(value)
	default:
		m.path = path{kind, value}
	}
	return m
}

func readConditions(fields object.Fields, key string, spell func(string) string) (conditions []header.Condition) {
	for _, c := range object.Items(fields, key) {
		conditions = append(conditions, header.Condition{
			Name: spell(object.String(c, "name")), Value: object.String(c, "value"), Regex: object.String(c, "type") == regex,
		})
	}
	return conditions
}

var grpcPath = regexp.MustCompile(`^/([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)(?:/([A-Za-z_]\w*))?$`)

// write returns a copy of one of a rule's matches, narrowed to this one.
// It spells out the API server's defaults, so that the stored rule equals the wanted one.
func (m match) write(original object.Fields, kind schema.GroupVersionKind) (object.Fields, error) {
	fields := object.Copy(original)
	switch parts := grpcPath.FindStringSubmatch(m.path.value); {
	case m.path == readMatch(original).path && (kind == routing.GRPCRouteKind || fields["path"] != nil):
	case kind == routing.HTTPRouteKind:
		fields["path"] = object.Fields{"type": m.path.kind, "value": cmp.Or(m.path.value, "/")}
	case parts == nil || m.path.kind == exact && parts[2] == "":
		return nil, fault.Errorf(fault.StepUnsupported,
			"takes gRPC calls, which cannot have the path %s; match the path /SERVICE/METHOD, or the prefix /SERVICE",
			m.path.value)
	case parts[2] == "":
		fields["method"] = object.Fields{"type": exact, "service": parts[1]}
	default:
		fields["method"] = object.Fields{"type": exact, "service": parts[1], "method": parts[2]}
	}
	if m.method != "" {
		fields["method"] = m.method
	}
	for key, conditions := range map[string][]header.Condition{"headers": m.headers, "queryParams": m.query} {
		if len(conditions) > maxItems {
			return nil, fault.Errorf(fault.StepUnsupported, "would need over %d %s in one match; use fewer", maxItems, key)
		}
		var items []object.Fields
		for _, c := range conditions {
			item := object.Fields{"name": c.Name, "type": exact, "value": c.Value}
			if c.Regex {
				item["type"] = regex
			}
			items = append(items, item)
		}
		object.SetItems(fields, key, items)
	}
	return fields, nil
}
