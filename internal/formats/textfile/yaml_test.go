package textfile

import (
	"strings"
	"testing"
)

func TestWhatWasPastedIntoYAMLIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\na: 1\n```\n":  "line 1 has a Markdown fence",
		"a:\n\tb: 1\n":          "line 2 is indented with a tab",
		"a:\u00a01\nb: 2\nc: 3": "line 1 has a no-break space",
		"a: 1\nb: [c, *]\n":     "line 2 has a * that needs quotes",
		"a: !!str 1\nb: !!c\n":  "line 2: YAML takes a word that starts with ! for a tag; put the text in quotes",
		"a: 1\nb: !c d\n":       "line 2: YAML takes a word that starts with ! for a tag; put the text in quotes",
	} {
		if _, err := parseYAML(strings.NewReader(text), 1); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
