// Package static holds the console's styles and scripts. The libraries under lib are copied
// unchanged from npm, at the versions in package.json, by "make js-libraries".
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

//go:embed css js lib icons.svg logo.svg
var files embed.FS

// Prefix is where the files are served. It is one that no Spark UI uses.
const Prefix = "/_stoker/static/"

// version changes with any file, so that browsers may keep each for ever.
var version = sync.OnceValue(func() string {
	hash := sha256.New()
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := files.ReadFile(path)
		hash.Write(content)
		return nil
	})
	return fmt.Sprintf("%.5x", hash.Sum(nil))
})

// URL returns the address of a file.
func URL(name string) string { return Prefix + version() + "/" + name }

// Handler serves the files.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, Prefix), "/")
		if asked == version() {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		http.ServeFileFS(w, r, files, name)
	})
}
