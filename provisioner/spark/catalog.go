package spark

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"stoker/internal/compute"
)

// catalogSettings make the common storage the place of tables and of dbfs:/ paths. Iceberg's catalog
// of plain files would do without SQLite, but loses a commit when two clusters make one at once.
func (n Node) catalogSettings() compute.Settings {
	const catalog = "spark.sql.catalog.main"
	return compute.Settings{
		"spark.sql.defaultCatalog":       "main",
		catalog:                          "org.apache.iceberg.spark.SparkCatalog",
		catalog + ".type":                "jdbc",
		catalog + ".uri":                 "jdbc:sqlite:" + n.catalogFile() + "?busy_timeout=60000",
		catalog + ".warehouse":           filepath.Join(n.StorageDir, "tables"),
		catalog + ".default-namespace":   "default",
		catalog + ".jdbc.schema-version": "V1",    // which has views
		catalog + ".cache-enabled":       "false", // another cluster may have written since

		"spark.hadoop.fs.dbfs.impl":                               "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
		"spark.hadoop.fs.viewfs.overload.scheme.target.file.impl": "org.apache.hadoop.fs.LocalFileSystem",
		"spark.hadoop.fs.viewfs.mounttable.default.linkFallback":  "file://" + n.StorageDir,
	}
}

// CatalogFile is the SQLite file in the common storage that lists the tables.
const CatalogFile = ".catalog.db"

func (n Node) catalogFile() string { return filepath.Join(n.StorageDir, CatalogFile) }

// FoundCatalog gives a new storage its default schema, and its folder for volumes.
func (n Node) FoundCatalog(ctx context.Context, session *Session) error {
	marker := n.catalogFile() + ".founded"
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	if err := session.Submit(ctx, "create schema if not exists main.default"); err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Join(n.StorageDir, "Volumes"), 0o700), os.WriteFile(marker, nil, 0o600))
}
