package ingressnginx

import (
	"context"
	"slices"

	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
	"github.com/gavel-judge/gavel/routing/internal/object"
	"github.com/gavel-judge/gavel/routing/internal/split"
	"github.com/gavel-judge/gavel/routing/internal/workload"
)

func (r router) Check(ctx context.Context, objects routing.Reader) ([]routing.Finding, error) {
	var report fault.Report
	v, pairs, err := r.survey(ctx, objects)
	if report.Failed(err) {
		return report.Result()
	}
	for _, p := range pairs {
		report.Add(v.services.Check(p.baseline.service, p.canary.service)...)
		report.Failed(v.services.CheckPort(p.canary.service, p.canary.number()))
		selectors := v.services.Selectors(p.baseline.service, p.canary.service)
		if pods, err := workload.FindPods(ctx, objects, r.target.Namespace, selectors); !report.Failed(err) {
			if p.baseline.port == p.canary.port {
				report.Add(pods.CheckOverlap(r.target, v.canaries[0].String())...)
			}
			report.Add(pods.CheckLabels(r.target)...)
			report.Add(pods.CheckReady(r.target)...)
		}
	}
	if r.target.Release() { // it writes only its own Ingresses, and the others follow the Deployment
		return report.Result()
	}
	for _, c := range v.canaries {
		report.Add(object.CheckOwners(c.raw)...)
	}
	for _, main := range v.leadingTo(split.Baseline) {
		for _, p := range v.pathsTo(main, split.Baseline) {
			if !slices.ContainsFunc(pairs, func(shifted pair) bool { return shifted.baseline == p.upstream }) {
				report.Add(workload.Unnamed(r.target, main.raw, split.Baseline,
					"give its path "+p.String()+" a canary Ingress of the same class"))
			}
		}
	}
	return report.Result()
}
