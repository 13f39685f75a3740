// Package console is the web console: static files, whose scripts use only the public API.
//
// A browser checks its copy of the page on each load. The page names its files below /console/@VERSION/, where they
// never change. So a later load costs one request, and the files of two releases are never mixed.
package console

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// InstancesPath is all that the page may read of another origin, and only of the queue manager's own instances.
const InstancesPath = "/v1/instances"

const (
	pageName      = "index.html"
	checkEachTime = "no-cache"
	keepForGood   = "max-age=31536000, immutable"
)

// Register serves the page at /, and its files below /console/. They hold no data, and so need no login.
// instanceURLs returns those of a replicated queue manager's instances.
func Register(mux *http.ServeMux, instanceURLs func(*http.Request) []string) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { servePage(w, r, instanceURLs(r)) })
	mux.HandleFunc("GET /console/{file...}", serveFile)
}

func serveFile(w http.ResponseWriter, r *http.Request) {
	name, isVersioned := strings.CutPrefix(r.PathValue("file"), "@"+Version()+"/")
	switch f, found := files().byName[name]; {
	case !found || name == pageName:
		http.Error(w, "The console has no such file. Its page is at /.", http.StatusNotFound)
	case isVersioned:
		f.serve(w, r, keepForGood)
	default:
		f.serve(w, r, checkEachTime)
	}
}

func servePage(w http.ResponseWriter, r *http.Request, instanceURLs []string) {
	w.Header().Set("Content-Security-Policy", policy(instanceURLs))
	w.Header().Set("Referrer-Policy", "no-referrer")
	content := page(instanceURLs)
	file{name: pageName, digest: digestOf(content), content: content}.serve(w, r, checkEachTime)
}

// page names every script, so that a browser need not find them one level of imports at a time. It also names the
// instances that its policy admits, since a script cannot read that.
func page(instanceURLs []string) []byte {
	set := files()
	folder := "console/@" + set.version + "/"
	var head strings.Builder
	fmt.Fprintf(&head, "  <meta name=\"ferry-instances\" content=\"%s\">\n", html.EscapeString(strings.Join(instanceURLs, " ")))
	for _, name := range set.scripts {
		fmt.Fprintf(&head, "  <link rel=\"modulepreload\" href=\"%s%s\">\n", folder, name)
	}
	return []byte(strings.NewReplacer(`"console/`, `"`+folder, "</head>", head.String()+"</head>").Replace(string(set.byName[pageName].content)))
}

// policyHost matches the hosts that a policy can name. An IPv6 address is not one.
var policyHost = regexp.MustCompile(`^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*\.?$`)

// policy admits only the console's own files, and with Trusted Types no script can turn text into markup.
func policy(instanceURLs []string) string {
	sources := []string{"'self'"}
	for _, address := range instanceURLs {
		at, err := url.Parse(address)
		if err != nil || at.Port() == "" {
			continue
		}
		host := at.Hostname()
		if !policyHost.MatchString(host) {
			host = "*"
		}
		sources = append(sources, at.Scheme+"://"+host+":"+at.Port()+InstancesPath)
	}
	return "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src " + strings.Join(sources, " ") +
		"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
}
