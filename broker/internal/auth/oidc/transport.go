package oidc

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const maxAnswerSize = 1 << 20

// CheckIssuer checks the URL of an issuer.
func CheckIssuer(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return errors.New(`issuer takes the URL that the provider's tokens have as iss, such as "https://login.example.com/realms/main"`)
	}
	if issuer, _, _ := strings.Cut(strings.TrimSpace(text), "/.well-known/openid-configuration"); issuer != text {
		return fmt.Errorf("issuer must be exactly what the provider's tokens have as iss: write %q", issuer)
	}
	return checkScheme(u, true)
}

// checkScheme refuses a URL whose traffic others could read or change.
func checkScheme(u *url.URL, plainOnLoopback bool) error {
	if u.Scheme == "https" || u.Scheme == "http" && plainOnLoopback && isLoopback(u) {
		return nil
	}
	return fmt.Errorf("the login provider's URL %s must begin with https://, unless the issuer is on loopback", object.Quote(u.Redacted()))
}

func isLoopback(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return address.IsLoopback() || u.Hostname() == "localhost"
}

// transport applies checkScheme to every request, and so also to the issuer's endpoints and redirects. It bounds each answer.
type transport struct {
	next            http.RoundTripper
	plainOnLoopback bool
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := checkScheme(r.URL, t.plainOnLoopback); err != nil {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, err
	}
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerSize)
	}
	return response, err
}

func newClient(issuer string, ca []byte) (*http.Client, error) {
	u, err := url.Parse(issuer)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("the ca file has no certificate in PEM form: give it the certificate of the authority that signed the provider's")
		}
	}
	next := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, TLSHandshakeTimeout: fetchTimeout, IdleConnTimeout: 30 * time.Second}
	return &http.Client{Transport: transport{next, u.Scheme == "http"}}, nil
}
