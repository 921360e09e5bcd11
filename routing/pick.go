package routing

import (
	"crypto/sha256"
	"fmt"
)

// Pick is how a step picks the canary's requests, where its Traffic does not say it all.
type Pick struct {
	// Match picks the requests of Matched traffic: those that meet any of these.
	Match []Match
	// Affinity keeps a user on one version while the weight is between 0 and 100.
	Affinity Affinity
}

// Match holds for a request that meets all of its conditions. Each value is text, and must be met exactly.
type Match struct {
	Headers, Cookies map[string]string
	// Path is the whole path, without the query. PathPrefix is its first segments: /api holds for /api and /api/x,
	// and not for /apis. At most one is set.
	Path, PathPrefix string
	Method           string
	Query            map[string]string
}

// Affinity names the cookie that keeps a user on one version. The zero value is none.
type Affinity struct {
	Cookie string
}

// Sticky reports whether some traffic keeps users on their version by a cookie.
func (t Target) Sticky(want Traffic) bool {
	return t.Affinity.Cookie != "" && want.Weight > 0 && want.Weight < 100
}

// CookiePrefix starts every CookieValue.
const CookiePrefix = "gavel-"

// AddedRulePrefix begins the names of the rules that a step adds to a route.
const AddedRulePrefix = "gavel-match-"

// CookieValue is the value of the affinity cookie that leads to a version. It holds only in this run and at
// this weight, so the next step, a retry or the next canary draws every user again.
func (t Target) CookieValue(version Version, want Traffic) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q %g",
		t.Namespace, t.Service, t.Run, t.Baseline.Name, t.Canary.Name, version.Name, want.Weight))
	return fmt.Sprintf("%s%x", CookiePrefix, sum[:6])
}
