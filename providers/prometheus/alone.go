package prometheus

import "github.com/gavel-judge/gavel/providers"

// nobody is a name that no Kubernetes object or label value can have.
const nobody = "no~canary"

// alone gives a query without a canary one that selects no series. An empty name would select the unlabelled ones.
func alone(q providers.Query) providers.Query {
	if q.Canary == (providers.Version{}) {
		q.Canary.Name = nobody
		if q.ByDeployment() {
			q.Canary.Deployment = nobody
		}
	}
	return q
}
