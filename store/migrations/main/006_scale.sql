-- Indexes, and totals that follow their rows, so that neither a page nor an admission reads every cluster.

-- +goose Up
-- In each order the terminated lie apart, since most lists leave nearly all of them out.
CREATE INDEX clusters_by_id ON clusters (state = 'TERMINATED', id);
CREATE INDEX clusters_as_listed ON clusters (state = 'TERMINATED', created_at DESC, id);
CREATE INDEX clusters_by_name ON clusters (state = 'TERMINATED', folded_name, id);
CREATE INDEX clusters_by_liveliness ON clusters (state = 'TERMINATED', instr('RUNNING RESIZING UNKNOWN RESTARTING PENDING TERMINATING TERMINATED', state), id);
CREATE INDEX clusters_by_nodes ON clusters (state = 'TERMINATED', nodes, id);
CREATE INDEX clusters_by_dbu ON clusters (state = 'TERMINATED', dbu_per_hour, id);
CREATE INDEX clusters_by_driver ON clusters (state = 'TERMINATED', spec ->> 'driver_node_type_id', id);
CREATE INDEX clusters_by_worker ON clusters (state = 'TERMINATED', spec ->> 'node_type_id', id);
CREATE INDEX clusters_by_runtime ON clusters (state = 'TERMINATED', spec ->> 'spark_version', id);

CREATE INDEX clusters_by_policy ON clusters (spec ->> 'policy_id', id);
CREATE INDEX clusters_by_creator ON clusters (creator_id);
CREATE INDEX clusters_pinned ON clusters (id) WHERE pinned;
CREATE INDEX clusters_ended ON clusters (source = 'JOB', terminated_at, id) WHERE state = 'TERMINATED' AND NOT pinned AND NOT deleted;
CREATE INDEX clusters_with_log_delivery ON clusters (id) WHERE spec -> 'cluster_log_conf' IS NOT NULL;

CREATE INDEX engines_by_driver_pool ON engines (blueprint ->> 'driver_pool');
CREATE INDEX engines_by_worker_pool ON engines (blueprint ->> 'worker_pool');
CREATE INDEX events_by_type ON events (cluster_id, type);
CREATE INDEX usage_by_user ON usage (user_id, ended_at);
CREATE INDEX audit_by_subject ON audit (substr(action, 1, instr(action, '.') - 1));
CREATE INDEX audit_refusals ON audit (id) WHERE refused;
CREATE INDEX principals_as_listed ON principals (kind, iif(kind = 'service principal', display_name, name) COLLATE NOCASE) WHERE NOT deleted;

ALTER TABLE jobs ADD COLUMN folded_name TEXT NOT NULL DEFAULT ''; -- in lower case, for search
ALTER TABLE jobs ADD COLUMN bundle_key TEXT NOT NULL DEFAULT '';
UPDATE jobs SET folded_name = fold(coalesce(settings ->> 'name', '')), bundle_key = coalesce(settings ->> '$.deployment.metadata_file_path', '');
UPDATE jobs SET bundle_key = substr(bundle_key, 1 + length(rtrim(bundle_key, replace(bundle_key, '/', '')))); -- what follows the last slash
CREATE INDEX jobs_by_name ON jobs (folded_name);
CREATE INDEX jobs_by_key ON jobs (bundle_key);

-- The runner leaves a run alone until then. Saving the run, or the outcome of one of its programs, sets it to 0.
ALTER TABLE job_runs ADD COLUMN resting_until INTEGER NOT NULL DEFAULT 0;
CREATE INDEX job_runs_active ON job_runs (job_id, resting_until) WHERE ended_at = 0;
CREATE INDEX job_runs_submitted ON job_runs (creator_id) WHERE job_id = 0;

-- How many clusters there are of each sort, less the deleted.
CREATE TABLE cluster_counts (
    source TEXT    NOT NULL,
    state  TEXT    NOT NULL,
    pinned INTEGER NOT NULL,
    total  INTEGER NOT NULL,
    PRIMARY KEY (source, state, pinned)
) STRICT, WITHOUT ROWID;
INSERT INTO cluster_counts SELECT source, state, pinned, count(*) FROM clusters WHERE NOT deleted GROUP BY 1, 2, 3;

CREATE TABLE event_counts (
    cluster_id TEXT    NOT NULL REFERENCES clusters ON DELETE CASCADE,
    type       TEXT    NOT NULL,
    total      INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, type)
) STRICT, WITHOUT ROWID;
INSERT INTO event_counts SELECT cluster_id, type, count(*) FROM events GROUP BY 1, 2;

