package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// A web page cannot send either header to another origin without that origin's consent, which is never given.
const (
	csrfHeader    = "Ferry-CSRF"
	ibmCSRFHeader = "ibm-mq-rest-csrf-token"
)

// guard keeps web pages that the user visits from driving the queue manager.
func (s *Server) guard(r *http.Request, needsCSRF bool) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !s.answersTo(host) {
		return refuse(http.StatusForbidden,
			"this queue manager does not answer to the host name %s: use its IP address, or a name that it is configured with",
			object.Quote(host))
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if parsed, err := url.Parse(origin); err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host) {
			return refuse(http.StatusForbidden, "pages from the origin %s may not call this queue manager", object.Quote(origin))
		}
	}
	// IBM's own samples send the header empty, so only its presence counts.
	if !needsCSRF || r.Header.Values(csrfHeader) != nil || r.Header.Values(ibmCSRFHeader) != nil {
		return nil
	}
	if isIBM(r) {
		return &httpError{http.StatusBadRequest, "MQWB0100E", "the header " + ibmCSRFHeader + " is missing: send it, with any value"}
	}
	return refuse(http.StatusForbidden, "the header %[1]s is missing: send it with any value, as in curl -H %[1]s:1", csrfHeader)
}

// answersTo defeats DNS rebinding, which needs a name that the attacker controls. An IP address is no such name.
func (s *Server) answersTo(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	same := func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(host, "."))
	}
	return same("localhost") || slices.ContainsFunc(s.config.AllowedHosts, same)
}

// protect keeps a browser from running, embedding or storing an answer: bodies are other people's text.
func protect(header http.Header) {
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}
