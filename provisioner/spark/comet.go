package spark

import (
	"fmt"
	"strings"

	"stoker/internal/compute"
)

const cometPlugin = "org.apache.spark.CometPlugin"

// cometDefaults are the settings for Comet that a spec may change.
func (n Node) cometDefaults() compute.Settings {
	if !n.Blueprint.Comet {
		return nil
	}
	return compute.Settings{
		"spark.shuffle.manager":          "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
		"spark.comet.nativeLoadRequired": "true", // it would otherwise fall back to Spark in silence, at Comet's rate
	}
}

// requireComet adds the settings that it cannot do without.
func (n Node) requireComet(settings compute.Settings) {
	if !n.Blueprint.Comet {
		return
	}
	if own := settings["spark.plugins"]; !strings.Contains(own, cometPlugin) {
		settings["spark.plugins"] = strings.TrimPrefix(own+","+cometPlugin, ",")
	}
	settings["spark.memory.offHeap.enabled"] = "true"
	settings["spark.memory.offHeap.size"] = fmt.Sprintf("%dm", n.Blueprint.OffHeapMB())
}
