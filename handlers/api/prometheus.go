package api

import (
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"stoker/handlers/auth"
	"stoker/internal/compute"
	"stoker/provisioner/clusters"
)

// prometheus serves the server's own figures, and the latest sample of every node.
func (a api) prometheus() echo.HandlerFunc {
	server := prometheus.NewRegistry()
	server.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return func(c echo.Context) error {
		overview, err := a.Clusters.Overview(c.Request().Context(), auth.Actor(c))
		if err != nil {
			return err
		}
		now := prometheus.NewRegistry()
		now.MustRegister(prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) { collect(overview, metrics) }))
		promhttp.HandlerFor(prometheus.Gatherers{server, now}, promhttp.HandlerOpts{}).ServeHTTP(c.Response(), c.Request())
		return nil
	}
}

func collect(overview clusters.Overview, metrics chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("stoker_"+name, help, nil, labels), prometheus.GaugeValue, value)
	}
	gauge("memory_quota_bytes", "Memory that all nodes together may have.", float64(overview.TotalMB<<20), nil)
	gauge("memory_free_bytes", "Memory that no cluster has reserved.", float64(overview.FreeMB<<20), nil)
	for _, state := range compute.States {
		gauge("clusters", "Clusters, by state.", float64(overview.Clusters[state]), prometheus.Labels{"state": string(state)})
	}
	for peer, values := range overview.Nodes {
		for metric, value := range values {
			gauge("node_"+metric.String(), "The latest sample of the node's agent.", value,
				prometheus.Labels{"cluster_id": peer.ClusterID, "run_id": peer.EngineID, "node": peer.Name()})
		}
	}
}
