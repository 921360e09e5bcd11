package peers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// cookiePattern is the regular expression by which Flagger's guides match one cookie.
var cookiePattern = regexp.MustCompile(`^\^\(\.\*\?;\)\?\(([\w-]+)=([\w-]+)\)\(;\.\*\)\?\$$`)

// methods must equal the Enum marker of v1alpha1.Match.Method, which Go code cannot read.
var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

// flaggerMatch reports false unless it can carry every condition, since a match without one takes more requests.
func flaggerMatch(alternative *field) (match v1alpha1.Match, ok bool) {
	for _, condition := range alternative.members() {
		exact, prefix := sole(condition, "exact"), sole(condition, "prefix")
		switch {
		case condition.key == "headers":
			ok = flaggerHeaders(condition, &match)
		case condition.key == "queryParams":
			match.Query, ok = map[string]string{}, len(condition.members()) > 0
			for _, parameter := range condition.members() {
				match.Query[parameter.key] = sole(parameter, "exact")
				ok = ok && match.Query[parameter.key] != ""
			}
		case condition.key == "method":
			match.Method, ok = exact, slices.Contains(methods, exact)
		case condition.key == "uri" && prefix == "/":
			continue
		case condition.key == "uri":
			match.Path, match.PathPrefix, ok = exact, prefix, strings.HasPrefix(exact+prefix, "/")
		default:
			ok = false
		}
		if !ok {
			break
		}
	}
	if ok && match.PathPrefix != "" {
		alternative.change("Gavel's pathPrefix stands for whole segments: /api holds for /api/x, and not for /apis.")
	}
	return match, ok
}

func flaggerHeaders(headers *field, match *v1alpha1.Match) bool {
	match.Headers = map[string]string{}
	for _, header := range headers.members() {
		cookie := cookiePattern.FindStringSubmatch(sole(header, "regex"))
		if value := sole(header, "exact"); value != "" {
			match.Headers[header.key] = value
		} else if header.key == "cookie" && cookie != nil {
			match.Cookies = map[string]string{cookie[1]: cookie[2]}
		} else {
			return false
		}
	}
	return len(headers.members()) > 0
}

// flaggerNginxMatch reads the header "cookie" as the name of a cookie that must say "always".
func flaggerNginxMatch(alternative *field) (v1alpha1.Match, bool) {
	match, ok := flaggerMatch(alternative)
	if name := match.Headers["cookie"]; name != "" {
		delete(match.Headers, "cookie")
		match.Cookies = map[string]string{name: "always"}
	}
	return match, ok
}
