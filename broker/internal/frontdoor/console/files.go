package console

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed static
var embedded embed.FS

// contentTypes stands in for package mime, which lets the system's settings give a script a type that browsers refuse.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	name, digest string
	content      []byte
	compressed   func() []byte // Nil for a file that is made anew for each request.
}

type fileSet struct {
	byName  map[string]file
	scripts []string
	version string // A digest of all the files.
}

// files reads the embedded files when they are first needed. Reading them cannot fail.
var files = sync.OnceValue(func() fileSet {
	set := fileSet{byName: make(map[string]file)}
	var digests []byte
	_ = fs.WalkDir(embedded, "static", func(at string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			return nil
		}
		content, _ := embedded.ReadFile(at)
		name := strings.TrimPrefix(at, "static/")
		set.byName[name] = file{name, digestOf(content), content, sync.OnceValue(func() []byte { return compress(content) })}
		digests = fmt.Appendln(digests, name, set.byName[name].digest)
		if path.Ext(name) == ".js" {
			set.scripts = append(set.scripts, name)
		}
		return nil
	})
	set.version = digestOf(digests)
	return set
})

// Version differs between any two builds whose consoles differ.
func Version() string { return files().version }

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:8])
}

func compress(content []byte) []byte {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(content) // Writing to memory does not fail.
	_ = packer.Close()
	return packed.Bytes()
}

func (f file) serve(w http.ResponseWriter, r *http.Request, caching string) {
	header, content, tag := w.Header(), f.content, f.digest
	if f.compressed != nil && acceptsGzip(r) {
		content, tag = f.compressed(), tag+"-gzip"
		header.Set("Content-Encoding", "gzip")
	}
	header.Set("Vary", "Accept-Encoding")
	header.Set("Content-Type", cmp.Or(contentTypes[path.Ext(f.name)], "application/octet-stream"))
	header.Set("Cache-Control", caching)
	header.Set("ETag", `"`+tag+`"`)
	http.ServeContent(w, r, f.name, time.Time{}, bytes.NewReader(content))
}

// acceptsGzip passes over a coding that has a weight. Browsers give none, and any client can take the plain file.
func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(coding) == "gzip" {
			return true
		}
	}
	return false
}
