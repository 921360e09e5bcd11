package statusview

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// LatestRuns finds each AutoPromotion's Experiments, with the latest first.
func LatestRuns(experiments []v1alpha1.Experiment) map[types.NamespacedName][]*v1alpha1.Experiment {
	runs := map[types.NamespacedName][]*v1alpha1.Experiment{}
	for i := range experiments {
		if e := &experiments[i]; e.Labels[v1alpha1.AutoPromotionLabel] != "" {
			owner := types.NamespacedName{Namespace: e.Namespace, Name: e.Labels[v1alpha1.AutoPromotionLabel]}
			runs[owner] = append(runs[owner], e)
		}
	}
	for _, own := range runs {
		// The names end in the run's number, which orders them even after a restore has given all one creation time.
		// One that has been retried is the latest, whatever its number.
		slices.SortFunc(own, func(a, b *v1alpha1.Experiment) int {
			switch ended := a.Status.Phase.Ended(); {
			case ended == b.Status.Phase.Ended():
				return cmp.Or(cmp.Compare(len(b.Name), len(a.Name)), cmp.Compare(b.Name, a.Name))
			case ended:
				return 1
			}
			return -1
		})
	}
	return runs
}

// Latest is the first of such runs, or nil.
func Latest(runs []*v1alpha1.Experiment) *v1alpha1.Experiment { return cmp.Or(runs...) }
