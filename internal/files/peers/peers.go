// Package peers turns Flagger's Canaries and Argo's Rollouts into AutoPromotions, and lists what it could not carry.
package peers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/internal/files/manifest"
)

const (
	flaggerGroup = "flagger.app"
	argoGroup    = "argoproj.io"
)

// Fate is what became of a field that was not simply carried.
type Fate string

const (
	Left    Fate = "Left"    // the result has nothing of it
	Changed Fate = "Changed" // it is carried, with another meaning
	Refused Fate = "Refused" // the whole object has no result
)

// Leftover is a field that needs a person. It never holds the field's value, which may be a secret.
type Leftover struct {
	Object string `json:"object"`
	// Path is empty for the whole object.
	Path   string `json:"path"`
	Fate   Fate   `json:"fate"`
	Advice string `json:"advice"`
}

// Result holds the objects to apply, each Deployment before its AutoPromotion.
type Result struct {
	Items     []json.RawMessage `json:"items"`
	Leftovers []Leftover        `json:"leftovers"`
}

// Convert converts every Canary and Rollout among the objects.
func Convert(objects []*unstructured.Unstructured) (Result, error) {
	result := Result{Items: []json.RawMessage{}, Leftovers: []Leftover{}}
	in := &input{objects: objects, used: map[*unstructured.Unstructured]bool{}}
	for _, object := range objects {
		switch object.GroupVersionKind().GroupKind().String() {
		case "Canary." + flaggerGroup:
			in.convert(object, (*conversion).canary, &result)
		case "Rollout." + argoGroup:
			in.convert(object, (*conversion).rollout, &result)
		}
	}
	if len(in.used) == 0 {
		return result, errors.New("found no Canary of flagger.app and no Rollout of argoproj.io")
	}
	for _, object := range objects {
		if at, advice := adviceForUnused(object); advice != "" && !in.used[object] {
			result.Leftovers = append(result.Leftovers, Leftover{describe(object), at, Left, advice})
		}
	}
	return result, nil
}

type input struct {
	objects []*unstructured.Unstructured
	used    map[*unstructured.Unstructured]bool
}

// conversion is the work on one Canary or Rollout.
type conversion struct {
	*input
	auto       v1alpha1.AutoPromotion
	spec       *v1alpha1.RolloutSpec
	deployment *unstructured.Unstructured
	// canaryService is the Service by which the source's queries may pick the canary.
	canaryService string
	// targetIsCanary says that they may pick it by the Deployment's name too, as under Flagger.
	targetIsCanary bool
	limits         map[float64]float64 // by measure.quantile
	opened         []opened
}

type opened struct {
	name string
	root *field
}

func (in *input) convert(object *unstructured.Unstructured, read func(*conversion, *field) error, result *Result) {
	c := &conversion{input: in, limits: map[float64]float64{}}
	c.auto.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AutoPromotion"))
	c.auto.Name, c.auto.Namespace = autopromotion.NameFor(object.GetName()), object.GetNamespace()
	c.auto.Spec.Workload, c.spec = &v1alpha1.Workload{}, &c.auto.Spec.Template.Spec
	root := c.open(object)
	if c.auto.Name != object.GetName() {
		root.at("metadata", "name").change("It is too long for an AutoPromotion, which is named " + c.auto.Name + ".")
	}
	err := checkNames(root.at("metadata"))
	if err == nil {
		err = read(c, root)
	}
	var items []json.RawMessage
	if err == nil {
		items, err = c.finish()
	}
	if err != nil {
		result.Leftovers = append(result.Leftovers, Leftover{describe(object), "", Refused, err.Error()})
		return
	}
	result.Items = append(result.Items, items...)
	listed := map[Leftover]bool{} // a template may be used in several steps
	for _, o := range c.opened {
		for _, leftover := range o.root.leftovers(o.name) {
			if !listed[leftover] {
				listed[leftover], result.Leftovers = true, append(result.Leftovers, leftover)
			}
		}
	}
}

func checkNames(metadata *field) error {
	if len(validation.IsDNS1123Subdomain(metadata.at("name").text())) > 0 {
		return errors.New("metadata.name: not an object's name; render Helm and Kustomize files first")
	}
	if namespace := metadata.at("namespace"); namespace != nil && len(validation.IsDNS1123Label(namespace.text())) > 0 {
		return errors.New("metadata.namespace: not a namespace's name")
	}
	return nil
}

// finish reads the result back as `gavel check` would.
func (c *conversion) finish() (items []json.RawMessage, err error) {
	c.spec.Metrics = c.metrics()
	auto, err := json.Marshal(c.auto)
	if err != nil {
		return nil, err
	}
	if _, err := manifest.ReadRollout("-", bytes.NewReader(auto), autopromotion.Validate); err != nil {
		return nil, fmt.Errorf("its AutoPromotion would not be valid: %w", err)
	}
	if c.deployment == nil {
		return []json.RawMessage{auto}, nil
	}
	deployment, err := json.Marshal(c.deployment)
	return []json.RawMessage{deployment, auto}, err
}

// open starts to track an object's fields. What identifies it, and what the API server wrote, is no setting.
func (c *conversion) open(object *unstructured.Unstructured) *field {
	root := newField("", "", object.Object)
	carry(root.at("apiVersion"), root.at("kind"), root.at("status"))
	for _, key := range []string{
		"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields",
	} {
		carry(root.at("metadata", key))
	}
	c.used[object], c.opened = true, append(c.opened, opened{describe(object), root})
	return root
}

// template opens the object that a reference names. Of two alike the later counts, as when they are applied.
func (c *conversion) template(reference *field, kind, namespace, name string) *field {
	for _, o := range slices.Backward(c.objects) {
		near := o.GetNamespace() == namespace || o.GetNamespace() == "" || namespace == ""
		if o.GetKind() == kind && o.GetName() == name && near {
			return c.open(o)
		}
	}
	reference.leave(fmt.Sprintf("%s %.253q is not in the input. Give its file too.", kind, name))
	return nil
}

// workload takes a reference to the Deployment.
func (c *conversion) workload(reference *field) error {
	if reference.at("kind").text() != "Deployment" || reference.at("name").text() == "" {
		return errors.New(reference.path + ": must name a Deployment, the only workload that Gavel releases; " +
			"for a Knative Service, see docs/routers/knative.md")
	}
	carry(reference.at("apiVersion"), reference.at("kind"))
	c.auto.Spec.Workload.Deployment = v1alpha1.Name(take[string](reference.at("name")))
	return nil
}

// byReplicas stands in for a router that Gavel lacks.
func (c *conversion) byReplicas(router *field) {
	c.spec.Routing.Replicas = &v1alpha1.ReplicasRouting{}
	router.leave("Gavel cannot shift this router, so the result has routing.replicas, where the number of pods " +
		"sets the share. For exact weights, put an HTTPRoute before the Service, and name it in routing.")
}

func describe(o *unstructured.Unstructured) string {
	return o.GetKind() + " " + path.Join(o.GetNamespace(), cmp.Or(o.GetName(), "(no name)"))
}