-- What each active cluster holds or is about to. One whose workers are still draining holds more than its size.
-- Standbys give way to clusters, so they hold nothing.
CREATE VIEW holdings_now AS
SELECT clusters.id AS cluster_id, creator_id,
    max(nodes, count(type)) AS nodes, max(cores, coalesce(sum(type ->> 'cores'), 0)) AS cores,
    max(memory_mb, coalesce(sum(type ->> 'memory_mb'), 0)) AS memory_mb, max(gpus, coalesce(sum(type ->> 'gpus'), 0)) AS gpus,
    nodes AS asked_nodes, max(1, (SELECT count(*) FROM engines WHERE start_id = clusters.engine_id AND NOT retired)) AS drivers,
    (SELECT blueprint ->> 'driver_pool' FROM engines WHERE id = clusters.engine_id) AS driver_pool,
    (SELECT blueprint ->> 'worker_pool' FROM engines WHERE id = clusters.engine_id) AS worker_pool
FROM clusters LEFT JOIN engines ON start_id = clusters.engine_id
    LEFT JOIN nodes ON nodes.engine_id = engines.id AND phase != 'gone' AND role != 'installer'
WHERE state NOT IN ('TERMINATING', 'TERMINATED') AND source != 'POOL'
GROUP BY clusters.id;

-- That view, stored. A cluster's row is made anew whenever it, an engine of it or a node of it is saved.
CREATE TABLE holdings (
    cluster_id  TEXT PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    creator_id  INTEGER NOT NULL,
    nodes       INTEGER NOT NULL,
    cores       INTEGER NOT NULL,
    memory_mb   INTEGER NOT NULL,
    gpus        INTEGER NOT NULL,
    asked_nodes INTEGER NOT NULL,
    drivers     INTEGER NOT NULL,
    driver_pool TEXT,
    worker_pool TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX holdings_by_driver_pool ON holdings (driver_pool);
CREATE INDEX holdings_by_worker_pool ON holdings (worker_pool);

-- The sum of each creator's holdings, and under the creator 0 that of everybody's.
CREATE TABLE held (
    creator_id INTEGER PRIMARY KEY,
    nodes      INTEGER NOT NULL,
    cores      INTEGER NOT NULL,
    memory_mb  INTEGER NOT NULL,
    gpus       INTEGER NOT NULL
) STRICT;

-- +goose StatementBegin
CREATE TRIGGER count_new_cluster AFTER INSERT ON clusters BEGIN
    INSERT INTO cluster_counts VALUES (new.source, new.state, new.pinned, NOT new.deleted) ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;
CREATE TRIGGER count_changed_cluster AFTER UPDATE ON clusters
WHEN (old.source, old.state, old.pinned, old.deleted) != (new.source, new.state, new.pinned, new.deleted) BEGIN
    UPDATE cluster_counts SET total = total - (NOT old.deleted) WHERE (source, state, pinned) = (old.source, old.state, old.pinned);
    INSERT INTO cluster_counts VALUES (new.source, new.state, new.pinned, NOT new.deleted) ON CONFLICT DO UPDATE SET total = total + excluded.total;
END;
CREATE TRIGGER count_purged_cluster AFTER DELETE ON clusters BEGIN
    UPDATE cluster_counts SET total = total - (NOT old.deleted) WHERE (source, state, pinned) = (old.source, old.state, old.pinned);
END;

CREATE TRIGGER count_new_event AFTER INSERT ON events BEGIN
    INSERT INTO event_counts VALUES (new.cluster_id, new.type, 1) ON CONFLICT DO UPDATE SET total = total + 1;
END;
CREATE TRIGGER count_forgotten_event AFTER DELETE ON events BEGIN
    UPDATE event_counts SET total = total - 1 WHERE cluster_id = old.cluster_id AND type = old.type;
END;

CREATE TRIGGER add_holding AFTER INSERT ON holdings BEGIN
    INSERT INTO held VALUES (0, new.nodes, new.cores, new.memory_mb, new.gpus), (new.creator_id, new.nodes, new.cores, new.memory_mb, new.gpus)
    ON CONFLICT DO UPDATE SET nodes = nodes + new.nodes, cores = cores + new.cores, memory_mb = memory_mb + new.memory_mb, gpus = gpus + new.gpus;
END;
CREATE TRIGGER subtract_holding AFTER DELETE ON holdings BEGIN
    UPDATE held SET nodes = nodes - old.nodes, cores = cores - old.cores, memory_mb = memory_mb - old.memory_mb, gpus = gpus - old.gpus
    WHERE creator_id IN (0, old.creator_id);
END;
-- +goose StatementEnd

INSERT INTO holdings SELECT * FROM holdings_now;
