package agent

import (
	"archive/zip"
	"cmp"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// runInstaller builds the bundle of a recipe, and hands it to the server.
func (s *Supervisor) runInstaller(ctx context.Context, n spark.Node) *compute.Termination {
	s.update(func(r *node.Report) { r.Ready = true })
	if err := (installer{s, n}).build(ctx); err != nil {
		return compute.Because(compute.LaunchFailure, "The libraries could not be installed: %v", err)
	}
	<-ctx.Done()
	return nil
}

type installer struct {
	*Supervisor
	n spark.Node
}

func (b installer) build(ctx context.Context) error {
	libraries, err := b.fetchFiles(ctx)
	if err != nil {
		return err
	}
	install, dir, scaffold := b.pip, b.n.PythonDir(), b.n.PythonScaffold()
	if b.n.Recipe.Platform == compute.JVM {
		install, dir, scaffold = b.jars, b.n.JarsDir(), nil
	}

	// One run is quickest. If it fails, each library is added to those before it, to find the ones at fault.
	// That is also how each gets its own index.
	outcome := node.Outcome{Failures: map[int]string{}}
	ownIndex := slices.ContainsFunc(libraries, func(l compute.Library) bool { return l.PyPI != nil && l.PyPI.Repo != "" })
	if len(libraries) == 1 || ownIndex || install(ctx, libraries) != nil {
		var installed []compute.Library
		for i, library := range libraries {
			if err := install(ctx, append(slices.Clone(installed), library)); err != nil {
				outcome.Failures[i] = fmt.Sprintf("%.2000s", err)
			} else {
				installed = append(installed, library)
			}
		}
	}

	for _, path := range scaffold {
		err = errors.Join(err, os.Remove(path))
	}
	archive, packErr := pack(dir)
	if err := cmp.Or(ctx.Err(), err, packErr); err != nil {
		return err
	}
	defer archive.Close()
	if outcome.Size, _ = archive.Seek(0, io.SeekEnd); outcome.Size > node.MaxBundle {
		return fmt.Errorf("together they are over the limit of %d GiB", node.MaxBundle>>30)
	}
	return b.server.upload(ctx, outcome, archive)
}

// fetchFiles returns the recipe's libraries, with the path of each file on this node.
func (b installer) fetchFiles(ctx context.Context) (libraries []compute.Library, err error) {
	for _, ingredient := range b.n.Recipe.Ingredients {
		library := ingredient.Library
		if ingredient.Digest != "" {
			library = library.WithFile(filepath.Join(b.n.LibrariesDir(), ingredient.Digest[:12], library.File()))
			if err := cmp.Or(os.MkdirAll(filepath.Dir(library.File()), 0o700), b.server.download(ctx, ingredient.Digest, library.File())); err != nil {
				return nil, err
			}
		}
		libraries = append(libraries, library)
	}
	return libraries, nil
}

// resolve runs a resolver. A failure is in its own words.
func (b installer) resolve(ctx context.Context, command spark.Command, err error) error {
	if err := cmp.Or(err, os.RemoveAll(command.Stdout)); err != nil {
		return err
	}
	if err := b.runToEnd(ctx, command); err != nil {
		return errors.New(cmp.Or(node.LastLines(newRedactor(b.n).text(node.ReadEnd(command.Stdout))), err.Error()))
	}
	return nil
}

func (b installer) pip(ctx context.Context, libraries []compute.Library) error {
	command, err := b.n.PipCommand(libraries)
	if err = b.resolve(ctx, command, err); err == nil || !strings.Contains(err.Error(), "from versions: none") {
		return err
	}
	// pip says the same of an index that is down as of a package that does not exist, unless it is asked to say more.
	command.Args = append(command.Args, "-vvv", "--retries", "0")
	if b.resolve(ctx, command, nil) == nil {
		return nil
	}
	return fmt.Errorf("%s%w", spark.IndexFailure(newRedactor(b.n).text(node.ReadEnd(command.Stdout))), err)
}

// jars makes the folder of JARs hold these libraries. On a failure it holds what it did.
func (b installer) jars(ctx context.Context, libraries []compute.Library) error {
	var artifacts []compute.Maven
	var files []string
	for _, library := range libraries {
		if library.Maven != nil {
			artifacts = append(artifacts, *library.Maven)
			continue
		}
		jar, err := zip.OpenReader(library.Jar)
		if err != nil {
			return fmt.Errorf("%s is not a JAR: %w", filepath.Base(library.Jar), err)
		}
		jar.Close()
		files = append(files, library.Jar)
	}
	if len(artifacts) > 0 {
		command, err := b.n.IvyCommand(artifacts)
		if err := b.resolve(ctx, command, err); err != nil {
			return err
		}
	}
	for _, file := range files {
		// The name has the content's digest in front, since two files may share theirs.
		name := filepath.Base(filepath.Dir(file)) + "-" + strings.TrimSuffix(filepath.Base(file), ".jar") + ".jar"
		if err := os.Link(file, filepath.Join(b.n.JarsDir(), name)); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

// pack archives a folder without compressing it, since unpacking is on the way to a cluster's first query.
func pack(dir string) (*os.File, error) {
	file, err := os.Create(dir + ".zip")
	if err != nil {
		return nil, err
	}
	archive := zip.NewWriter(file)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.NoCompression) })
	return file, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close())
}
