// Package backup writes a data directory to one archive while it is being served, and makes a new one of that.
//
// The archive is a gzipped tar, whose checksum vouches for all of it. A manifest comes first.
package backup

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"stoker/provisioner/blobs"
	"stoker/store"
)

// What a data directory keeps beside its databases. The rest is locks, and the folders of running nodes.
const (
	secretsKey = "secrets.key"
	agentsKey  = "agents.key"
	contents   = "contents"
	commonArea = "storage"
)

var kept = []string{secretsKey, agentsKey, contents, "logs", commonArea}

const manifestName = "stoker-backup.json"

type manifest struct {
	// Format is that of the Stoker that made it, which is never older than the databases.
	Format int64     `json:"format"`
	MadeAt time.Time `json:"made_at"`
}

// Write writes a backup. It warns of whatever it could not take as it was.
func Write(ctx context.Context, out io.Writer, dataDir string, warn func(string)) error {
	if err := CheckUsable(ctx, dataDir); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dataDir, store.Files()[0])); err != nil {
		return fmt.Errorf("%s is not a data directory: %w", dataDir, err)
	}
	// A content is written before its row, so with none swept from now on, every row that is copied finds its own.
	hold, err := blobs.Store{Dir: filepath.Join(dataDir, contents)}.Hold()
	if err != nil {
		return err
	}
	defer hold.Close()
	scratch, err := os.MkdirTemp("", "stoker-backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := store.Copy(ctx, dataDir, scratch); err != nil {
		return err
	}
	text, _ := json.Marshal(manifest{Format: store.Format(), MadeAt: time.Now().UTC()})
	if err := errors.Join(os.WriteFile(filepath.Join(scratch, manifestName), text, 0o600), copyCatalog(ctx, dataDir, scratch)); err != nil {
		return err
	}

	for _, setting := range [][2]string{{secretsKey, "secrets_key_file"}, {commonArea, "storage_dir"}} {
		if _, err := os.Stat(filepath.Join(dataDir, setting[0])); err != nil {
			warn(fmt.Sprintf("the data directory has no %s; if %s puts it elsewhere, back that up too", setting[0], setting[1]))
		}
	}

	// After a failure nothing is closed, so that what has been written is never taken for a whole backup.
	zipped, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
	p := newPacker(ctx, zipped, warn)
	if err := p.pack(scratch, append([]string{manifestName, commonArea}, store.Files()...)); err != nil {
		return err
	}
	p.skip = catalogFiles
	if err := p.pack(dataDir, kept); err != nil {
		return err
	}
	if err := p.Close(); err != nil {
		return err
	}
	return zipped.Close()
}
