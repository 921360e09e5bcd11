package peers

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// field is a value of the input that remembers what became of it. Reading it changes nothing: it is a leftover
// until it is marked as carried. A nil field is an absent one, and every method takes that.
type field struct {
	path, key string
	value     any
	children  []*field

	carried bool
	instead string   // why the whole field is left, and what to do
	changes []string // how its meaning differs in the result
}

func newField(path, key string, value any) *field {
	f := &field{path: path, key: key, value: value}
	switch value := value.(type) {
	case map[string]any:
		if path != "" {
			path += "."
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] != nil { // Kubernetes drops nulls too
				f.children = append(f.children, newField(path+key, key, value[key]))
			}
		}
	case []any:
		for i, item := range value {
			f.children = append(f.children, newField(fmt.Sprintf("%s[%d]", path, i), "", item))
		}
	}
	return f
}

func (f *field) at(keys ...string) *field {
	for _, key := range keys {
		members := f.members()
		i := slices.IndexFunc(members, func(member *field) bool { return member.key == key })
		if i < 0 {
			return nil
		}
		f = members[i]
	}
	return f
}

// as returns a field's value, if it has that type.
func as[T any](f *field) (value T, ok bool) {
	if f != nil {
		value, ok = f.value.(T)
	}
	return value, ok
}

func (f *field) members() []*field {
	if _, ok := as[map[string]any](f); !ok {
		return nil
	}
	return f.children
}

func (f *field) items() []*field {
	if _, ok := as[[]any](f); !ok {
		return nil
	}
	return f.children
}

func (f *field) text() string {
	text, _ := as[string](f)
	return text
}

func (f *field) number() (float64, bool) {
	if whole, ok := as[int64](f); ok {
		return float64(whole), true
	}
	return as[float64](f)
}

func carry(fields ...*field) {
	for _, f := range fields {
		if f != nil {
			f.carried = true
		}
	}
}

func (f *field) leave(instead string) {
	if f != nil {
		f.instead = instead
	}
}

func (f *field) change(how string) {
	if f != nil {
		f.changes = append(f.changes, how)
	}
}

// The take methods carry a field if its value is usable. Otherwise they return zero, and it stays a leftover.

func take[T string | bool](f *field) T {
	value, ok := as[T](f)
	if ok {
		carry(f)
	}
	return value
}

func (f *field) takeCount(least, most int) (int, bool) {
	n, ok := as[int64](f)
	if !ok || n < int64(least) || n > int64(most) {
		f.leave(fmt.Sprintf("Only a whole number from %d to %d can be carried.", least, most))
		return 0, false
	}
	carry(f)
	return int(n), true
}

// longest keeps sums and multiples of durations from overflowing.
const longest = 365 * 24 * time.Hour

// takeDuration reads text such as 1m30s, or a number of seconds.
func (f *field) takeDuration() time.Duration {
	if f == nil {
		return 0
	}
	d, err := time.ParseDuration(fmt.Sprint(f.value))
	if err != nil {
		d, err = time.ParseDuration(fmt.Sprint(f.value, "s"))
	}
	if err != nil || d < time.Second || d > longest {
		f.leave("Only a duration from 1s to a year can be carried, such as 90s or 1h30m.")
		return 0
	}
	carry(f)
	return d
}

func (f *field) touched() bool {
	return f.carried || f.instead != "" || len(f.changes) > 0 || slices.ContainsFunc(f.children, (*field).touched)
}

// leftovers lists what was not carried. A part of which nothing was used is one entry, so that the keys
// of its free-form mappings are not shown.
func (f *field) leftovers(object string) (list []Leftover) {
	switch {
	case f.instead != "":
		return []Leftover{{object, f.path, Left, f.instead}}
	case !f.touched():
		return []Leftover{{object, f.path, Left, adviceFor(f)}}
	}
	for _, how := range f.changes {
		list = append(list, Leftover{object, f.path, Changed, how})
	}
	if f.carried {
		return list
	}
	for _, child := range f.children {
		list = append(list, child.leftovers(object)...)
	}
	return list
}
