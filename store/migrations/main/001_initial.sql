-- Times are epoch milliseconds, and 0 means "not yet".

-- +goose Up
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE users (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    name  TEXT    NOT NULL UNIQUE COLLATE NOCASE,
    admin INTEGER NOT NULL
) STRICT;

-- Sessions, API tokens and sign-in links. Only a secret's hash is kept.
CREATE TABLE credentials (
    id         TEXT PRIMARY KEY,
    hash       BLOB    NOT NULL UNIQUE,
    kind       TEXT    NOT NULL,
    user_id    INTEGER NOT NULL REFERENCES users ON DELETE CASCADE,
    comment    TEXT    NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX credentials_by_user ON credentials (user_id, kind);

CREATE TABLE clusters (
    id                TEXT PRIMARY KEY,
    spec              TEXT    NOT NULL,
    version           INTEGER NOT NULL,
    folded_name       TEXT    NOT NULL, -- in lower case, for search and order
    source            TEXT    NOT NULL,
    creator_id        INTEGER NOT NULL REFERENCES users,
    idempotency_token TEXT    NOT NULL DEFAULT '',
    pinned            INTEGER NOT NULL,
    deleted           INTEGER NOT NULL,
    state             TEXT    NOT NULL,
    state_message     TEXT    NOT NULL,
    termination       TEXT    NOT NULL,
    engine_id         TEXT    NOT NULL,
    ready_workers     INTEGER NOT NULL,
    nodes             INTEGER NOT NULL,
    cores             INTEGER NOT NULL,
    memory_mb         INTEGER NOT NULL,
    dbu_per_hour      REAL    NOT NULL,
    price_per_hour    REAL    NOT NULL,
    created_at        INTEGER NOT NULL,
    started_at        INTEGER NOT NULL,
    terminated_at     INTEGER NOT NULL
) STRICT;
CREATE INDEX clusters_by_state ON clusters (state, terminated_at);
CREATE INDEX clusters_by_token ON clusters (idempotency_token) WHERE idempotency_token != '';

CREATE TABLE engines (
    id                TEXT PRIMARY KEY,
    cluster_id        TEXT    NOT NULL REFERENCES clusters ON DELETE CASCADE,
    blueprint         TEXT    NOT NULL,
    secrets           TEXT    NOT NULL,
    runtime           TEXT    NOT NULL,
    worker_faults     TEXT    NOT NULL,
    unresponsive_at   INTEGER NOT NULL,
    history_until     INTEGER NOT NULL,
    history_failure   TEXT    NOT NULL,
    logs_delivered_at INTEGER NOT NULL,
    delivery_failure  TEXT    NOT NULL,
    created_at        INTEGER NOT NULL,
    ready_at          INTEGER NOT NULL,
    ended_at          INTEGER NOT NULL
) STRICT;
CREATE INDEX engines_by_cluster ON engines (cluster_id);
CREATE INDEX engines_with_history ON engines (history_until) WHERE history_until != 0;

CREATE TABLE nodes (
    id           TEXT PRIMARY KEY,
    engine_id    TEXT    NOT NULL REFERENCES engines ON DELETE CASCADE,
    role         TEXT    NOT NULL,
    number       INTEGER NOT NULL,
    type         TEXT    NOT NULL,
    secret       TEXT    NOT NULL,
    phase        TEXT    NOT NULL,
    phase_at     INTEGER NOT NULL,
    address      TEXT    NOT NULL,
    incidents    INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    joined_at    INTEGER NOT NULL,
    listening_at INTEGER NOT NULL,
    ready_at     INTEGER NOT NULL
) STRICT;
CREATE INDEX nodes_by_engine ON nodes (engine_id);
CREATE INDEX nodes_alive ON nodes (engine_id) WHERE phase != 'gone';

CREATE TABLE events (
    id         INTEGER PRIMARY KEY,
    cluster_id TEXT    NOT NULL REFERENCES clusters ON DELETE CASCADE,
    at         INTEGER NOT NULL,
    type       TEXT    NOT NULL,
    details    TEXT    NOT NULL
) STRICT;
CREATE INDEX events_by_cluster ON events (cluster_id, id);
CREATE INDEX events_by_age ON events (at);
