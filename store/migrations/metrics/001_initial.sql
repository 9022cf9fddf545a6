-- +goose Up
-- A row is one series over one step of time. It holds each metric's sum and count, as JSON, so that
-- a coarse row can take in sample after sample and a metric that was unknown stays unknown.
CREATE TABLE buckets (
    cluster_id TEXT    NOT NULL,
    node_id    TEXT    NOT NULL, -- empty for the whole cluster
    step       INTEGER NOT NULL, -- seconds
    at         INTEGER NOT NULL, -- epoch seconds, a multiple of step
    totals     TEXT    NOT NULL,
    PRIMARY KEY (cluster_id, node_id, step, at)
) STRICT, WITHOUT ROWID;
CREATE INDEX buckets_by_age ON buckets (step, at);
