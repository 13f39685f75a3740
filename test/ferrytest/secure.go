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

// CertAuthority is a certificate authority for a test, with an administrator's token.
type CertAuthority struct {
	Dir string
	// HCL has the tls block, and the user admin.
	HCL string

	tb    testing.TB
	token string
}

// NewCertAuthority creates a certificate authority in a temporary directory.
func NewCertAuthority(tb testing.TB) *CertAuthority {
	tb.Helper()
	made := regexp.MustCompile(`(?s)FERRY_TOKEN=(\S+).*"(.+)"`).FindStringSubmatch(runOffline(tb, "", "token"))
	token, hash := made[1], made[2]
	ca := &CertAuthority{Dir: filepath.Join(tb.TempDir(), "tls"), tb: tb, token: token}
	ca.HCL = fmt.Sprintf("tls {\n directory = %q\n}\nuser \"admin\" {\n role = \"admin\"\n tokens = [%q]\n}\n", ca.Dir, hash)
	Must(tb, certs.Init(ca.Dir))
	return ca
}

// runOffline runs a command that needs no queue manager.
func runOffline(tb testing.TB, input, command string) string {
	tb.Helper()
	return (&Node{tb: tb}).MustRun(input, command)
}

// Issue makes a certificate that lasts a year, and so causes no warning.
func (ca *CertAuthority) Issue(request certs.Request) certs.Files {
	ca.tb.Helper()
	request.Lifetime, request.DropFull = 365*24*time.Hour, !request.Full
	issued, err := certs.Issue(ca.Dir, request)
	Must(ca.tb, err)
	return issued.Files
}

// Enroll gives a node a certificate, and has its clients log in as the administrator. The node's configuration must
// include ca.HCL.
func (ca *CertAuthority) Enroll(n *Node, full bool) *Node {
	ca.tb.Helper()
	n.Login = Login{CA: ca.Issue(certs.Request{Name: n.Name, QMgr: true, Full: full}).CA, Token: ca.token}
	return n
}

// ThreeHosts prepares a node for configs/three-hosts/node.hcl, whose administrator has a password.
func (ca *CertAuthority) ThreeHosts(n *Node) {
	ca.tb.Helper()
	hash := strings.TrimSpace(runOffline(ca.tb, "secret\r\n", "password"))
	n.Login = Login{CA: ca.Enroll(n, true).Login.CA, User: "admin", Password: "secret"}
	n.Env = append(n.Env, "FERRY_TLS="+ca.Dir, "FERRY_ADMIN_HASH="+hash)
}

// StartCluster is like the function StartCluster, with TLS and users.
func (ca *CertAuthority) StartCluster(members, fulls int, hcl string) []*Node {
	ca.tb.Helper()
	return startCluster(ca.tb, members, fulls, ca.HCL+hcl, func(n *Node, full bool) { ca.Enroll(n, full) })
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
