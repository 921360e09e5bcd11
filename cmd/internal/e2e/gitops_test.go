package e2e

import (
	"maps"
	"os"
	"slices"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"
)

// kstatusOf gives what Flux must read, for each health that Argo CD reads.
var kstatusOf = map[string]status.Status{
	"Progressing": status.InProgressStatus, "Suspended": status.InProgressStatus,
	"Healthy": status.CurrentStatus, "Degraded": status.FailedStatus,
}

// checkHealth shows every version of an object to kstatus and to the Lua check. They must agree,
// give exactly the wanted healths, and end in the last of these.
func checkHealth[T client.Object](t *testing.T, versions []T, want ...string) {
	t.Helper()
	seen, last := map[string]bool{}, ""
	for _, version := range versions {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(version)
		noError(t, err)
		kind, err := apiutil.GVKForObject(version, shared.client.Scheme())
		noError(t, err)
		object := &unstructured.Unstructured{Object: fields}
		object.SetGroupVersionKind(kind)
		flux, err := status.Compute(object)
		noError(t, err)
		if last = argoHealth(t, object); kstatusOf[last] != flux.Status {
			t.Errorf("Argo CD reads %s and kstatus %s in %v", last, flux.Status, fields["status"])
		}
		seen[last] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, slices.Sorted(slices.Values(want))) || last != want[len(want)-1] {
		t.Errorf("the healths are %v and end in %s, want %v", got, last, want)
	}
}

// argoHealth runs the check in the interpreter that Argo CD uses, with no library but the base.
func argoHealth(t *testing.T, object *unstructured.Unstructured) string {
	t.Helper()
	text, err := os.ReadFile("../../../deploy/gitops/argocd-cm.yaml")
	noError(t, err)
	var patch struct{ Data map[string]string }
	noError(t, yaml.UnmarshalStrict(text, &patch))
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	vm.SetGlobal("obj", toLua(vm, object.Object))
	noError(t, vm.DoString(patch.Data["resource.customizations.health.gavel.dev_"+object.GetKind()]))
	return vm.GetField(vm.Get(-1), "status").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			table.RawSetString(key, toLua(vm, field))
		}
	case []any:
		for _, item := range v {
			table.Append(toLua(vm, item))
		}
	case string:
		return lua.LString(v)
	case int64:
		return lua.LNumber(v)
	default:
		return lua.LNil // the checks read no other type
	}
	return table
}
