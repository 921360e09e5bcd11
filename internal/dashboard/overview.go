package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/internal/formats/amount"
	"github.com/gavel-judge/gavel/internal/steering"
	"github.com/gavel-judge/gavel/internal/steering/statusview"
)

const (
	// pageRows keeps a page quick to send again every second.
	pageRows = 50
	// maxSearch bounds the work of a search, and is above the longest image's name in use.
	maxSearch = 512
)

var groupBadges = map[statusview.Group]badge{
	statusview.Attention: {"Needs a person", statusview.Warn}, statusview.Held: {"Held", statusview.Waiting},
	statusview.Running: {"Running", statusview.Busy}, statusview.Rejected: {"Did not pass", statusview.Bad},
	statusview.AtRest: {"At rest", statusview.Good},
}

// filter is the part of the list that a page shows. It lives in the page's address.
type filter struct {
	Namespace, Search string
	Group             statusview.Group
	// Kind is experiment or autopromotion.
	Kind string
	Page int
}

func parseFilter(query url.Values) (f filter, err error) {
	f = filter{
		Namespace: query.Get("namespace"), Search: strings.TrimSpace(query.Get("q")),
		Group: statusview.Group(query.Get("state")), Kind: query.Get("kind"),
	}
	switch f.Page, err = strconv.Atoi(cmp.Or(query.Get("page"), "1")); {
	case err != nil || f.Page < 1:
		return f, fmt.Errorf("page: %.40q is not a whole number from 1 up", query.Get("page"))
	case f.Group != "" && !slices.Contains(statusview.Groups, f.Group):
		return f, fmt.Errorf("state: %.40q is not one of %s", f.Group, statusview.Groups)
	case f.Kind != "" && f.Kind != "experiment" && f.Kind != "autopromotion":
		return f, fmt.Errorf("kind: %.40q is not experiment or autopromotion", f.Kind)
	case len(f.Search) > maxSearch:
		return f, fmt.Errorf("q: a search may have at most %d bytes", maxSearch)
	}
	return f, nil
}

// link leads to the first page of the list after a change to the filter.
func (f filter) link(change func(*filter)) string {
	f.Page = 1
	change(&f)
	query := url.Values{}
	for name, value := range map[string]string{"namespace": f.Namespace, "q": f.Search, "state": string(f.Group), "kind": f.Kind} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if f.Page > 1 {
		query.Set("page", strconv.Itoa(f.Page))
	}
	return strings.TrimSuffix("./?"+query.Encode(), "?")
}

// InNamespace is the link that narrows the list to a namespace, or with none widens it.
func (f filter) InNamespace(namespace string) string {
	return f.link(func(f *filter) { f.Namespace = namespace })
}

// finds leaves out the group, by which the rows that it finds are counted.
func (f filter) finds(r *row, words []string) bool {
	lacks := func(word string) bool { return !strings.Contains(r.words, word) }
	return (f.Namespace == "" || r.Namespace == f.Namespace) &&
		(f.Kind == "" || strings.EqualFold(f.Kind, string(r.Kind))) && !slices.ContainsFunc(words, lacks)
}

type overview struct {
	filter
	// Where names the namespaces in view, and Widest all that the dashboard has, if those are more.
	Where, Widest string
	Notices       []notice
	Groups, Kinds []choice
	Rows          []*row
	// Range is such as "51 to 100 of 10,000". Previous and Next are links, where there are such pages.
	Range, Previous, Next string
	// Hidden leads to the rows that need a person, if the filter leaves any out.
	Hidden *choice
	// Needy counts those that need a person, and Unattended those that no controller judges, whatever the filter.
	Needy, Unattended int
	// Quiet says that nothing is under way from which a controller's absence could be told.
	Quiet, Filtered bool
}

// choice is a link that sets one part of the filter.
type choice struct {
	badge
	Link, Number string
	Chosen       bool
}

func overviewOf(l *listing, f filter, scope Scope) *overview {
	o := &overview{filter: f, Where: scope.String(), Quiet: !scope.Simulated}
	if f.Namespace != "" && !slices.Equal(scope.Namespaces, []string{f.Namespace}) {
		o.Where, o.Widest = "namespace "+f.Namespace, scope.String()
	}
	o.Filtered = f.Search != "" || f.Group != "" || f.Kind != ""
	var found []*row
	numbers, words := map[statusview.Group]int{}, strings.Fields(strings.ToLower(f.Search))
	for i := range l.rows {
		r := &l.rows[i]
		o.tally(r)
		if f.finds(r, words) {
			if numbers[r.State.Group]++; f.Group == "" || f.Group == r.State.Group {
				found = append(found, r)
			}
		}
	}
	o.turnTo(found)
	o.offer(numbers)
	if o.Unattended > 0 {
		o.Notices = append(o.Notices, notice{badge{noController, statusview.Bad}, fmt.Sprintf(
			"This concerns %s of the rollouts that this dashboard reads, whatever the filter. Until one runs, their traffic stays where it is, even if the canary is harmful.", count(o.Unattended))})
	}
	if f.Namespace != "" && !scope.covers(f.Namespace) {
		o.Notices = append(o.Notices, notice{badge{"Out of view", statusview.Warn}, "This dashboard reads only " + scope.String() + "."})
	}
	if l.leftOut != nil {
		o.Notices = append(o.Notices, notice{badge{"AutoPromotions are left out", statusview.Warn}, l.leftOut.Error()})
	}
	return o
}

func count(n int) string { return amount.Count(float64(n)) }

func (o *overview) tally(r *row) {
	if r.State.Group == statusview.Attention {
		o.Needy++
	}
	if r.unattended {
		o.Unattended++
	}
	o.Quiet = o.Quiet && !r.underWay && !r.unattended
}

// turnTo shows the last page in place of one beyond it, since the list shrinks while a page is open.
func (o *overview) turnTo(found []*row) {
	pages := max(1, (len(found)+pageRows-1)/pageRows)
	page := min(o.Page, pages)
	from, to := (page-1)*pageRows, min(page*pageRows, len(found))
	o.Rows = found[from:to]
	o.Range = fmt.Sprintf("%s to %s of %s", count(from+1), count(to), count(len(found)))
	if page > 1 {
		o.Previous = o.link(func(f *filter) { f.Page = page - 1 })
	}
	if page < pages {
		o.Next = o.link(func(f *filter) { f.Page = page + 1 })
	}
}

func (o *overview) offer(numbers map[statusview.Group]int) {
	all := 0
	for _, group := range statusview.Groups {
		all += numbers[group]
		b := groupBadges[group]
		if numbers[group] == 0 {
			b.Tone = statusview.Idle
		}
		o.Groups = append(o.Groups, choice{b, o.link(func(f *filter) { f.Group = group }), count(numbers[group]), o.Group == group})
	}
	everything := choice{badge{"All", statusview.Idle}, o.link(func(f *filter) { f.Group = "" }), count(all), o.Group == ""}
	o.Groups = append([]choice{everything}, o.Groups...)
	for _, kind := range []steering.Kind{"", steering.Experiment, steering.AutoPromotion} {
		value, text := strings.ToLower(string(kind)), cmp.Or(string(kind), "Both kind")+"s"
		o.Kinds = append(o.Kinds, choice{badge{text, statusview.Idle}, o.link(func(f *filter) { f.Kind = value }), "", o.Kind == value})
	}
	if hidden := o.Needy - numbers[statusview.Attention]; hidden > 0 {
		o.Hidden = &choice{Link: "./?state=" + string(statusview.Attention), Number: count(hidden)}
	}
}
