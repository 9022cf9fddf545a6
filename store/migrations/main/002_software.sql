-- Libraries, init scripts, workspace files and GPUs. Contents lie beside the database, named by digest.

-- +goose Up
ALTER TABLE clusters ADD COLUMN libraries TEXT NOT NULL DEFAULT 'null';
ALTER TABLE clusters ADD COLUMN software TEXT NOT NULL DEFAULT '{}';
ALTER TABLE clusters ADD COLUMN gpus INTEGER NOT NULL DEFAULT 0;
ALTER TABLE engines ADD COLUMN scripts TEXT NOT NULL DEFAULT 'null';
ALTER TABLE nodes ADD COLUMN recipe TEXT NOT NULL DEFAULT '';
ALTER TABLE nodes ADD COLUMN scripted_at INTEGER NOT NULL DEFAULT 0;

CREATE TABLE files (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    path        TEXT    NOT NULL UNIQUE,
    parent      TEXT    NOT NULL DEFAULT '',
    kind        TEXT    NOT NULL DEFAULT 'DIRECTORY',
    language    TEXT    NOT NULL DEFAULT '',
    jupyter     INTEGER NOT NULL DEFAULT 0,
    digest      TEXT    NOT NULL DEFAULT '',
    size        INTEGER NOT NULL DEFAULT 0,
    owner_id    INTEGER NOT NULL DEFAULT 0,
    created_at  INTEGER NOT NULL DEFAULT 0,
    modified_at INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX files_by_parent ON files (parent, owner_id);
INSERT INTO files (path, parent) VALUES ('/', ''), ('/Users', '/'), ('/Shared', '/');

-- Who last had each name in /Shared.
CREATE TABLE former_files (
    path     TEXT PRIMARY KEY,
    owner_id INTEGER NOT NULL
) STRICT;

CREATE TABLE global_scripts (
    id            TEXT PRIMARY KEY,
    name          TEXT    NOT NULL,
    position      INTEGER NOT NULL,
    enabled       INTEGER NOT NULL,
    digest        TEXT    NOT NULL,
    names_cluster INTEGER NOT NULL,
    creator_id    INTEGER NOT NULL REFERENCES principals,
    updater_id    INTEGER NOT NULL REFERENCES principals,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL
) STRICT;

CREATE TABLE bundles (
    recipe   TEXT PRIMARY KEY,
    digest   TEXT    NOT NULL,
    failures TEXT    NOT NULL,
    made_at  INTEGER NOT NULL
) STRICT;

-- Keys take the number of the Databricks release with the same Spark, which clients sort on.
UPDATE clusters SET spec = json_set(spec, '$.spark_version', '18.0.x-scala2.13') WHERE spec ->> 'spark_version' = '4.1.x-scala2.13';
UPDATE engines SET blueprint = json_set(blueprint, '$.runtime', '18.0.x-scala2.13') WHERE blueprint ->> 'runtime' = '4.1.x-scala2.13';
UPDATE pools SET spec = replace(spec, '"4.1.x-scala2.13"', '"18.0.x-scala2.13"');
UPDATE policies SET definition = replace(definition, '"4.1.x-scala2.13"', '"18.0.x-scala2.13"'),
    overrides = replace(overrides, '"4.1.x-scala2.13"', '"18.0.x-scala2.13"');
