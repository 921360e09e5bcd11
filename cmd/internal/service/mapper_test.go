package service

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	testclock "k8s.io/utils/clock/testing"
)

func TestAnAbsentKindIsSoughtAgainAfterAWhile(t *testing.T) {
	cluster, clock := meta.NewDefaultRESTMapper(nil), testclock.NewFakeClock(time.Now())
	m := &mapper{RESTMapper: cluster, absent: cache.NewExpiringWithClock(clock)}
	kind := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Route"}
	absent := func() bool {
		_, err := m.RESTMapping(kind.GroupKind(), kind.Version)
		return meta.IsNoMatchError(err)
	}
	first := absent()
	cluster.Add(kind, meta.RESTScopeNamespace)
	second := absent()
	if clock.SetTime(clock.Now().Add(absentFor)); !first || !second || absent() {
		t.Errorf("absent at first: %t, just after its installation: %t, and later: %t", first, second, absent())
	}
}
