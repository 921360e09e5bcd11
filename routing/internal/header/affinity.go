package header

import (
	"strings"

	"github.com/gavel-judge/gavel/routing"
)

const attributes = "; Path=/; HttpOnly"

// Returning is the match for the users whom a step with affinity has given to a version.
func Returning(target routing.Target, version routing.Version, want routing.Traffic) routing.Match {
	return routing.Match{Cookies: map[string]string{target.Affinity.Cookie: target.CookieValue(version, want)}}
}

// SetCookie is the value of the Set-Cookie header that gives a user to a version, until the browser closes.
func SetCookie(target routing.Target, version routing.Version, want routing.Traffic) string {
	return target.Affinity.Cookie + "=" + target.CookieValue(version, want) + attributes
}

// IsOwnCookie reports whether the value of a Set-Cookie header is one that SetCookie made, for any target.
func IsOwnCookie(value string) bool {
	_, rest, _ := strings.Cut(value, "=")
	return strings.HasPrefix(rest, routing.CookiePrefix) && strings.HasSuffix(rest, attributes)
}
