package controller

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/routing"
)

// statusWriter asks for only the metadata in return. Decoding the status again would take an eighth of the controller's time.
type statusWriter struct{ api rest.Interface }

func newStatusWriter(mgr manager.Manager) (statusWriter, error) {
	api, err := apiutil.RESTClientForGVK(v1alpha1.GroupVersion.WithKind("Experiment"), true, false,
		mgr.GetConfig(), serializer.NewCodecFactory(mgr.GetScheme()), mgr.GetHTTPClient())
	return statusWriter{api}, err
}

// write stores the status unless the Experiment has changed since it was read, and updates its resourceVersion.
func (s statusWriter) write(ctx context.Context, e *v1alpha1.Experiment) error {
	e.APIVersion, e.Kind = v1alpha1.GroupVersion.String(), "Experiment"
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	result := s.api.Put().Namespace(e.Namespace).Resource("experiments").Name(e.Name).SubResource("status").
		Param("fieldManager", routing.FieldManager).
		SetHeader("Content-Type", "application/json").
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json").
		Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	var stored struct {
		Metadata struct{ ResourceVersion string }
	}
	reply, _ := result.Raw() // its error is the one above
	if err := json.Unmarshal(reply, &stored); err != nil {
		return err
	}
	e.ResourceVersion = stored.Metadata.ResourceVersion
	return nil
}
