package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // registers the driver
)

//go:embed migrations
var migrations embed.FS

const readers = 4

// database is one SQLite file, with the single connection that writes it and a pool that reads it.
type database struct {
	writer, reader *sql.DB
}

// openDatabase opens a file and brings it up to date with the migrations in the named folder.
func openDatabase(ctx context.Context, path, migrationDir, synchronous string) (database, error) {
	// The server and a command such as "token create" may both be first.
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return database{}, err
	}
	defer lock.Close()
	// SQLite would create it readable by all, and copies its mode to the journal.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return database{}, err
	}

	address := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)"
	writer, err := sql.Open("sqlite", address+"&_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous("+synchronous+")")
	if err != nil {
		return database{}, err
	}
	writer.SetMaxOpenConns(1)
	if err := migrate(ctx, writer, migrationDir); err != nil {
		return database{}, errors.Join(fmt.Errorf("open %s: %w", path, err), writer.Close())
	}
	reader, err := sql.Open("sqlite", address+"&_pragma=query_only(1)")
	if err != nil {
		return database{}, errors.Join(err, writer.Close())
	}
	reader.SetMaxOpenConns(readers)
	reader.SetMaxIdleConns(readers)
	return database{writer: writer, reader: reader}, nil
}

func migrate(ctx context.Context, db *sql.DB, dir string) error {
	files, err := fs.Sub(migrations, dir)
	if err != nil {
		return err
	}
	migrator, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	stored, known, err := migrator.GetVersions(ctx)
	if err != nil {
		return err
	}
	if stored > known {
		return fmt.Errorf("a newer Stoker wrote it (format %d; this one reads up to %d)", stored, known)
	}
	_, err = migrator.Up(ctx)
	return err
}

// Close closes the file.
func (d database) Close() error { return errors.Join(d.reader.Close(), d.writer.Close()) }
