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
	var offers []cobra.Completion
	names, states := all.States()
	for i, name := range names {
		if strings.HasPrefix(name, typed) {
			offers = append(offers, cobra.CompletionWithDesc(name, states[i]))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}
