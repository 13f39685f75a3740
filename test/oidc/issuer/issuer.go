// Package issuer runs a real OpenID Connect provider on loopback for a test. `make oidc-provider` installs it.
package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/checkout"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// Host differs from the nodes' address, so that a browser takes the provider for another site.
const Host = "127.0.0.2"

// Issuer is a provider. Its exported fields are provider.mjs's settings.
type Issuer struct {
	URL         string              `json:"issuer"`
	Keys        []jose.JSONWebKey   `json:"keys"`     // The first signs.
	Users       map[string][]string `json:"users"`    // Their groups.
	Lifetime    int                 `json:"lifetime"` // Of tokens, in seconds.
	Consoles    []string            `json:"consoles"` // Where browsers may be sent back to.
	Certificate string              `json:"certificate"`
	Key         string              `json:"key"`

	// CA is the file of the authority that signed its certificate.
	CA     string       `json:"-"`
	Client *http.Client `json:"-"` // It trusts that authority.

	tb      testing.TB
	dir     string
	process *exec.Cmd
}

// New prepares a provider with TLS, which is stopped when the test ends.
func New(tb testing.TB, console string, users map[string][]string) *Issuer {
	tb.Helper()
	files := ferrytest.NewCertAuthority(tb).Issue(certs.Request{Name: "provider", QMgr: true, Hosts: []string{Host}})
	trust, err := client.LoadTLS(files.CA, "", "")
	ferrytest.Must(tb, err)
	is := &Issuer{
		URL: fmt.Sprintf("https://%s:%d", Host, ferrytest.FreePort(tb)), Users: users, Lifetime: 3600, Consoles: []string{console + "/"},
		Certificate: files.Certificate, Key: files.Key, CA: files.CA, tb: tb, dir: tb.TempDir(),
		Client: &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}},
	}
	is.ReplaceKey()
	tb.Cleanup(is.Stop)
	return is
}

// ReplaceKey takes effect at the next Start.
func (is *Issuer) ReplaceKey() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	ferrytest.Must(is.tb, err)
	is.Keys = []jose.JSONWebKey{{Key: key, KeyID: rand.Text(), Use: "sig"}}
}

// Save gives the running provider the current groups of its users, and the lifetime of tokens.
func (is *Issuer) Save() {
	text, err := json.Marshal(is)
	ferrytest.Must(is.tb, err)
	ferrytest.Must(is.tb, os.WriteFile(is.settings()+".new", text, 0o600))
	ferrytest.Must(is.tb, os.Rename(is.settings()+".new", is.settings()))
}

func (is *Issuer) settings() string { return filepath.Join(is.dir, "settings.json") }

// Start waits until the provider answers.
func (is *Issuer) Start() *Issuer {
	is.tb.Helper()
	tools := checkout.Path(".tools/oidc")
	if _, err := os.Stat(tools); err != nil {
		is.tb.Fatalf("run `make oidc-provider` at the root of the checkout: %v", err)
	}
	is.Save()
	log, err := os.Create(filepath.Join(is.dir, "log"))
	ferrytest.Must(is.tb, err)
	defer log.Close()
	process := exec.Command("node", checkout.Path("test/oidc/issuer/provider.mjs"), tools, is.settings())
	process.Stdout, process.Stderr = log, log
	_, err = process.StdinPipe()
	ferrytest.Must(is.tb, err)
	ferrytest.Must(is.tb, process.Start())
	is.process = process
	testwait.Until(is.tb, func() error {
		response, err := is.Client.Get(is.URL + "/.well-known/openid-configuration")
		if err != nil {
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%w\n%s", err, output)
		}
		return response.Body.Close()
	})
	return is
}

func (is *Issuer) Stop() {
	if is.process != nil {
		_ = is.process.Process.Kill()
		_ = is.process.Wait()
		is.process = nil
	}
}

// Signal sends the provider's process a signal.
func (is *Issuer) Signal(signal os.Signal) { ferrytest.Must(is.tb, is.process.Process.Signal(signal)) }

// Token gets an access token by the client credentials flow.
func (is *Issuer) Token(user, audience string) string {
	is.tb.Helper()
	response, err := is.Client.PostForm(is.URL+"/token", url.Values{
		"grant_type": {"client_credentials"}, "client_id": {user}, "client_secret": {"secret"}, "resource": {"urn:" + audience},
	})
	ferrytest.Must(is.tb, err)
	defer response.Body.Close()
	var answer map[string]any
	ferrytest.Must(is.tb, json.NewDecoder(response.Body).Decode(&answer))
	token, ok := answer["access_token"].(string)
	if !ok {
		is.tb.Fatalf("the provider gives no token: %v", answer)
	}
	return token
}

// Block returns an oidc block for the audience ferry, with more settings.
func (is *Issuer) Block(settings string) string {
	return fmt.Sprintf("oidc {\n issuer = %q\n ca = %q\n audience = \"ferry\"\n %s\n}\n", is.URL, is.CA, settings)
}
