package seldon

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
)

// view is a SeldonDeployment at one moment, and a copy of it to edit.
type view struct {
	router
	raw, after *unstructured.Unstructured
	// predictors are the copy's, and split their shares. A shadow has none.
	predictors []object.Fields
	split      split.Split
}

func (r router) load(ctx context.Context, objects routing.Reader) (*view, error) {
	raw, err := object.Route(ctx, objects, kind, r.target.Namespace, r.name)
	if err != nil {
		return nil, err
	}
	v := &view{router: r, raw: raw, after: raw.DeepCopy()}
	v.predictors = object.Items(v.after.Object, "spec", "predictors")
	var serving []int
	for i, predictor := range v.predictors {
		var share split.Share
		if !isShadow(predictor) {
			share.Weight = object.Weight(predictor, "traffic", 0)
			serving = append(serving, i)
		}
		switch object.String(predictor, "name") {
		case r.target.Baseline.Name:
			share.Side = split.Baseline
		case r.target.Canary.Name:
			share.Side = split.Canary
		}
		v.split = append(v.split, share)
	}
	if len(serving) == 1 {
		v.split[serving[0]].Weight = 100 // a lone predictor gets everything
	}
	return v, nil
}

func isShadow(predictor object.Fields) bool { return object.Bool(predictor, "shadow") }

// baselineServes reports whether the baseline is a predictor that can take traffic.
func (v *view) baselineServes() bool {
	return v.split.Has(split.Baseline) && !isShadow(v.predictors[v.split.Index(split.Baseline)])
}

// stranded reports whether the canary has traffic that Gavel cannot give back, since it adds no predictor.
func (v *view) stranded() bool { return !v.baselineServes() && v.split.Sum(split.Canary) > 0 }

func (v *view) validate() error {
	name, baseline, canary := object.Name(v.raw), v.target.Baseline.Name, v.target.Canary.Name
	var names []string
	for _, predictor := range v.predictors {
		names = append(names, object.String(predictor, "name"))
	}
	switch {
	case v.stranded():
		return fault.Errorf(fault.BaselineNotFound,
			"predictor %s of %s has traffic, and no serving predictor is named %s (its predictors: %s); "+
				"restore that one, or correct baseline.version",
			canary, name, baseline, printable.Series(names))
	case !v.split.Has(split.Baseline):
		return fault.Errorf(fault.BaselineNotFound, "%s has no predictor named %s (its predictors: %s); correct baseline.version", name, baseline, printable.Series(names))
	case !v.split.Has(split.Canary):
		return fault.Errorf(fault.CanaryNotFound, "%s has no predictor named %s (its predictors: %s); add it with traffic 0, or correct canary.version", name, canary, printable.Series(names))
	case v.split.Count(split.Baseline) > 1 || v.split.Count(split.Canary) > 1:
		return fault.Errorf(fault.AmbiguousDestination, "%s has two predictors of one name; rename one", name)
	case isShadow(v.predictors[v.split.Index(split.Baseline)]):
		return fault.Errorf(fault.BaselineNotFound, "predictor %s of %s is a shadow, and making it serve would restart it; name the serving predictor in baseline.version", baseline, name)
	case v.split.Negative() || v.split.Total() != 100:
		return fault.Errorf(fault.InvalidWeights, "the traffic of the predictors of %s is not whole numbers, without quotes, that add up to 100; give %s 100 and %s 0", name, baseline, canary)
	case v.split.Pair() == 0:
		return fault.Errorf(fault.BaselineNotFound, "predictor %s of %s has no traffic; name the serving predictor in baseline.version", baseline, name)
	}
	return nil
}

func (v *view) changes(want routing.Traffic) ([]routing.Change, error) {
	canary := v.predictors[v.split.Index(split.Canary)]
	if i := slices.IndexFunc(v.predictors, isShadow); want.Mirror > 0 && i >= 0 && v.split[i].Side != split.Canary {
		return nil, fault.Errorf(fault.StepUnsupported,
			"predictor %s of %s is a shadow already, and Seldon allows one; remove it, or the mirror step",
			object.String(v.predictors[i], "name"), object.Name(v.raw))
	}
	lowers := v.split.WholePercent() > want.Weight || isShadow(canary) && object.IsRollback(want)
	if next := v.split.Round(want.Weight); !slices.Equal(next, v.split) || isShadow(canary) || want.Mirror > 0 {
		for i, share := range next {
			if share.Side != split.Other {
				v.predictors[i]["traffic"] = share.Weight
			}
		}
	}
	switch {
	case want.Mirror > 0:
		canary["shadow"], canary["traffic"] = true, int64(want.Mirror)
	case isShadow(canary):
		delete(canary, "shadow") // a shadow with traffic 0 would get a copy of everything
	}
	return object.Changes(v.raw, v.after, lowers), nil
}

func (v *view) withdraw() ([]routing.Change, error) {
	if v.stranded() {
		return nil, v.validate()
	}
	if !v.split.Has(split.Canary) || !v.baselineServes() {
		return nil, nil
	}
	return v.changes(routing.Traffic{})
}
