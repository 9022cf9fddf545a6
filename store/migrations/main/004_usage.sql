-- +goose Up
-- The installation's has the holder 0.
CREATE TABLE quotas (
    holder_id INTEGER PRIMARY KEY,
    limits    TEXT NOT NULL
) STRICT;

-- A stretch of one node's life at one rate. It outlives the cluster, so names are copied in.
CREATE TABLE usage (
    id         INTEGER PRIMARY KEY,
    node_id    TEXT    NOT NULL,
    user_id    INTEGER NOT NULL,
    meter      TEXT    NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX usage_open ON usage (node_id) WHERE ended_at = 0;
CREATE INDEX usage_by_end ON usage (ended_at);
