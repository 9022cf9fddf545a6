-- +goose Up
CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY,
    settings    TEXT    NOT NULL,
    version     INTEGER NOT NULL,
    deleted     INTEGER NOT NULL,
    run_as_id   INTEGER NOT NULL,
    creator_id  INTEGER NOT NULL REFERENCES principals,
    next_run_at INTEGER NOT NULL,
    created_at  INTEGER NOT NULL
) STRICT;
CREATE INDEX jobs_by_schedule ON jobs (next_run_at) WHERE next_run_at != 0;

-- A run that was submitted on its own has the job 0.
CREATE TABLE job_runs (
    id         INTEGER PRIMARY KEY,
    job_id     INTEGER NOT NULL,
    settings   TEXT    NOT NULL,
    parameters TEXT    NOT NULL,
    overrides  TEXT    NOT NULL,
    cause      TEXT    NOT NULL,
    token      TEXT    NOT NULL,
    creator_id INTEGER NOT NULL,
    run_as_id  INTEGER NOT NULL,
    progress   TEXT    NOT NULL,
    repairs    INTEGER NOT NULL,
    clusters   TEXT    NOT NULL,
    attempts   TEXT    NOT NULL,
    created_at INTEGER NOT NULL,
    ended_at   INTEGER NOT NULL
) STRICT;
CREATE INDEX job_runs_by_job ON job_runs (job_id, id);
CREATE INDEX job_runs_by_end ON job_runs (ended_at);
CREATE INDEX job_runs_by_token ON job_runs (token) WHERE token != '';

-- It finds an attempt's run, and keeps its output beyond its cluster.
CREATE TABLE task_outputs (
    id     INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES job_runs ON DELETE CASCADE,
    output TEXT    NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX task_outputs_by_run ON task_outputs (run_id);

CREATE TABLE programs (
    id        INTEGER PRIMARY KEY,
    engine_id TEXT NOT NULL,
    program   TEXT NOT NULL
) STRICT;
CREATE INDEX programs_by_engine ON programs (engine_id);

CREATE TABLE contexts (
    id         INTEGER PRIMARY KEY,
    cluster_id TEXT    NOT NULL REFERENCES clusters ON DELETE CASCADE,
    user_id    INTEGER NOT NULL,
    notebook   TEXT    NOT NULL,
    language   TEXT    NOT NULL,
    program_id INTEGER NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX contexts_by_cluster ON contexts (cluster_id);
CREATE UNIQUE INDEX contexts_by_notebook ON contexts (user_id, notebook) WHERE notebook != '';

CREATE TABLE warehouses (
    id       TEXT PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    settings TEXT NOT NULL
) STRICT;

CREATE TABLE statements (
    id           INTEGER PRIMARY KEY,
    warehouse_id TEXT    NOT NULL,
    user_id      INTEGER NOT NULL,
    query        TEXT    NOT NULL,
    state        TEXT    NOT NULL,
    message      TEXT    NOT NULL,
    result       TEXT    NOT NULL,
    created_at   INTEGER NOT NULL,
    started_at   INTEGER NOT NULL,
    ended_at     INTEGER NOT NULL
) STRICT;
CREATE INDEX statements_by_user ON statements (user_id, id);
CREATE INDEX statements_by_end ON statements (ended_at);

INSERT INTO settings (name, value) VALUES ('last_id', '100');
