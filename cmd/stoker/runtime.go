package main

import (
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"stoker/internal/compute"
)

func runtimeCommand() *cobra.Command {
	flags := []string{"cache-dir"}
	cmd := &cobra.Command{Use: "runtime", Short: "Install and list runtimes"}
	cmd.AddCommand(
		withConfig(&cobra.Command{Use: "install [KEY]", Short: "Install a runtime (by default, the default one)", Args: cobra.MaximumNArgs(1)}, flags, installRuntime),
		withConfig(&cobra.Command{Use: "list", Short: "List the runtimes", Args: cobra.NoArgs}, flags, listRuntimes),
	)
	return cmd
}

func installRuntime(cmd *cobra.Command, args []string, c config) error {
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	installer, key := c.installer(), append(args, compute.DefaultRuntime)[0]
	edition := compute.Catalog{Runtimes: installer.Catalog(ctx)}.Edition(key)
	edition.Runtime = cmp.Or(edition.Runtime, key)
	say := func(progress string) { fmt.Fprintf(cmd.OutOrStdout(), "Runtime %s: %s\n", edition.Runtime, progress) }
	_, err := installer.Install(ctx, edition, say)
	if err == nil {
		say("ready")
	}
	return err
}

func listRuntimes(cmd *cobra.Command, _ []string, c config) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tNAME\tSTATE\tPYTHON")
	installer := c.installer()
	catalog := compute.Catalog{Runtimes: installer.Catalog(cmd.Context())}
	for _, runtime := range catalog.Runtimes {
		installation, err := installer.Installed(cmd.Context(), catalog.Edition(runtime.Key))
		if err != nil {
			return err
		}
		state, python := "not installed", ""
		if installation != nil {
			state, python = "installed", installation.Python
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", runtime.Key, runtime.Name, state, python)
	}
	return table.Flush()
}
