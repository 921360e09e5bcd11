package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gavel-judge/gavel/internal/steering"
)

// completeExperiment offers the namespace's Experiments and AutoPromotions as the first argument.
func (g *globals) completeExperiment(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	c, namespace, err := g.connect()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// A shell has no room for an error, and no patience.
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	all, _ := steering.List(ctx, c, namespace)
	var names []cobra.Completion
	for name, state := range all.States() {
		if strings.HasPrefix(name, typed) {
			names = append(names, cobra.CompletionWithDesc(name, state))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
