package agent

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// loadLibraries puts the cluster's libraries in place, and from then on follows the Python ones.
func (s *Supervisor) loadLibraries(ctx context.Context) error {
	n := s.Spark()
	if n.Jars != "" {
		if err := s.unpack(ctx, n, n.Jars, n.JarsDir()); err != nil {
			return fmt.Errorf("load its JARs: %w", err)
		}
	}
	for ; n.Python != s.Report().Python; n = s.Spark() {
		if err := s.loadPython(ctx, n); err != nil && n.Python == s.Spark().Python {
			return fmt.Errorf("load its Python libraries: %w", err)
		}
	}
	s.update(func(r *node.Report) { r.Prepared = true })
	go func() {
		for {
			n, changed := s.await(ctx, func(n spark.Node) bool { return n.Python != s.Report().Python })
			if !changed {
				return
			}
			_ = s.loadPython(ctx, n) // it is in the report, and Spark runs on with what it had
		}
	}()
	return nil
}

// loadPython leaves earlier bundles where they are, since running code may still import from them.
func (s *Supervisor) loadPython(ctx context.Context, n spark.Node) (err error) {
	if dir := filepath.Join(n.LibrariesDir(), n.Python); n.Python != "" && isMissing(dir) {
		if err = s.unpack(ctx, n, n.Python, dir); err != nil {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	if err == nil {
		err = n.UseBundle(n.Python)
	}
	s.update(func(r *node.Report) {
		if r.Python, r.PythonFailure = n.Python, ""; err != nil {
			r.PythonFailure = err.Error()
		}
	})
	return err
}

func (s *Supervisor) unpack(ctx context.Context, n spark.Node, digest, dir string) error {
	path := filepath.Join(n.LibrariesDir(), digest+".zip")
	defer os.Remove(path)
	if err := s.server.download(ctx, digest, path); err != nil {
		return err
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	return os.CopyFS(dir, archive)
}
