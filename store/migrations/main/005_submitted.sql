-- +goose Up
ALTER TABLE clusters ADD COLUMN submitted TEXT NOT NULL DEFAULT '{}';
UPDATE clusters SET submitted = spec;
