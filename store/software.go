package store

import (
	"time"

	"stoker/internal/compute"
)

var globalScripts = table[compute.GlobalScript]{"global_scripts", func(s *compute.GlobalScript) []column {
	return []column{
		{"id", &s.ID}, {"name", &s.Name}, {"(TRUE)", &s.Global}, {"position", &s.Position}, {"enabled", &s.Enabled},
		{"digest", &s.Digest}, {"names_cluster", &s.NamesCluster},
		{"creator_id", &s.CreatorID}, {creatorName, &s.Creator}, {"updater_id", &s.UpdaterID}, {nameOf("updater_id"), &s.Updater},
		{"created_at", millis{&s.CreatedAt}}, {"updated_at", millis{&s.UpdatedAt}},
	}
}}

// GlobalScripts returns every global init script, in order.
func (tx *Tx) GlobalScripts() ([]compute.GlobalScript, error) {
	return globalScripts.list(tx, "ORDER BY position")
}

// EnabledScripts returns the global init scripts that a node is to run.
func (tx *Tx) EnabledScripts() (enabled []compute.Script, err error) {
	all, err := globalScripts.list(tx, "WHERE enabled ORDER BY position")
	for _, script := range all {
		enabled = append(enabled, script.Script)
	}
	return enabled, err
}

// SaveGlobalScripts replaces them all, and numbers them in this order.
func (tx *Tx) SaveGlobalScripts(scripts []compute.GlobalScript) error {
	tx.touched[globalScripts.name] = true
	err := tx.exec(`DELETE FROM global_scripts`)
	for i := 0; i < len(scripts) && err == nil; i++ {
		scripts[i].Position = i
		err = globalScripts.save(tx, &scripts[i])
	}
	return err
}

var bundles = table[compute.Bundle]{"bundles", func(b *compute.Bundle) []column {
	return []column{{"recipe", &b.Recipe}, {"digest", &b.Digest}, {"failures", document{&b.Failures}}, {"made_at", millis{&b.MadeAt}}}
}}

// Bundle returns what last came of a recipe.
func (tx *Tx) Bundle(recipe string) (compute.Bundle, error) {
	return bundles.one(tx, "WHERE recipe = ?", recipe)
}

// SaveBundle stores a bundle, unless its recipe has one already in which nothing failed.
func (tx *Tx) SaveBundle(b compute.Bundle) error {
	if first, err := tx.Bundle(b.Recipe); err == nil && len(first.Failures) == 0 {
		return nil
	}
	return bundles.save(tx, &b)
}

// Installers returns how many installer nodes there are.
func (tx *Tx) Installers() (int, error) {
	return scalar[int](tx, `SELECT count(*) FROM nodes WHERE phase != 'gone' AND role = 'installer'`)
}

// ForgetBundles removes the bundles that were made before a time.
func (tx *Tx) ForgetBundles(before time.Time) error {
	return tx.exec(`DELETE FROM bundles WHERE made_at < ?`, before.UnixMilli())
}

// Digests returns that of every content that something still needs.
func (tx *Tx) Digests() ([]string, error) {
	return scalars[string](tx, `
		SELECT digest FROM files UNION SELECT digest FROM global_scripts UNION SELECT digest FROM bundles
		UNION SELECT result ->> 'digest' FROM statements WHERE result -> 'digest' IS NOT NULL
		UNION SELECT value FROM programs, json_each(program, '$.files')
		UNION SELECT value FROM clusters, json_tree(software) WHERE state != 'TERMINATED' AND key IN ('digest', 'settled')
		UNION SELECT value FROM engines, json_tree(scripts) WHERE key = 'digest'
			AND start_id IN (SELECT engine_id FROM clusters WHERE state != 'TERMINATED')`)
}
