package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"stoker/handlers/auth"
	"stoker/provisioner/catalog"
)

// listNodeTypes writes every field that clients sort on, even when it is zero: they fail on a missing one.
func (a api) listNodeTypes(c echo.Context) error {
	var types []object
	for _, t := range a.Clusters.Catalog.NodeTypes {
		types = append(types, object{
			"node_type_id": t.ID, "instance_type_id": t.ID, "description": t.ID + " (" + t.Size() + ")", "category": t.Category,
			"num_cores": t.Cores, "memory_mb": t.MemoryMB, "num_gpus": t.GPUs,
			"is_deprecated": false, "is_hidden": false, "is_graviton": false, "is_io_cache_enabled": false,
			"support_cluster_tags": true, "support_port_forwarding": false, "photon_driver_capable": true, "photon_worker_capable": true,
			"node_instance_type": object{
				"instance_type_id": t.ID, "local_disks": 1, "local_disk_size_gb": t.DiskGB, "local_nvme_disks": 0, "local_nvme_disk_size_gb": 0,
			},
			"dbu_per_hour": t.DBUPerHour, "price_per_hour": t.PricePerHour,
		})
	}
	return c.JSON(http.StatusOK, object{"node_types": types})
}

func (a api) listRuntimes(c echo.Context) error {
	var versions []object
	for _, runtime := range a.Clusters.Catalog.Runtimes {
		versions = append(versions, object{"key": runtime.Key, "name": runtime.Name})
	}
	return c.JSON(http.StatusOK, object{"versions": versions})
}

func (a api) inspectRuntimes(c echo.Context) error {
	all, err := a.Runtimes.List(c.Request().Context(), auth.Actor(c))
	return list(c, "runtimes", all, func(r catalog.Listing) object {
		wire := object{
			"key": r.Key, "name": r.Name, "spark_version": r.SparkVersion, "python_version": r.Python, "comet_version": r.CometVersion,
			"is_lts": r.LTS, "installed": r.Status.Installation != nil, "packages": r.Packages,
		}
		if r.Status.Err != nil {
			wire["error"] = r.Status.Err.Error()
		} else if r.Status.Installation == nil && r.Status.Progress != "" {
			wire["progress"] = r.Status.Progress
		}
		return wire
	}, err)
}

// listZones names the one zone that a host is.
func listZones(c echo.Context) error {
	return c.JSON(http.StatusOK, object{"zones": []string{"auto"}, "default_zone": "auto"})
}
