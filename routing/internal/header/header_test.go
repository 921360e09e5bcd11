package header

import (
	"net/url"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/routing"
)

func FuzzCookieIsMatchedAsText(f *testing.F) {
	for _, value := range []string{"beta", ".*", `a|b\`, "(", "", "a;b", "\xff"} {
		f.Add("group", value)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		conditions, err := Conditions(routing.Match{Cookies: map[string]string{name: value}})
		if err != nil {
			return
		}
		pair := name + "=" + value
		for header, want := range map[string]bool{pair: true, "a=; " + pair + "; b=": true, pair + "x": false, "x" + pair: false} {
			if got := Matches(conditions[0].Value, header); got != want {
				t.Errorf("%s on %q is %v", conditions[0].Value, header, got)
			}
		}
	})
}

func FuzzAPathAndAParameterAreWhatAURLCarries(f *testing.F) {
	for _, text := range []string{"a", "a.b*", "a b", "a?b", "a#b", "a&b=c", "%2F", "%", "é", "a\n"} {
		f.Add("/"+text, "q", "1")
		f.Add("/", text, text)
	}
	f.Fuzz(func(t *testing.T, path, name, value string) {
		if _, err := Parse(routing.Match{Path: path, Query: map[string]string{name: value}}); err != nil || path == "" {
			return
		}
		parsed, err := url.Parse("http://host" + path + "?" + name + "=" + value + "&other=1")
		if err != nil {
			t.Fatal(err)
		}
		pair, _, _ := strings.Cut(parsed.RawQuery, "&")
		if gotName, gotValue, _ := strings.Cut(pair, "="); parsed.EscapedPath() != path || gotName != name || gotValue != value {
			t.Errorf("%q with %q=%q is sent as %s", path, name, value, parsed)
		}
	})
}
