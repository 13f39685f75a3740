package ferrytest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// Realm is a certificate authority, and an administrator's token.
type Realm struct {
	Dir string
	// HCL has the tls block, and the user admin.
	HCL string

	tb    testing.TB
	token string
}

// NewRealm creates a certificate authority in a temporary directory.
func NewRealm(tb testing.TB) *Realm {
	tb.Helper()
	made := regexp.MustCompile(`(?s)FERRY_TOKEN=(\S+).*"(.+)"`).FindStringSubmatch(runOffline(tb, "", "token"))
	token, hash := made[1], made[2]
	r := &Realm{Dir: filepath.Join(tb.TempDir(), "tls"), tb: tb, token: token}
	r.HCL = fmt.Sprintf("tls {\n directory = %q\n}\nuser \"admin\" {\n role = \"admin\"\n tokens = [%q]\n}\n", r.Dir, hash)
	Must(tb, certs.Init(r.Dir))
	return r
}

// runOffline runs a command that needs no queue manager.
func runOffline(tb testing.TB, input, command string) string {
	tb.Helper()
	return (&Node{tb: tb}).MustRun(input, command)
}

// Issue makes a certificate that lasts a day.
func (r *Realm) Issue(request certs.Request) certs.Files {
	r.tb.Helper()
	request.Lifetime = 24 * time.Hour
	files, err := certs.Issue(r.Dir, request)
	Must(r.tb, err)
	return files
}

// Admit gives a node a certificate, and has its clients log in as the administrator. The node's configuration must
// include r.HCL.
func (r *Realm) Admit(n *Node, full bool) *Node {
	r.tb.Helper()
	n.Login = Login{CA: r.Issue(certs.Request{Name: n.Name, QMgr: true, Full: full}).CA, Token: r.token}
	return n
}

// ThreeHosts prepares a node for configs/three-hosts/node.hcl, whose administrator has a password.
func (r *Realm) ThreeHosts(n *Node) {
	r.tb.Helper()
	hash := strings.TrimSpace(runOffline(r.tb, "secret\r\n", "password"))
	n.Login = Login{CA: r.Admit(n, true).Login.CA, User: "admin", Password: "secret"}
	n.Env = append(n.Env, "FERRY_TLS="+r.Dir, "FERRY_ADMIN_HASH="+hash)
}

// StartCluster is like the function StartCluster, with TLS and users.
func (r *Realm) StartCluster(members, fulls int, hcl string) []*Node {
	r.tb.Helper()
	return startCluster(r.tb, members, fulls, r.HCL+hcl, func(n *Node, full bool) { r.Admit(n, full) })
}

// Login is the credentials of a node's clients. With a CA, they use TLS.
type Login struct{ CA, Certificate, Key, User, Password, Token string }

// As returns a view of the node whose clients use another login.
func (n *Node) As(login Login) *Node {
	view := *n
	view.Login = login
	view.Login.CA = n.Login.CA
	return &view
}

func (n *Node) clientEnv() []string {
	l := n.Login
	return append(os.Environ(), "FERRY_URL="+n.URL(), "GORACE=atexit_sleep_ms=0",
		"FERRY_CA="+l.CA, "FERRY_CERT="+l.Certificate, "FERRY_KEY="+l.Key, "FERRY_USER="+l.User, "FERRY_PASSWORD="+l.Password, "FERRY_TOKEN="+l.Token)
}

// ClientConfig returns the configuration that Client uses.
func (n *Node) ClientConfig() client.Config {
	n.tb.Helper()
	l := n.Login
	config := client.Config{URL: n.URL(), User: l.User, Password: l.Password, Token: l.Token}
	if l.CA != "" {
		var err error
		if config.TLS, err = client.LoadTLS(l.CA, l.Certificate, l.Key); err != nil {
			n.tb.Fatal(err)
		}
	}
	return config
}

func (n *Node) scheme(plain string) string {
	if n.Login.CA != "" {
		return plain + "s://"
	}
	return plain + "://"
}
