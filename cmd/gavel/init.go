package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/autopromotion"
	"github.com/gavel-judge/gavel/internal/finding"
	"github.com/gavel-judge/gavel/internal/formats/printable"
	"github.com/gavel-judge/gavel/internal/prospect"
	"github.com/gavel-judge/gavel/providers"
	"github.com/gavel-judge/gavel/routing"
)

type initFlags struct {
	objects objectsFlag
	past    pastFlags
	service string
}

func newInit(g *globals) *cobra.Command {
	var flags initFlags
	cmd := &cobra.Command{
		Use:   "init DEPLOYMENT",
		Short: "Print an AutoPromotion that fits a Deployment and its traffic",
		Long: `Init finds a Deployment's Service and route, reads its recent traffic from the metrics store, and prints an
AutoPromotion for it. That holds only what differs from the defaults, and its comments say why.
What check finds goes to standard error. Init changes nothing, and works without a store.

Exit status: 1 if no release could start, 3 if one would have to wait or would get no verdict, and otherwise 0.`,
		Example: "  gavel init reviews -n shop --prometheus-url http://localhost:9090 | kubectl apply -f -",
		Args:    cli.Args(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.run(cmd, g, args[0]) },
	}
	flags.objects.bind(cmd)
	flags.past.bind(cmd)
	cmd.Flags().StringVar(&flags.service, "service", "", "the Service that callers address, if several select the pods")
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command, g *globals, name string) error {
	auto, err := f.draft(name)
	if err != nil {
		return err
	}
	objects, file, err := f.objects.reader(cmd, g, &auto.Namespace)
	if err != nil {
		return err
	}
	store, err := f.past.store.forChecks(file)
	if err != nil {
		return err
	}
	p, checked, err := withData(cmd.Context(), objects, store, auto)
	if refusal := (prospect.Refused{}); errors.As(err, &refusal) && refusal[0].Code != "DeploymentMissing" {
		checked = refusedChecks(refusal)
	} else if err != nil {
		return err
	}
	comments := []string{
		fmt.Sprintf("Each new pod template of Deployment %s is judged before it rolls.", auto.Spec.Workload.Deployment),
	}
	fit := prospect.Fit{Decides: true}
	switch {
	case err != nil:
		comments = append(comments, "Gavel cannot release it yet: "+err.Error()+".")
	case store.Provider == nil:
		comments = append(comments, describeWay(p),
			"No metrics were read, so the steps and tolerances are the defaults.")
		remark(cmd, "the traffic was not looked at; pass --prometheus-url or --datadog-site to fit the steps and tolerances to it")
	default:
		if fit, err = f.fit(cmd, p, store.Provider, checked); err != nil {
			return err
		}
		auto.Spec.Template.Spec.Steps, auto.Spec.Template.Spec.Metrics = fit.Steps, fit.Metrics
		comments = slices.Concat(comments, []string{describeWay(p)}, fit.Reasons)
	}
	if err := printManifest(cmd.OutOrStdout(), g.output, auto, comments); err != nil {
		return err
	}
	if err := printChecks(cmd.ErrOrStderr(), cli.Output{}, withFile(checked, file)); err != nil || fit.Decides {
		return err
	}
	remark(cmd, "a release would get no verdict. "+strings.Join(fit.Reasons, " "))
	return cli.Undecided
}

func (f *initFlags) draft(name string) (*v1alpha1.AutoPromotion, error) {
	for _, kind := range []string{"deployment.apps/", "deployment/", "deployments/", "deploy/"} {
		name = strings.TrimPrefix(name, kind)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is not a Deployment's name; give the namespace with -n", name)
	}
	if f.service != "" && len(validation.IsDNS1123Label(f.service)) > 0 {
		return nil, fmt.Errorf("--service: %q is not a Service's name", f.service)
	}
	auto := &v1alpha1.AutoPromotion{}
	auto.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("AutoPromotion"))
	auto.Name, auto.Spec.Workload = autopromotion.NameFor(name), &v1alpha1.Workload{Deployment: v1alpha1.Name(name)}
	auto.Spec.Template.Spec.Service = v1alpha1.Name(f.service)
	return auto, f.past.check()
}

// withData checks an AutoPromotion.
// It sets the preset opentelemetry if only the application's own metrics have the baseline's requests.
func withData(
	ctx context.Context, objects routing.Reader, store prospect.Store, auto *v1alpha1.AutoPromotion,
) (prospect.Prospect, prospect.Checked, error) {
	look := func(auto *v1alpha1.AutoPromotion) (p prospect.Prospect, checked prospect.Checked, err error) {
		if p, err = prospect.Of(ctx, objects, auto); err == nil {
			checked, err = p.Check(ctx, store, time.Now())
		}
		return p, checked, err
	}
	p, checked, err := look(auto)
	if err != nil || store.Provider == nil || !held(checked) {
		return p, checked, err
	}
	own := auto.DeepCopy()
	own.Spec.Template.Spec.Telemetry.Preset = "opentelemetry"
	if other, passed, err := look(own); err == nil && !held(passed) {
		*auto = *own
		return other, passed, nil
	}
	return p, checked, nil
}

func held(checked prospect.Checked) bool {
	return slices.ContainsFunc(checked.Findings, func(f finding.Finding) bool { return f.Severity != finding.Warning })
}

func (f *initFlags) fit(
	cmd *cobra.Command, p prospect.Prospect, provider providers.Provider, checked prospect.Checked,
) (prospect.Fit, error) {
	past, err := f.past.read(cmd, p, provider)
	if err != nil && held(checked) { // the findings have the cause
		return prospect.Fit{Reasons: []string{"The traffic could not be read, so nothing is fitted to it."}}, nil
	} else if err != nil {
		return prospect.Fit{}, err
	}
	defer cli.Announce(cmd.ErrOrStderr(), simulating).Done()
	return p.Fit(cmd.Context(), past)
}

func describeWay(p prospect.Prospect) string {
	s := p.Experiment.Spec
	route, _ := json.Marshal(s.Routing)
	asYAML := strings.NewReplacer(`":`, ": ", `"`, "")
	return fmt.Sprintf("Gavel finds service: %s, routing: %s, preset: %s.",
		cmp.Or(s.Service, "none"), asYAML.Replace(string(route)), p.Rules.Telemetry.Preset)
}

func printManifest(w io.Writer, output cli.Output, auto *v1alpha1.AutoPromotion, comments []string) error {
	text, err := yaml.Marshal(auto)
	if err != nil {
		return err
	}
	var b strings.Builder
	for _, comment := range comments {
		fmt.Fprintln(&b, "#", printable.Line(comment))
	}
	return output.Print(w, auto, b.String()+string(text))
}
