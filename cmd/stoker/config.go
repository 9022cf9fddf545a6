package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/clusters"
	"stoker/provisioner/plan"
	"stoker/provisioner/runtimes"
)

// config is the configuration file. docs/configuration.md describes each setting.
type config struct {
	Listen        string `yaml:"listen"`
	PublicURL     string `yaml:"public_url"`
	SparkUIDomain string `yaml:"spark_ui_domain"`
	TLSCert       string `yaml:"tls_cert"`
	TLSKey        string `yaml:"tls_key"`

	DataDir  string `yaml:"data_dir"`
	CacheDir string `yaml:"cache_dir"`
	Python   string `yaml:"python"`
	JavaHome string `yaml:"java_home"`

	Sandbox      bool               `yaml:"sandbox"`
	MemoryMB     int                `yaml:"memory_mb"`
	NodeTypes    []compute.NodeType `yaml:"node_types"`
	StartTimeout time.Duration      `yaml:"start_timeout"`

	MaxPinned         int      `yaml:"max_pinned_clusters"`
	ListedDays        int      `yaml:"listed_days"`
	ListedClusters    int      `yaml:"listed_clusters"`
	ListedJobClusters int      `yaml:"listed_job_clusters"`
	HistoryDays       int      `yaml:"history_days"`
	LogDestinations   []string `yaml:"log_destinations"`

	path string
}

const day = 24 * time.Hour

func defaultConfig() config {
	home, _ := os.UserHomeDir()
	cache, _ := os.UserCacheDir()
	settings := clusters.DefaultSettings()
	return config{
		Listen:   "localhost:8080",
		DataDir:  filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "stoker"),
		CacheDir: filepath.Join(cache, "stoker"),
		Sandbox:  runtime.GOOS == "linux", NodeTypes: compute.BuiltinNodeTypes(), StartTimeout: plan.DefaultLimits().Start,
		MaxPinned: settings.MaxPinned, ListedDays: int(settings.ListedFor / day), ListedClusters: settings.ListedClusters,
		ListedJobClusters: settings.ListedJobs, HistoryDays: 60,
	}
}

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
	for _, path := range []*string{&c.DataDir, &c.CacheDir, &c.TLSCert, &c.TLSKey, &c.JavaHome, &c.path} {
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

var domainName = regexp.MustCompile(`^([a-z0-9-]+\.)*[a-z0-9-]+$`)

func (c *config) validate() fault.Problems {
	problems := compute.ValidateNodeTypes(c.NodeTypes)
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		problems.Add("listen", "must be host:port, such as localhost:8080")
	}
	if public, err := url.Parse(c.PublicURL); c.PublicURL != "" &&
		(err != nil || public.Host == "" || strings.Trim(public.Path, "/") != "" || public.Scheme != "http" && public.Scheme != "https") {
		problems.Add("public_url", "must be http:// or https:// and a host, with no path")
	}
	if c.SparkUIDomain != "" && !domainName.MatchString(c.SparkUIDomain) {
		problems.Add("spark_ui_domain", "must be a domain in lower case, such as spark.example.com")
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		problems.Add("tls_cert", "and tls_key must be given together")
	}
	if c.StartTimeout < time.Second {
		problems.Add("start_timeout", "must be a duration such as 10m")
	}
	if c.HistoryDays < 1 {
		problems.Add("history_days", "must be at least 1")
	}
	for name, value := range map[string]int{
		"memory_mb": c.MemoryMB, "max_pinned_clusters": c.MaxPinned, "listed_days": c.ListedDays,
		"listed_clusters": c.ListedClusters, "listed_job_clusters": c.ListedJobClusters,
	} {
		if value < 0 {
			problems.Add(name, "cannot be negative")
		}
	}
	for i, destination := range c.LogDestinations {
		if !filepath.IsAbs(destination) && !strings.HasPrefix(destination, "s3://") {
			problems.Add(fmt.Sprintf("log_destinations.%d", i), "must be an absolute path or s3://bucket/prefix")
		}
	}
	return problems
}

func (c *config) installer() runtimes.Installer {
	return runtimes.Installer{CacheDir: c.CacheDir, Python: c.Python, JavaHome: c.JavaHome}
}

// publicURL returns where people reach a server that listens on this port.
func (c *config) publicURL(port string) *url.URL {
	if public, err := url.Parse(strings.ToLower(c.PublicURL)); err == nil && public.Host != "" {
		// Browsers leave a default port out of the origin that they send.
		host := strings.TrimSuffix(public.Host, map[string]string{"http": ":80", "https": ":443"}[public.Scheme])
		return &url.URL{Scheme: public.Scheme, Host: host}
	}
	// pyspark sends a token without TLS only to a host that is spelt "localhost".
	host, _, _ := net.SplitHostPort(c.Listen)
	if ip := net.ParseIP(host); host == "" || host == "127.0.0.1" || host == "::1" || ip.IsUnspecified() {
		host = "localhost"
	}
	public := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if c.TLSCert != "" {
		public.Scheme = "https"
	}
	return public
}

// sparkUIDomain defaults to localhost where that is the console's host, since browsers resolve its subdomains themselves.
func (c *config) sparkUIDomain(public *url.URL) string {
	if c.SparkUIDomain == "" && public.Hostname() == "localhost" {
		return "localhost"
	}
	return c.SparkUIDomain
}
