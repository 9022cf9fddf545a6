package runtimes

import (
	"archive/zip"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"stoker/provisioner/spark"
)

// The catalog of the common storage is Iceberg's, kept in SQLite.
const (
	icebergVersion = "1.12.0"
	sqliteVersion  = "3.54.1.0"
	sqliteSHA256   = "f8dce420a6016278497f4f0560f65602b9db858de141b541cf91a4644ebe4639"
)

// installCatalog puts its jars beside Spark's, so that the class archives take them in.
func (l layout) installCatalog(ctx context.Context, progress func(string)) error {
	progress("fetching Apache Iceberg " + icebergVersion + " (about 60 MB)")
	return errors.Join(
		l.fetchJar(ctx, "org/apache/iceberg", "iceberg-spark-runtime-"+l.series()+"_2.13", icebergVersion, l.icebergSHA256, spark.AddedJar(l.jvmDir, "iceberg")),
		l.fetchJar(ctx, "org/xerial", "sqlite-jdbc", sqliteVersion, sqliteSHA256, spark.AddedJar(l.jvmDir, "sqlite")))
}

// installComet fetches Comet's jar, and puts its native library beside it.
func (l layout) installComet(ctx context.Context, progress func(string)) error {
	progress("fetching Comet " + l.comet + " (about 100 MB)")
	path := filepath.Join(l.cometDir, "comet.jar")
	if err := l.fetchJar(ctx, "org/apache/datafusion", "comet-spark-spark"+l.series()+"_2.13", l.comet, l.cometSHA256, path); err != nil {
		return err
	}
	jar, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer jar.Close()
	library, err := jar.Open("org/apache/comet/linux/" + strings.Replace(runtime.GOARCH, "arm64", "aarch64", 1) + "/libcomet.so")
	if err != nil {
		return err
	}
	defer library.Close()
	return save(filepath.Join(l.cometDir, "libcomet.so"), library)
}

func (l layout) fetchJar(ctx context.Context, group, artifact, version, digest, path string) error {
	address := fmt.Sprintf("%s/%s/%s/%s/%[3]s-%[4]s.jar", strings.TrimRight(l.repositories.Maven, "/"), group, artifact, version)
	if err := fetch(ctx, address, digest, path); err != nil {
		return fmt.Errorf("fetch %s %s from maven_repository: %w", artifact, version, err)
	}
	return nil
}

func fetch(ctx context.Context, address, digest, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	hash := sha256.New()
	if err := save(path, io.TeeReader(response.Body, hash)); err != nil || hex.EncodeToString(hash.Sum(nil)) != digest {
		return cmp.Or(err, errors.New("it is not the file that Stoker has pinned"))
	}
	return nil
}

func save(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
