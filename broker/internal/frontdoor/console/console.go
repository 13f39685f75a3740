// Package console is the web console: static files, whose scripts use only the public API.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var embedded embed.FS

// policy admits only the console's own files, and with Trusted Types no script can turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Register serves the page at /, and its files below /console/. They hold no data, and so need no login.
func Register(mux *http.ServeMux) {
	files, _ := fs.Sub(embedded, "static") // It fails only for a malformed name.
	serve := func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("file")
		if name == "" {
			name = "index.html"
		}
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		http.ServeFileFS(w, r, files, name)
	}
	mux.HandleFunc("GET /{$}", serve)
	mux.HandleFunc("GET /console/{file...}", serve)
}
