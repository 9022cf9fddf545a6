// Package remote holds the commands that call a server's API.
package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// Commands returns them all.
func Commands() []*cobra.Command {
	all := []*cobra.Command{
		clustersCommand(), jobsCommand(), usageCommand(),
		pools.group("Manage pools", pools.fromFile(pools.showSaved)...), policies.group("Manage cluster policies", policies.fromFile(policies.showSaved)...),
	}
	for _, cmd := range all {
		// Completion runs no hook that would read the variable.
		cmd.PersistentFlags().String("host", cmp.Or(os.Getenv("STOKER_HOST"), "http://localhost:8080"), "the server's `URL`; its token is in STOKER_TOKEN")
		cmd.PersistentFlags().StringP("output", "o", "table", "table, or json for scripts")
	}
	return all
}

// command returns one that takes as many arguments as its usage names.
func command(use, short string, run func(c client, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(len(strings.Fields(use)) - 1), RunE: func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		return run(c, args)
	}}
}

// The exit codes, which docs/command-line.md promises.
const (
	failed      = 1
	Misused     = 2
	missing     = 3
	denied      = 4
	unreachable = 5 // which may pass, as when the server restarts
	interrupted = 130
)

var exitCodes = map[int]int{
	http.StatusNotFound: missing, http.StatusUnauthorized: denied, http.StatusForbidden: denied,
	http.StatusBadGateway: unreachable, http.StatusServiceUnavailable: unreachable, http.StatusGatewayTimeout: unreachable,
}

type exitError struct {
	error
	code int
}

func failure(code int, format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), code}
}

// ExitCode returns what the process exits with after an error.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	exit, _ := errors.AsType[exitError](err)
	return cmp.Or(exit.code, failed)
}
