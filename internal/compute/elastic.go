package compute

import (
	"strconv"
	"time"
)

// ServerlessWorkers is the size of serverless compute, unless its policy gives another.
const ServerlessWorkers = 2

// Scaling is what the autoscaler remembers of a running cluster.
type Scaling struct {
	Workers int `json:"workers,omitempty"`
	// Trend is +1 while tasks need more workers than it has, and -1 while they need fewer.
	Trend int       `json:"trend,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Peak  int       `json:"peak,omitempty"`  // the most workers that were needed since then
	Stuck bool      `json:"stuck,omitempty"` // it has said that it cannot grow
}

// Workers returns how many workers the cluster should have now.
func (c Cluster) Workers() int {
	return max(c.Spec.Workers(), min(c.Scaling.Workers, c.Spec.MostWorkers()))
}

// MostWorkers returns how many workers the spec may grow to.
func (s Spec) MostWorkers() int {
	if s.Autoscale != nil {
		return int(s.Autoscale.MaxWorkers)
	}
	return s.Workers()
}

// Size returns the number of workers, or their range, as text.
func (s Spec) Size() string {
	if s.MostWorkers() > s.Workers() {
		return strconv.Itoa(s.Workers()) + "–" + strconv.Itoa(s.MostWorkers())
	}
	return strconv.Itoa(s.Workers())
}

// underuseSetting is Databricks' name for the seconds of underuse after which a cluster shrinks.
const underuseSetting = "spark.databricks.aggressiveWindowDownS"

// UnderuseWindow returns how long workers must be spare before some are removed.
func (c Cluster) UnderuseWindow() time.Duration {
	if seconds, set := c.Spec.SparkConf.positive(underuseSetting); set {
		return time.Duration(min(seconds, 86400)) * time.Second
	}
	if c.Source == FromJob {
		return 40 * time.Second
	}
	return 150 * time.Second
}

// IdleLimit returns how long the cluster may be without work, or 0 for no limit.
func (s Spec) IdleLimit() time.Duration { return time.Duration(s.AutoterminationMinutes) * time.Minute }
