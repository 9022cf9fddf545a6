package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"stoker/internal/compute"
	"stoker/provisioner/runtimes"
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
	key := append(args, compute.DefaultRuntime)[0]
	if runtime, ok := (compute.Catalog{Runtimes: runtimes.Catalog()}).Runtime(key); ok {
		key = runtime.Key
	}
	say := func(progress string) { fmt.Fprintf(cmd.OutOrStdout(), "Runtime %s: %s\n", key, progress) }
	_, err := c.installer().Install(ctx, key, say)
	if err == nil {
		say("ready")
	}
	return err
}

func listRuntimes(cmd *cobra.Command, _ []string, c config) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tNAME\tSTATE\tPYTHON")
	for _, runtime := range runtimes.Catalog() {
		installation, err := c.installer().Installed(cmd.Context(), runtime.Key)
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
