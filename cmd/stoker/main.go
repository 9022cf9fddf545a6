// Command stoker is a console and control plane for Apache Spark.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stoker/provisioner/agent"
)

func main() {
	if err := newRoot().ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "stoker:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:               "stoker",
		Short:             "A console and control plane for Apache Spark",
		Long:              "Stoker runs Apache Spark clusters, with a web console and the Databricks Clusters API.\nEvery flag also has a variable: --data-dir is STOKER_DATA_DIR.",
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: flagsFromEnvironment,
	}
	root.AddCommand(serveCommand(), loginLinkCommand(), tokenCommand(), runtimeCommand(), jobsCommand(), &cobra.Command{
		Use:    "agent",
		Short:  "Supervise one node (the server starts this)",
		Hidden: true,
		RunE:   func(cmd *cobra.Command, _ []string) error { return agent.Main(cmd.Context(), cmd.InOrStdin()) },
	})
	return root
}

// flagsFromEnvironment gives each flag that was not typed the value of its STOKER_ variable.
func flagsFromEnvironment(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := "STOKER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed && err == nil {
			if err = flag.Value.Set(value); err != nil {
				err = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	return err
}

// untilInterrupted returns a context that ends on Ctrl-C or SIGTERM.
func untilInterrupted(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}
