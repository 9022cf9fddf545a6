// Command stoker is a console and control plane for Apache Spark.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stoker/cmd/stoker/remote"
	"stoker/provisioner/agent"
)

func main() {
	root, understood := newRoot(), false
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		err := flagsFromEnvironment(cmd, args)
		understood = err == nil
		return err
	}
	if cmd, err := root.ExecuteC(); err != nil && !understood {
		fmt.Fprintf(os.Stderr, "stoker: %v\nUsage: %s\n", err, cmd.UseLine())
		os.Exit(remote.Misused)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "stoker:", err)
		os.Exit(remote.ExitCode(err))
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "stoker",
		Short:         "A console and control plane for Apache Spark",
		Long:          "Stoker runs Apache Spark clusters, with a web console and the Databricks Clusters API.\nEvery flag also has a variable: --data-dir is STOKER_DATA_DIR.",
		SilenceUsage:  true,
		SilenceErrors: true,
		Version:       version(),
	}
	root.AddCommand(serveCommand(), loginLinkCommand(), tokenCommand(), runtimeCommand(), backupCommand(), restoreCommand(), doctorCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), "stoker", version(), runtime.GOOS+"/"+runtime.GOARCH)
		},
	}, &cobra.Command{
		Use:    "agent",
		Short:  "Supervise one node (the server starts this)",
		Hidden: true,
		RunE:   func(cmd *cobra.Command, _ []string) error { return agent.Main(cmd.Context(), cmd.InOrStdin()) },
	})
	root.AddCommand(remote.Commands()...)
	for _, group := range root.Commands() {
		if !group.Runnable() { // or a mistyped command would print the help, and succeed
			group.Args, group.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
	return root
}

// version is the tag or the commit that Go stamped into the binary.
func version() string {
	info, _ := debug.ReadBuildInfo()
	return info.Main.Version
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
