package ingressnginx

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// The annotations.
const (
	prefix            = "nginx.ingress.kubernetes.io/"
	canaryKey         = prefix + "canary"
	weightKey         = prefix + "canary-weight"
	totalKey          = prefix + "canary-weight-total"
	headerKey         = prefix + "canary-by-header"
	headerValueKey    = prefix + "canary-by-header-value"
	headerPatternKey  = prefix + "canary-by-header-pattern"
	cookieKey         = prefix + "canary-by-cookie"
	affinityKey       = prefix + "affinity"
	canaryAffinityKey = prefix + "affinity-canary-behavior"
	classKey          = "kubernetes.io/ingress.class"
)

type ingress struct {
	raw         *unstructured.Unstructured
	annotations map[string]string
	class       string
	canary      bool
	paths       []path
}

// path is one of an Ingress's paths that leads to a Service.
type path struct {
	location
	upstream
	fields object.Fields
}

// location is what a canary's path must share with a main one.
type location struct{ host, path, pathType string }

func (l location) String() string { return fmt.Sprintf("%s%s (%s)", l.host, l.path, l.pathType) }

// upstream is a controller's way to a Service. A port's name and its number make two.
type upstream struct{ class, service, port string }

// number is 0 for a port that goes by its name.
func (u upstream) number() int32 {
	n, _ := strconv.ParseUint(u.port, 10, 16)
	return int32(n)
}

func readIngress(raw *unstructured.Unstructured) *ingress {
	i := &ingress{raw: raw, annotations: object.Strings(raw.Object, "metadata", "annotations")}
	i.class = cmp.Or(object.String(raw.Object, "spec", "ingressClassName"), i.annotations[classKey])
	i.canary, _ = strconv.ParseBool(i.annotations[canaryKey])
	for _, rule := range object.Items(raw.Object, "spec", "rules") {
		for _, fields := range object.Items(rule, "http", "paths") {
			service := object.Map(fields, "backend", "service")
			if service == nil {
				continue
			}
			port := object.String(service, "port", "name")
			if number, ok := object.Int(service, "port", "number"); ok {
				port = fmt.Sprint(number)
			}
			at := location{object.String(rule, "host"), cmp.Or(object.String(fields, "path"), "/"), object.String(fields, "pathType")}
			i.paths = append(i.paths, path{at, upstream{i.class, object.String(service, "name"), port}, fields})
		}
	}
	return i
}

func (i *ingress) String() string { return object.Name(i.raw) }

// share reads the weight as the controller does: what is no number is 0, and a total is at least 100.
func (i *ingress) share() split.Split {
	number := func(key string) int64 {
		n, err := strconv.ParseInt(i.annotations[key], 10, 32)
		if err != nil {
			return 0
		}
		return max(n, 0)
	}
	total := max(number(totalKey), 100)
	weight := min(number(weightKey), total)
	return split.Split{{Side: split.Baseline, Weight: total - weight}, {Side: split.Canary, Weight: weight}}
}

func (i *ingress) matches() bool { return i.annotations[headerKey]+i.annotations[cookieKey] != "" }

// sticky reports whether the Ingress keeps a user on one pod by a cookie.
func (i *ingress) sticky() bool { return i.annotations[affinityKey] == "cookie" }

// Idle reports whether an Ingress is a canary that gets no request.
func Idle(raw *unstructured.Unstructured) bool {
	i := readIngress(raw)
	return i.canary && i.share().Sum(split.Canary) == 0 && !i.matches()
}

// IsMain reports whether an Ingress is no canary, and has a controller that would follow one.
func IsMain(ctx context.Context, objects routing.Reader, raw *unstructured.Unstructured, options Options) (bool, error) {
	i := readIngress(raw)
	follows, err := options.follows(ctx, objects, i.class)
	return follows && !i.canary, err
}

// follows reports whether a class's controller knows the annotations. Any other may take a canary for a main Ingress.
func (o Options) follows(ctx context.Context, objects routing.Reader, class string) (bool, error) {
	if listed := slices.Contains(o.Classes, class); listed || class == "" {
		return listed, nil
	}
	controller := class // the name must do where the class is out of sight
	switch found, err := objects.Get(ctx, classKind, "", class); {
	case err == nil:
		controller = object.String(found.Object, "spec", "controller")
	case !object.Absent(err) && !object.Hidden(err):
		return false, fmt.Errorf("reading IngressClass %s: %w", class, err)
	}
	// nginx.org is F5's NGINX Ingress Controller, which has other annotations.
	return strings.Contains(controller, "nginx") && !strings.HasPrefix(controller, "nginx.org/"), nil
}
