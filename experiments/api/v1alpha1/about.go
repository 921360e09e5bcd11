package v1alpha1

// About says what is being rolled out and whose it is, from conventional labels and annotations.
// Each value is a user's text, cut to one printable line.
type About struct {
	// Images are those of the new version's containers.
	Images []string `json:"images,omitempty"`
	// AppVersion is the team's own name for that version, and Commit the revision that it was built from.
	AppVersion string `json:"appVersion,omitempty"`
	Commit     string `json:"commit,omitempty"`
	// Owner is a team or a person, and Chat where to reach them.
	Owner string `json:"owner,omitempty"`
	Chat  string `json:"chat,omitempty"`
	// Repository and Runbook are http or https addresses.
	Repository string `json:"repository,omitempty"`
	Runbook    string `json:"runbook,omitempty"`
}
