package service

import (
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// absentFor is how long a kind that the cluster lacks is taken to stay so. It trades discovery calls against
// the wait after a CRD is installed.
const absentFor = 5 * time.Second

// mapper remembers the kinds that are absent. The checks of a workload look for a dozen that most clusters lack,
// and controller-runtime's mapper runs discovery again for each.
type mapper struct {
	meta.RESTMapper
	// absent holds the error for each schema.GroupVersionKind.
	absent *cache.Expiring
}

func newMapper(config *rest.Config, client *http.Client) (meta.RESTMapper, error) {
	discovering, err := apiutil.NewDynamicRESTMapper(config, client)
	return &mapper{RESTMapper: discovering, absent: cache.NewExpiring()}, err
}

func (m *mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	key := kind.WithVersion(strings.Join(versions, ","))
	if err, known := m.absent.Get(key); known {
		return nil, err.(error)
	}
	mapping, err := m.RESTMapper.RESTMapping(kind, versions...)
	if meta.IsNoMatchError(err) {
		m.absent.Set(key, err, absentFor)
	}
	return mapping, err
}
