package compute

import (
	"cmp"
	"strings"

	"stoker/internal/access"
)

// AccessMode says who may run code on a cluster, and how they are kept apart.
type AccessMode string

// The modes, by their values in data_security_mode.
const (
	Shared      AccessMode = "USER_ISOLATION" // an engine for each user
	SingleUser  AccessMode = "SINGLE_USER"    // one engine, for one user or group
	NoIsolation AccessMode = "NONE"           // one engine for all
)

// ModeNamed returns the mode that a value of data_security_mode stands for, or "".
func ModeNamed(value string) AccessMode {
	switch value {
	case "USER_ISOLATION", "DATA_SECURITY_MODE_STANDARD", "DATA_SECURITY_MODE_AUTO", "LEGACY_TABLE_ACL", "LEGACY_PASSTHROUGH":
		return Shared
	case "SINGLE_USER", "DATA_SECURITY_MODE_DEDICATED", "LEGACY_SINGLE_USER", "LEGACY_SINGLE_USER_STANDARD":
		return SingleUser
	case "NONE":
		return NoIsolation
	}
	return ""
}

// Label returns the mode's name for people.
func (m AccessMode) Label() string {
	return map[AccessMode]string{Shared: "Shared", SingleUser: "Single user", NoIsolation: "No isolation"}[m]
}

// Databricks' own Spark settings that Stoker acts on.
const (
	profileSetting   = "spark.databricks.cluster.profile"
	logAccessSetting = "spark.databricks.acl.needAdminPermissionToViewLogs"
)

func (s Spec) profile() string { return strings.TrimSpace(s.SparkConf[profileSetting]) }

func (s Spec) heeds(setting string) bool {
	if _, valid := s.SparkConf.positive(underuseSetting); setting == underuseSetting {
		return valid && s.Autoscale != nil
	}
	return setting == logAccessSetting || setting == profileSetting && (s.profile() == "singleNode" || s.profile() == "serverless" && s.Mode() == Shared)
}

// Mode returns the access mode. Older specs ask for one through a profile, or by naming a user.
func (s Spec) Mode() AccessMode {
	if mode := ModeNamed(s.DataSecurityMode); mode != "" {
		return mode
	}
	if s.SingleUserName != "" || s.profile() == "singleNode" {
		return SingleUser
	}
	return Shared
}

// DedicatedTo returns the only user or group that may run code, or "" if the mode has none.
func (s Spec) DedicatedTo(creator string) string {
	if s.Mode() != SingleUser {
		return ""
	}
	return cmp.Or(s.SingleUserName, creator)
}

func (v *validation) accessMode() {
	if mode := v.spec.DataSecurityMode; mode != "" && ModeNamed(mode) == "" {
		v.Add("data_security_mode", "there is no mode %.80q; choose %s, %s or %s", mode, Shared, SingleUser, NoIsolation)
	}
	if v.spec.profile() == "singleNode" && v.spec.Workers() > 0 {
		v.Add("spark_conf."+profileSetting, "asks for a single node, but the cluster has workers")
	}
}

// ShowsRun reports whether the actor may see one of the cluster's runs, with its Spark UI.
func (c Cluster) ShowsRun(actor access.Actor, e Engine) bool {
	return actor.Can(access.Oversee, c) || actor.Can(access.View, c) && (e.UserID == 0 || e.UserID == actor.ID)
}

// ShowsLogs reports whether the actor may read a run's logs. Below Can Manage, that takes a run in
// which their own code could read them anyway, unless the spec says otherwise.
func (c Cluster) ShowsLogs(actor access.Actor, e Engine) bool {
	open := e.Blueprint.Mode == NoIsolation || e.UserID == actor.ID
	if setting, set := c.Spec.SparkConf[logAccessSetting]; set {
		open = strings.EqualFold(strings.TrimSpace(setting), "false")
	}
	return actor.Can(access.Oversee, c) || open && c.ShowsRun(actor, e)
}
