package statusview

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// Images holds the images of the versions for which they are known.
type Images map[string][]string

// ImagesOf gathers them from an AutoPromotion and from Experiments. Any of these may be nil.
func ImagesOf(auto *v1alpha1.AutoPromotion, runs ...*v1alpha1.Experiment) Images {
	all := Images{}
	add := func(version string, images []string) {
		if len(all[version]) == 0 && len(images) > 0 && version != "" {
			all[version] = images
		}
	}
	if auto != nil && auto.Status.Workload != nil {
		w := auto.Status.Workload
		add(w.Version, w.Images)
		add(auto.Status.Serving, imagesBefore(w.Images, w.Changes))
	}
	for _, e := range runs {
		if e != nil && e.Status.About != nil {
			baseline, canary := e.Versions()
			add(canary, e.Status.About.Images)
			add(baseline, imagesBefore(e.Status.About.Images, cmp.Or(e.Spec.Release, &v1alpha1.Release{}).Changes))
		}
	}
	return all
}

var wholeContainer = regexp.MustCompile(`^spec\.containers\[[^\]]*\]$`)

// imagesBefore undoes a template's changes to its images. It is nil where they do not tell.
func imagesBefore(images []string, changes []v1alpha1.TemplateChange) []string {
	if len(changes) == 0 {
		return nil
	}
	before := slices.Clone(images)
	for _, c := range changes {
		if wholeContainer.MatchString(c.Field) {
			return nil
		}
		if i := slices.Index(before, c.To); i >= 0 && strings.HasPrefix(c.Field, "spec.containers[") {
			before[i] = c.From
		}
	}
	return before
}

// Short gives a version's images without their registries, and with the start of each digest.
func (all Images) Short(version string) string {
	var names []string
	for _, image := range all[version] {
		name, digest, _ := strings.Cut(path.Base(image), "@sha256:")
		if digest != "" {
			name += "@" + digest[:min(len(digest), 12)]
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// A template's version is a hash, which tells a person nothing. One in a command must stay bare.
var hashOrCommand = regexp.MustCompile("`[^`]*`|" + `\bt[0-9a-f]{10}\b`)

// Explain puts the images after the first mention of each such hash.
func (all Images) Explain(text string) string {
	var explained []string
	return hashOrCommand.ReplaceAllStringFunc(text, func(found string) string {
		if len(all[found]) == 0 || slices.Contains(explained, found) {
			return found
		}
		explained = append(explained, found)
		return found + " (" + all.Short(found) + ")"
	})
}
