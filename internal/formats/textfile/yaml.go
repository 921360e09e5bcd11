package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// Limits on one YAML file, each chosen far above what the API server would store in one object. The library's own
// limits count aliases and not their size, and let 260 kB of text stand for 4 GB.
const (
	maxDepth = 64
	// maxValues and maxExpandedMiB count an alias as all that it stands for.
	maxValues      = 1 << 20
	maxExpandedMiB = 16
	// maxKeys is for one mapping, in which a strict decoder compares every key with every other.
	maxKeys = 5000
)

// ReadYAML hands use the documents of a file, but for the empty ones, and puts the file's name in front of an error.
// It refuses documents that would take much time or memory to decode.
func ReadYAML(path string, stdin io.Reader, maxMiB int, use func([]*yaml.Node) error) error {
	file, err := Open(path, stdin)
	if err != nil {
		return err
	}
	defer file.Close()
	documents, err := parseYAML(file, maxMiB)
	if err == nil {
		err = use(slices.DeleteFunc(documents, func(node *yaml.Node) bool { return node.ShortTag() == "!!null" }))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	return nil
}

func parseYAML(r io.Reader, maxMiB int) ([]*yaml.Node, error) {
	text, err := ReadAll(r, maxMiB)
	if err != nil {
		return nil, err
	}
	if err := checkParsingCost(text); err != nil {
		return nil, err
	}
	var documents []*yaml.Node
	var size expansion
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, withLikelyCause(AtLine(err), text)
		}
		if err := size.add(&root, 0, nil); err != nil {
			return nil, err
		}
		documents = append(documents, root.Content...)
	}
}

// Member returns a mapping's key of some name and its value, or nils.
func Member(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// pasted are what copying from a page, a chat or a command line leaves in YAML, and the parser does not name.
var pasted = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile("(?m)^```"), "has a Markdown fence"},
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab"},
	{regexp.MustCompile(`(?m)(:|^ *-?)\x{A0}`), "has a no-break space"},
	{regexp.MustCompile(`(?m)(: +|- +|[\[,] *)\* *([,\]]|\r?$)`), "has a * that needs quotes"},
}

// AtLine words an error of the YAML library as a line and a cause. It passes any other through.
func AtLine(err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return err
	case fault.Mark.Line == 0:
		return errors.New(fault.Message)
	case fault.Stage == yaml.ComposerStage:
		// The library would repeat the name, which may be a password that starts with a star.
		return fmt.Errorf("line %d: an alias of an unknown anchor; put text that starts with * in quotes",
			fault.Mark.Line)
	case fault.ContextMsg != "" && fault.ContextMark.Line != fault.Mark.Line:
		return fmt.Errorf("line %d: %s, %s from line %d",
			fault.Mark.Line, fault.Message, fault.ContextMsg, fault.ContextMark.Line)
	}
	return fmt.Errorf("line %d: %s", fault.Mark.Line, fault.Message)
}

func withLikelyCause(err error, text []byte) error {
	for _, p := range pasted {
		if place := p.pattern.FindIndex(text); place != nil {
			return fmt.Errorf("%w; line %d %s", err, LineAt(text, int64(place[0])), p.cause)
		}
	}
	return err
}

// checkParsingCost goes by the marks that start a value, since the parser builds a whole
// document before its values can be counted, at 80 times the size of a text such as [a,a,a].
func checkParsingCost(text []byte) error {
	// Some of YAML's line ends are beyond ASCII.
	isBlank := func(i int) bool { return i >= len(text) || text[i] <= ' ' || text[i] >= utf8.RuneSelf }
	marks := 0
	for i, c := range text {
		switch {
		case c == ',' || c == '[' || c == '{', (c == '-' || c == ':' || c == '?') && isBlank(i+1):
			if marks++; marks > maxValues {
				return fmt.Errorf("line %d: more than the limit of %d values", LineAt(text, int64(i)), maxValues)
			}
		case c == '%' && (i == 0 || text[i-1] != ' ' && isBlank(i-1)) && bytes.HasPrefix(text[i:], []byte("%TAG")):
			// The parser would copy its prefix into every tag.
			return fmt.Errorf("line %d: a %%TAG directive is not supported", LineAt(text, int64(i)))
		}
	}
	return nil
}

var standardTags = []string{
	"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!map", "!!seq", "!!merge",
}

// expansion is the size of some nodes, with their aliases expanded.
type expansion struct{ values, bytes int }

// add counts a node. The alias that leads to it, if any, is the place that an error names.
func (e *expansion) add(node *yaml.Node, depth int, alias *yaml.Node) error {
	e.values++
	e.bytes += len(node.Value)
	line := cmp.Or(alias, node).Line
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: nested deeper than the limit of %d levels", line, maxDepth)
	case e.values > maxValues:
		return fmt.Errorf("line %d: more than the limit of %d values, with aliases expanded", line, maxValues)
	case e.bytes > maxExpandedMiB<<20:
		return fmt.Errorf("line %d: more than the limit of %d MiB of text, with aliases expanded",
			line, maxExpandedMiB)
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.Tag):
		// The decoder would take !env:dev for a tag, and drop it. It is not repeated, since it may be a password.
		return fmt.Errorf("line %d: YAML takes a word that starts with ! for a tag; put the text in quotes", line)
	case node.Kind == yaml.AliasNode:
		return e.add(node.Alias, depth+1, cmp.Or(alias, node))
	case node.Kind == yaml.MappingNode && alias == nil:
		if err := checkKeys(node); err != nil {
			return err
		}
	}
	for _, child := range node.Content {
		if err := e.add(child, depth+1, alias); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys stops at the first repeated key, where the decoder would write a message for every pair of them.
func checkKeys(mapping *yaml.Node) error {
	if len(mapping.Content) > 2*maxKeys {
		return fmt.Errorf("line %d: a mapping has more than the limit of %d keys", mapping.Line, maxKeys)
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if line, repeated := lines[key.Value]; repeated {
			return fmt.Errorf("line %d: mapping key %.100q already defined at line %d", key.Line, key.Value, line)
		}
		lines[key.Value] = key.Line
	}
	return nil
}
