package judge

import (
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/gavel-judge/gavel/judge/internal/format1"
)

// storedNames lists the path and the type of every value that a checkpoint can hold.
func storedNames(t *testing.T, path string, of reflect.Type) (names []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return storedNames(t, path, of.Elem())
	case reflect.Array:
		return storedNames(t, fmt.Sprintf("%s[%d]", path, of.Len()), of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("cbor"), ",")
			if field.Anonymous && field.Tag == "" { // its fields are stored as the outer struct's
				names = append(names, storedNames(t, path, field.Type)...)
				continue
			}
			if name == "" || !field.IsExported() {
				t.Errorf("%s.%s must be exported and have a cbor tag", of, field.Name)
			}
			names = append(names, storedNames(t, path+"."+name, field.Type)...)
		}
		return names
	}
	return []string{path + " " + of.Kind().String()}
}

// A line of names.txt that changes or goes loses stored evidence. A new field only adds lines.
func TestTheStoredNamesStay(t *testing.T) {
	want, err := os.ReadFile("testdata/checkpoints/names.txt")
	if err != nil {
		t.Fatal(err)
	}
	got := storedNames(t, "", reflect.TypeFor[stored]())
	slices.Sort(got)
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(want)), "\n"), got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFieldOfFormat1HasAPlace(t *testing.T) {
	data, err := os.ReadFile("testdata/checkpoints/format-1.bin")
	if err != nil {
		t.Fatal(err)
	}
	kinds := []string{"ErrorRate", "Latency", "Ratio", "Mean", "Drift", "Gauge"}
	state, err := format1.Migrate(data[headerSize:len(data)-crc32.Size], kinds)
	if err != nil {
		t.Fatal(err)
	}
	strict, err := cbor.DecOptions{ExtraReturnErrors: cbor.ExtraDecErrorUnknownField}.DecMode()
	if err != nil {
		t.Fatal(err)
	}
	if err := strict.Unmarshal(state, new(stored)); err != nil {
		t.Error(err)
	}
}

func TestANextWeightThatWasStoredAsAnIntegerIsRead(t *testing.T) {
	data, err := cbor.Marshal(map[string]map[string]int{"rollout": {"next": 30}})
	if err != nil {
		t.Fatal(err)
	}
	var read stored
	if err := decoding.Unmarshal(data, &read); err != nil || read.Rollout.Next != 30 {
		t.Errorf("read %g, %v", read.Rollout.Next, err)
	}
}
