package policy

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

// longestValue keeps the status small. The effective spec has the whole value.
const longestValue = 160

// field is a part of a spec that a default fills in as a whole.
type field struct {
	path  string
	value reflect.Value
}

// fields lists them, always in the same order. A field that is added to one of the groups is included by itself.
func fields(s *v1alpha1.RolloutSpec) []field {
	of := func(pointer any) reflect.Value { return reflect.ValueOf(pointer).Elem() }
	all := []field{{"steps", of(&s.Steps)}}
	for _, group := range []field{
		{"analysis", of(&s.Analysis)}, {"telemetry", of(&s.Telemetry)}, {"promotion", of(&s.Promotion)},
	} {
		for i := range group.value.NumField() {
			name, _, _ := strings.Cut(group.value.Type().Field(i).Tag.Get("json"), ",")
			all = append(all, field{group.path + "." + name, group.value.Field(i)})
		}
	}
	return append(all, field{"segments", of(&s.Segments)}, field{"freezes", of(&s.Freezes)},
		field{"gates", of(&s.Gates)}, field{"notifications", of(&s.Notifications)})
}

func (f field) empty() bool {
	return f.value.IsZero() || f.value.Kind() == reflect.Slice && f.value.Len() == 0
}

func (f field) text() string {
	if f.empty() {
		return ""
	}
	return describe(f.value.Interface())
}

// describe writes a value on one line, as YAML's flow style would.
func describe(value any) string {
	data, _ := json.Marshal(value) // it came from JSON
	plain := strings.NewReplacer(`\"`, `"`, `":`, ": ", `,"`, ", ", `},{`, "}, {", `"`, "")
	text := []rune(printable.Line(plain.Replace(string(data))))
	if len(text) > longestValue {
		return string(text[:longestValue-1]) + "…"
	}
	return string(text)
}

// settings lists what the effective spec sets, and leaves out every address.
func (m *merger) settings() (all []v1alpha1.Setting) {
	add := func(path, value string) {
		s := m.sources[path]
		if s.Field, s.Value = path, value; value != "" || s.Overruled != "" {
			all = append(all, s)
		}
	}
	judged := (&v1alpha1.ExperimentSpec{RolloutSpec: *m.spec}).Judged()
	for _, f := range fields(&judged.RolloutSpec) {
		add(f.path, f.text())
	}
	if wanted := m.spec.DefaultMetrics; wanted != nil {
		add("defaultMetrics", describe(*wanted))
	}
	for _, metric := range m.spec.Metrics {
		add(itemPath("metrics", metric.Name), strings.Replace(describe(metric), "name: "+metric.Name+", ", "", 1))
	}
	for _, gate := range m.spec.Gates {
		add(itemPath("gates", gate.Name), "webhook")
	}
	for _, gate := range m.spec.Promotion.Gates {
		add(itemPath("promotion.gates", gate.Name), "webhook")
	}
	for i, n := range m.spec.Notifications {
		add(itemPath("notifications", fmt.Sprint(i)), fmt.Sprintf("%s, from %s up", n.Kind(), n.Threshold()))
	}
	return all
}
