package compute

import (
	"path"
	"slices"
	"strings"
)

// LogConf says where a cluster's logs are delivered. Databricks' three kinds are kept apart so that
// a spec reads back as it was sent; "dbfs" and "volumes" both name a directory of the server's.
type LogConf struct {
	DBFS    *LogTarget `json:"dbfs,omitempty"`
	Volumes *LogTarget `json:"volumes,omitempty"`
	S3      *LogTarget `json:"s3,omitempty"`
}

// LogTarget is a place for logs. The server's configuration, not a spec, says how to reach a bucket.
type LogTarget struct {
	Destination string `json:"destination"`
	Region      string `json:"region,omitempty"`
	Endpoint    string `json:"endpoint,omitempty"`

	EnableEncryption Flag   `json:"enable_encryption,omitempty"`
	EncryptionType   string `json:"encryption_type,omitempty"`
	KMSKey           string `json:"kms_key,omitempty"`
	CannedACL        string `json:"canned_acl,omitempty"`
}

// NewLogConf returns the configuration that delivers to a directory or an s3:// prefix.
func NewLogConf(destination string) *LogConf {
	if strings.HasPrefix(destination, "s3://") {
		return &LogConf{S3: &LogTarget{Destination: destination}}
	}
	if strings.HasPrefix(destination, "/Volumes/") {
		return &LogConf{Volumes: &LogTarget{Destination: destination}}
	}
	return &LogConf{DBFS: &LogTarget{Destination: destination}}
}

func (c *LogConf) targets() []*LogTarget {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc([]*LogTarget{c.DBFS, c.Volumes, c.S3}, func(t *LogTarget) bool { return t == nil })
}

// Destination returns where logs go, or "" if nowhere.
func (c *LogConf) Destination() string {
	for _, target := range c.targets() {
		return target.Destination
	}
	return ""
}

// LogDestination splits a destination into the allowed root that it lies under and the rest.
func (c Catalog) LogDestination(destination string) (root, below string, ok bool) {
	for _, root := range c.LogDestinations {
		rest, found := strings.CutPrefix(strings.TrimPrefix(destination, "dbfs:")+"/", strings.TrimRight(root, "/")+"/")
		if found && !slices.Contains(strings.Split(rest, "/"), "..") {
			return root, strings.Trim(path.Clean("/"+rest), "/"), true
		}
	}
	return "", "", false
}

func (v *validation) logDelivery() {
	const field = "cluster_log_conf"
	targets := v.spec.ClusterLogConf.targets()
	if len(targets) == 0 {
		return
	}
	target := targets[0]
	v.text(field, target.Destination, 1024)
	_, _, allowed := v.catalog.LogDestination(target.Destination)
	switch {
	case len(targets) > 1:
		v.Add(field, "takes one destination")
	case len(v.catalog.LogDestinations) == 0:
		v.Add(field, "this server allows no log destination; an admin lists them in log_destinations")
	case !allowed:
		v.Add(field, "%.200q is not under an allowed destination: %s", target.Destination, strings.Join(v.catalog.LogDestinations, ", "))
	case bool(target.EnableEncryption) || target.KMSKey != "":
		v.Add(field, "encryption is set on the bucket, not in a spec")
	}
}

func (c *LogConf) namesBucketAccess() bool {
	return slices.ContainsFunc(c.targets(), func(t *LogTarget) bool { return t.Region+t.Endpoint+t.CannedACL != "" })
}
