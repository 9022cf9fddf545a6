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
)

// installComet fetches Comet's jar, and puts its native library beside it.
func (l layout) installComet(ctx context.Context, progress func(string)) error {
	progress("fetching Comet " + l.comet + " (about 100 MB)")
	artifact, path := "comet-spark-spark"+l.series()+"_2.13", filepath.Join(l.cometDir, "comet.jar")
	address := fmt.Sprintf("%s/org/apache/datafusion/%s/%s/%[2]s-%[3]s.jar", strings.TrimRight(l.repositories.Maven, "/"), artifact, l.comet)
	if err := fetch(ctx, address, l.cometSHA256, path); err != nil {
		return fmt.Errorf("fetch %s %s from the Maven repository: %w", artifact, l.comet, err)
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
