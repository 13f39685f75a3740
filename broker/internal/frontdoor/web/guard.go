package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// A web page cannot send either header to another origin without that origin's consent, which Ferry never gives.
const (
	CSRFHeader    = "Ferry-CSRF"
	IBMCSRFHeader = "ibm-mq-rest-csrf-token"
)

var ErrNoCSRFHeader = Refuse(http.StatusForbidden, "the header %[1]s is missing: send it with any value, as in curl -H %[1]s:1", CSRFHeader)

// Guard keeps the web pages that a user visits from driving the queue manager.
func (rt *Router) Guard(r *http.Request, needsCSRF bool) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !rt.answersTo(host) {
		return Refuse(http.StatusForbidden,
			"this queue manager does not answer to the host name %s: use its IP address, or a name that it is configured with",
			object.Quote(host))
	}
	if isCrossOrigin(r) {
		return Refuse(http.StatusForbidden, "pages from the origin %s may not call this queue manager", object.Quote(r.Header.Get("Origin")))
	}
	// IBM's own samples send the header empty, so only its presence counts.
	if needsCSRF && r.Header.Values(CSRFHeader) == nil && r.Header.Values(IBMCSRFHeader) == nil {
		return ErrNoCSRFHeader
	}
	return nil
}

var crossOrigin http.CrossOriginProtection

// isCrossOrigin is stricter than the standard check, which passes every GET, and ignores Origin where there is
// Sec-Fetch-Site. A GET that names no origin, such as a link that a user follows, passes.
func isCrossOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		if page, err := url.Parse(origin); err != nil || page.Host == "" || !strings.EqualFold(page.Host, r.Host) {
			return true
		}
	}
	return crossOrigin.Check(r) != nil
}

// answersTo defeats DNS rebinding, which needs a name that the attacker controls. An IP address is no such name.
func (rt *Router) answersTo(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	same := func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(host, "."))
	}
	return same("localhost") || slices.ContainsFunc(rt.config.AllowedHosts, same)
}

// SetSecurityHeaders keeps a browser from running, embedding or storing an answer, which may hold other people's text.
func SetSecurityHeaders(header http.Header) {
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}
