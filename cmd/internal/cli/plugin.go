package cli

import (
	"path/filepath"

	"github.com/spf13/cobra"
)

// AsInvoked makes a command a kubectl plugin where the program is linked under one of the names that kubectl looks for.
func AsInvoked(root *cobra.Command, argv []string) *cobra.Command {
	args := argv[1:]
	switch filepath.Base(argv[0]) {
	case "kubectl-" + root.Name():
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl " + root.Name()}
	case "kubectl_complete-" + root.Name():
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
	return root
}
