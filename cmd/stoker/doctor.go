package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/spf13/cobra"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/provisioner/node/kube"
	"stoker/provisioner/node/local"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Check that this host and a configuration can serve", Args: cobra.NoArgs}
	return withConfig(cmd, serveFlags, func(cmd *cobra.Command, _ []string, c config) error {
		failures := 0
		for _, check := range []struct {
			name string
			run  func(context.Context) (found string, err error)
		}{
			{"Java", c.installer().DescribeJava}, {"Python", c.installer().DescribePython}, {"Sandbox", c.checkSandbox}, {"Port", c.checkPort},
			{"Spark UI", c.checkSparkUI}, {"OIDC", c.checkOIDC}, {"Kubernetes", c.checkKubernetes},
		} {
			ctx, cancel := context.WithTimeout(cmd.Context(), 15*time.Second)
			found, err := check.run(ctx)
			verdict := "ok"
			if cancel(); err != nil {
				verdict, found = "FAIL", strings.ReplaceAll(err.Error(), "\n", " ")
				failures++
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %-10s  %s\n", verdict, check.name, found)
		}
		if failures > 0 {
			return errors.New(compute.Plural(failures, "check") + " failed")
		}
		return nil
	})
}

func (c *config) checkSandbox(ctx context.Context) (string, error) {
	if c.Kubernetes != nil {
		return "not needed, since nodes are pods", nil
	}
	return map[bool]string{true: "bubblewrap works", false: "off, so Stoker serves one user"}[c.Sandbox], local.CheckSandbox(ctx, c.Sandbox)
}

func (c *config) checkPort(ctx context.Context) (string, error) {
	_, listener, err := listen(ctx, *c)
	if err == nil {
		return c.Listen + " is free", listener.Close()
	}
	if errors.Is(err, syscall.EADDRINUSE) && isServed(c.DataDir) {
		return c.Listen + " is in use, and a Stoker is serving " + c.DataDir, nil
	}
	return "", err
}

func (c *config) checkSparkUI(ctx context.Context) (string, error) {
	_, port, _ := net.SplitHostPort(c.Listen)
	switch domain := c.sparkUIDomain(c.publicURL(port)); {
	case domain == "":
		return "", errors.New("no Spark UI can be opened; point a wildcard domain at the server, and name it in spark_ui_domain")
	case strings.HasSuffix("."+domain, ".localhost"):
		return "under " + domain + ", which browsers resolve themselves", nil
	default:
		addresses, err := net.DefaultResolver.LookupHost(ctx, compute.NewID()+"."+domain)
		if err != nil {
			return "", fmt.Errorf("*.%s needs a wildcard DNS record: %w", domain, err)
		}
		return "*." + domain + " is " + strings.Join(addresses, ", "), nil
	}
}

func (c *config) checkOIDC(ctx context.Context) (string, error) {
	if c.OIDC == nil {
		return "not configured; people sign in with links", nil
	}
	_, port, _ := net.SplitHostPort(c.Listen)
	_, err := oidc.NewProvider(ctx, c.OIDC.Issuer)
	return c.OIDC.Issuer + " answers; its client must allow " + c.publicURL(port).JoinPath(auth.CallbackPath).String(), err
}

func (c *config) checkKubernetes(ctx context.Context) (string, error) {
	if c.Kubernetes == nil {
		return "not configured; nodes run on this host", nil
	}
	namespace, err := kube.Check(ctx, c.Kubernetes.Namespace)
	return "it may run pods in the namespace " + namespace, err
}
