package store

import (
	"cmp"
	"time"

	"stoker/internal/compute"
)

var engines = table[compute.Engine]{"engines", func(e *compute.Engine) []column {
	return []column{
		{"id", &e.ID}, {"cluster_id", &e.ClusterID}, {"blueprint", document{&e.Blueprint}},
		{"secrets", document{&e.Secrets}}, {"runtime", document{&e.Runtime}},
		{"sealed", document{&e.Sealed}}, {"scripts", document{&e.Scripts}}, {"claimed", &e.Claimed}, {"miss", &e.Miss},
		{"start_id", &e.StartID}, {"user_id", &e.UserID}, {nameOf("user_id"), &e.User},
		{"busy", &e.Busy}, {"active_at", millis{&e.ActiveAt}}, {"waiting", &e.Waiting}, {"retired", &e.Retired}, {"failure", document{&e.Failure}},
		{"worker_faults", document{&e.WorkerFaults}}, {"unresponsive_at", millis{&e.UnresponsiveAt}},
		{"history_until", millis{&e.HistoryUntil}}, {"history_failure", document{&e.HistoryFailure}},
		{"logs_delivered_at", millis{&e.LogsDeliveredAt}}, {"delivery_failure", &e.DeliveryFailure},
		{"created_at", millis{&e.CreatedAt}}, {"ready_at", millis{&e.ReadyAt}}, {"ended_at", millis{&e.EndedAt}},
	}
}}

// Engine returns an engine.
func (tx *Tx) Engine(id string) (compute.Engine, error) { return engines.one(tx, "WHERE id = ?", id) }

// Engines returns every engine of a cluster, newest first.
func (tx *Tx) Engines(clusterID string) ([]compute.Engine, error) {
	return engines.list(tx, "WHERE cluster_id = ? ORDER BY created_at DESC, rowid DESC", clusterID)
}

// EnginesOfStart returns the engine that a cluster started with, then those that joined it.
func (tx *Tx) EnginesOfStart(startID string) ([]compute.Engine, error) {
	return engines.list(tx, "WHERE start_id = ? ORDER BY rowid", startID)
}

// UnsettledEngines returns the engines of a cluster that have nodes, or may need some.
func (tx *Tx) UnsettledEngines(clusterID string) ([]compute.Engine, error) {
	return engines.list(tx, `
		WHERE cluster_id = ? AND (ended_at = 0 OR history_until != 0
			OR EXISTS (SELECT 1 FROM nodes WHERE engine_id = engines.id AND phase != 'gone'))
		ORDER BY rowid`, clusterID)
}

// EnginesWithHistory returns the engines whose history server is wanted, the most recently used first.
func (tx *Tx) EnginesWithHistory() ([]compute.Engine, error) {
	return engines.list(tx, "WHERE history_until != 0 ORDER BY history_until DESC")
}

// EnginesToDeliver returns the engines that may have logs which their cluster's destination lacks.
func (tx *Tx) EnginesToDeliver() ([]compute.Engine, error) {
	return engines.list(tx, `
		WHERE cluster_id IN (SELECT id FROM clusters WHERE spec -> 'cluster_log_conf' IS NOT NULL) AND (ended_at = 0 OR logs_delivered_at < ended_at)`)
}

// EngineIDs returns the id of every engine.
func (tx *Tx) EngineIDs() ([]string, error) { return scalars[string](tx, `SELECT id FROM engines`) }

// SaveEngine stores an engine.
func (tx *Tx) SaveEngine(e compute.Engine) error {
	return cmp.Or(engines.save(tx, &e), tx.changedCluster(e.ClusterID))
}

// ForgetEngines removes the engines that ended before a time, but for each cluster's last.
func (tx *Tx) ForgetEngines(before time.Time) error {
	return tx.exec(`
		DELETE FROM engines WHERE ended_at BETWEEN 1 AND ? AND history_until = 0
			AND id NOT IN (SELECT engine_id FROM clusters)
			AND id NOT IN (SELECT engine_id FROM nodes WHERE phase != 'gone')`, before.UnixMilli())
}

var nodes = table[compute.Node]{"nodes", func(n *compute.Node) []column {
	return []column{
		{"id", &n.ID}, {"engine_id", &n.EngineID}, {"role", &n.Role}, {"number", &n.Number},
		{"type", document{&n.Type}}, {"secret", &n.Secret}, {"phase", &n.Phase}, {"phase_at", millis{&n.PhaseAt}},
		{"recipe", &n.Recipe}, {"scripted_at", millis{&n.ScriptedAt}}, {"address", &n.Address}, {"incidents", &n.Incidents}, {"created_at", millis{&n.CreatedAt}},
		{"joined_at", millis{&n.JoinedAt}}, {"listening_at", millis{&n.ListeningAt}}, {"ready_at", millis{&n.ReadyAt}},
	}
}}

// Node returns a node.
func (tx *Tx) Node(id string) (compute.Node, error) { return nodes.one(tx, "WHERE id = ?", id) }

// Nodes returns every node that an engine has or had, oldest first.
func (tx *Tx) Nodes(engineID string) ([]compute.Node, error) {
	return nodes.list(tx, "WHERE engine_id = ? ORDER BY rowid", engineID)
}

// NodesOfEach is Nodes for several engines, by their ids.
func (tx *Tx) NodesOfEach(engineIDs []string) (map[string][]compute.Node, error) {
	all, err := nodes.list(tx, "WHERE rowid IN (SELECT nodes.rowid FROM json_each(?) CROSS JOIN nodes ON engine_id = value) ORDER BY rowid", document{engineIDs})
	byEngine := map[string][]compute.Node{}
	for _, n := range all {
		byEngine[n.EngineID] = append(byEngine[n.EngineID], n)
	}
	return byEngine, err
}

// LiveNodeIDs returns the ids of all nodes that are not gone.
func (tx *Tx) LiveNodeIDs() ([]string, error) {
	return scalars[string](tx, `SELECT id FROM nodes WHERE phase != 'gone'`)
}

// LiveNodeIDsOf returns those of one cluster.
func (tx *Tx) LiveNodeIDsOf(clusterID string) ([]string, error) {
	return scalars[string](tx, `SELECT nodes.id FROM engines CROSS JOIN nodes ON engine_id = engines.id WHERE cluster_id = ? AND phase != 'gone'`, clusterID)
}

// SaveNode stores a node of one of the cluster's engines.
func (tx *Tx) SaveNode(clusterID string, n compute.Node) error {
	return cmp.Or(nodes.save(tx, &n), tx.changedCluster(clusterID))
}
