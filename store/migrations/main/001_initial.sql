-- Times are epoch milliseconds, and 0 means "not yet".

-- +goose Up
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- Users, groups and service principals.
CREATE TABLE principals (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    kind         TEXT    NOT NULL,
    name         TEXT    NOT NULL COLLATE NOCASE,
    display_name TEXT    NOT NULL DEFAULT '',
    external_id  TEXT    NOT NULL DEFAULT '',
    active       INTEGER NOT NULL DEFAULT 1,
    deleted      INTEGER NOT NULL DEFAULT 0,
    entitlements TEXT    NOT NULL DEFAULT 'null',
    issuer       TEXT    NOT NULL DEFAULT '',
    subject      TEXT    NOT NULL DEFAULT '',
    signed_in_at INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX principals_by_name ON principals (name, kind) WHERE NOT deleted;
CREATE UNIQUE INDEX principals_by_identity ON principals (issuer, subject) WHERE issuer != '' AND NOT deleted;
INSERT INTO principals (id, kind, name) VALUES (1, 'group', 'admins'), (2, 'group', 'users');

CREATE TABLE memberships (
    member_id     INTEGER NOT NULL REFERENCES principals,
    group_id      INTEGER NOT NULL REFERENCES principals,
    from_provider INTEGER NOT NULL,
    PRIMARY KEY (member_id, group_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX memberships_by_group ON memberships (group_id);

CREATE TABLE grants (
    kind         TEXT    NOT NULL,
    object       TEXT    NOT NULL,
    principal_id INTEGER NOT NULL REFERENCES principals,
    level        TEXT    NOT NULL,
    PRIMARY KEY (kind, object, principal_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX grants_by_principal ON grants (principal_id, kind);

-- Sessions, API tokens and sign-in links. Only a secret's hash is kept.
CREATE TABLE credentials (
    id         TEXT PRIMARY KEY,
    hash       BLOB    NOT NULL UNIQUE,
    kind       TEXT    NOT NULL,
    user_id    INTEGER NOT NULL REFERENCES principals,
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
    creator_id        INTEGER NOT NULL REFERENCES principals,
    author_id         INTEGER NOT NULL,
    only_for_id       INTEGER NOT NULL,
    idempotency_token TEXT    NOT NULL DEFAULT '',
    pinned            INTEGER NOT NULL,
    deleted           INTEGER NOT NULL,
    state             TEXT    NOT NULL,
    state_message     TEXT    NOT NULL,
    termination       TEXT    NOT NULL,
    engine_id         TEXT    NOT NULL,
    ready_workers     INTEGER NOT NULL,
    scaling           TEXT    NOT NULL,
    active_at         INTEGER NOT NULL,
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
CREATE INDEX standbys ON clusters (spec ->> 'instance_pool_id') WHERE source = 'POOL';
CREATE INDEX clusters_by_token ON clusters (idempotency_token) WHERE idempotency_token != '';

CREATE TABLE engines (
    id                TEXT PRIMARY KEY,
    cluster_id        TEXT    NOT NULL REFERENCES clusters ON DELETE CASCADE,
    blueprint         TEXT    NOT NULL,
    secrets           TEXT    NOT NULL,
    runtime           TEXT    NOT NULL,
    sealed            TEXT    NOT NULL,
    claimed           INTEGER NOT NULL,
    miss              TEXT    NOT NULL,
    start_id          TEXT    NOT NULL,
    user_id           INTEGER NOT NULL,
    busy              INTEGER NOT NULL,
    active_at         INTEGER NOT NULL,
    waiting           INTEGER NOT NULL,
    retired           INTEGER NOT NULL,
    failure           TEXT    NOT NULL,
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
CREATE INDEX engines_by_start ON engines (start_id);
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

CREATE TABLE pools (
    id         TEXT PRIMARY KEY,
    spec       TEXT    NOT NULL,
    other      TEXT    NOT NULL,
    version    INTEGER NOT NULL,
    pinned     INTEGER NOT NULL,
    pattern    TEXT    NOT NULL,
    changed_at INTEGER NOT NULL,
    asked_at   INTEGER NOT NULL,
    hits       INTEGER NOT NULL,
    misses     INTEGER NOT NULL,
    failure    TEXT    NOT NULL,
    failed_at  INTEGER NOT NULL,
    creator_id INTEGER NOT NULL REFERENCES principals,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE policies (
    id                    TEXT PRIMARY KEY,
    name                  TEXT    NOT NULL UNIQUE COLLATE NOCASE,
    description           TEXT    NOT NULL,
    definition            TEXT    NOT NULL,
    family_id             TEXT    NOT NULL,
    overrides             TEXT    NOT NULL,
    max_clusters_per_user INTEGER NOT NULL,
    libraries             TEXT    NOT NULL,
    version               INTEGER NOT NULL,
    built_in              INTEGER NOT NULL,
    pinned                INTEGER NOT NULL,
    creator_id            INTEGER NOT NULL,
    created_at            INTEGER NOT NULL
) STRICT;

CREATE TABLE scopes (
    id   TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE
) STRICT;

CREATE TABLE secrets (
    scope_id   TEXT    NOT NULL REFERENCES scopes ON DELETE CASCADE,
    key        TEXT    NOT NULL,
    sealed     BLOB    NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (scope_id, key)
) STRICT;

-- Names are copied in, so that an entry outlives whatever it speaks of.
CREATE TABLE audit (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    at      INTEGER NOT NULL,
    actor   TEXT    NOT NULL COLLATE NOCASE,
    action  TEXT    NOT NULL,
    target  TEXT    NOT NULL,
    refused INTEGER NOT NULL,
    detail  TEXT    NOT NULL
) STRICT;
CREATE INDEX audit_by_age ON audit (at);
CREATE INDEX audit_by_actor ON audit (actor, id);
