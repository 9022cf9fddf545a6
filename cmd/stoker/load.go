package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

// flagged names the settings that flags, and so variables, may override.
func (c *config) flagged() map[string]*string {
	return map[string]*string{
		"listen": &c.Listen, "public-url": &c.PublicURL, "tls-cert": &c.TLSCert, "tls-key": &c.TLSKey,
		"data-dir": &c.DataDir, "cache-dir": &c.CacheDir,
	}
}

var flagHelp = map[string]string{
	"config":     "YAML configuration `file`",
	"listen":     "`host:port` to serve on (default localhost:8080)",
	"public-url": "`URL` at which people reach the server, if not the one it listens on",
	"tls-cert":   "PEM `file` of the certificate to serve HTTPS with",
	"tls-key":    "PEM `file` of its private key",
	"data-dir":   "`directory` of the database, logs and nodes (default ~/.local/share/stoker)",
	"cache-dir":  "`directory` of the runtimes (default: stoker in the user's cache directory)",
}

// withConfig gives a command --config and the named flags, and runs it with the settings that result.
func withConfig(cmd *cobra.Command, flags []string, run func(cmd *cobra.Command, args []string, c config) error) *cobra.Command {
	for _, name := range append(flags, "config") {
		cmd.Flags().String(name, "", flagHelp[name])
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c := defaultConfig()
		if path, _ := cmd.Flags().GetString("config"); path != "" {
			if err := c.read(path); err != nil {
				return err
			}
		}
		for name, setting := range c.flagged() {
			value, _ := cmd.Flags().GetString(name)
			*setting = cmp.Or(value, *setting)
		}
		if err := c.resolve(""); err != nil {
			return err
		}
		if err := c.validate().Err(); err != nil {
			return fmt.Errorf("the configuration has errors:\n%w", err)
		}
		return run(cmd, args, c)
	}
	return cmd
}

var unknownField = regexp.MustCompile(`field (\S+) not found in type \S+`)

func (c *config) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	// Every document is read, so that no setting after a "---" is ignored.
	for err == nil {
		err = decoder.Decode(c)
	}
	if !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %s", path, unknownField.ReplaceAllString(err.Error(), "there is no setting named $1"))
	}
	c.path = filepath.Base(path)
	return c.resolve(filepath.Dir(path))
}

// resolve makes the paths absolute, taking a relative one to start at base.
func (c *config) resolve(base string) (err error) {
	for _, path := range []*string{&c.DataDir, &c.CacheDir, &c.StorageDir, &c.TLSCert, &c.TLSKey, &c.JavaHome, &c.SecretsKeyFile, &c.path} {
		if rest, inHome := strings.CutPrefix(*path, "~/"); inHome {
			home, _ := os.UserHomeDir()
			*path = filepath.Join(home, rest)
		}
		if *path != "" && !filepath.IsAbs(*path) {
			if *path, err = filepath.Abs(filepath.Join(base, *path)); err != nil {
				return err
			}
		}
	}
	return nil
}
