package header

import (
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
