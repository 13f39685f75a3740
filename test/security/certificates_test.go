//go:build security

package security

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// awaitHost waits until the node's certificate has the host, or lacks it.
func awaitHost(t *testing.T, n *ferrytest.Node, host string, want bool) {
	t.Helper()
	testwait.Until(t, func() error {
		conn, err := tls.Dial("tcp", ferrytest.Loopback(n.HTTPPort), n.ClientConfig().TLS)
		if err != nil {
			return err
		}
		defer conn.Close()
		if has := conn.VerifyHostname(host) == nil; has != want {
			return fmt.Errorf("it has %s: %t", host, has)
		}
		return nil
	})
}

func securedMetrics(t *testing.T, n *ferrytest.Node) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL()+"/metrics", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+n.Login.Token)
	response, err := (&http.Transport{TLSClientConfig: n.ClientConfig().TLS, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(t, err)
	return string(page)
}

func copyTLSFiles(t *testing.T, from, to string, names ...string) {
	t.Helper()
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(from, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(to, name), content, 0o600))
	}
}

func TestARenewalLocksNobodyOut(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n, renew := ca.StartCluster(1, 1, "")[0], "tls node QM1 --dir "+ca.Dir
	n.Expect("", renew+" --host old.example,mq1.example", 0)
	n.Expect("", renew, 0, "Kept", "--host old.example,mq1.example", "--full")
	n.Stop()
	awaitHost(t, n.Start(), "old.example", true)
	n.Expect("", renew+" --drop-host old.example", 0, "--host mq1.example")
	awaitHost(t, n, "old.example", false)

	// A second copy of the authority knows nothing of the earlier certificate.
	for flags, cause := range map[string]string{"--full": "lacks mq1.example", "--host mq1.example": "full repository"} {
		copied := t.TempDir()
		copyTLSFiles(t, ca.Dir, copied, "ca.pem", "ca.key")
		n.Expect("", "tls node QM1 --dir "+copied+" "+flags, 0)
		copyTLSFiles(t, copied, ca.Dir, "QM1.key", "QM1.pem")
		n.AwaitLog(cause)
		n.Expect("REFRESH SECURITY TYPE(SSL)", "mqsc", 10, cause)
		n.Expect("", "reload", 1, cause)
		n.Expect("", "status", 0, "old certificates stay in use", cause)
		n.Expect("", "doctor", 10, cause)
		awaitHost(t, n, "mq1.example", true)
	}
}

func TestARevokedUserLosesItsConnections(t *testing.T) {
	n, ca := startSecured(t, `user "ann" { role = "admin" }`, "DEF QL(Q)")
	files, earlier := ca.Issue(certs.Request{Name: "ann"}), t.TempDir()
	copyTLSFiles(t, ca.Dir, earlier, "ann.pem", "ann.key")
	ann := n.As(ferrytest.Login{Certificate: filepath.Join(earlier, "ann.pem"), Key: filepath.Join(earlier, "ann.key")})
	n.Expect("", "tls user ann --dir "+ca.Dir, 0)
	renewed := n.As(ferrytest.Login{Certificate: files.Certificate, Key: files.Key})
	conn, err := dial(t, ann)
	must(t, err)
	open := ann.Client()
	_, err = open.WhoAmI(t.Context())
	must(t, err)

	n.Expect("", "tls revoke Ann2 --dir "+ca.Dir, 1, "--force")
	n.Expect("", "tls revoke ann --dir "+ca.Dir, 0, "revoked.crl", "password and tokens")
	testwait.Receive(t, conn.Done())
	if _, err := open.WhoAmI(t.Context()); err == nil {
		t.Error("an open HTTP connection still serves ann")
	}
	if _, err := session(t, renewed); err == nil {
		t.Error("the renewed certificate logs in over AMQP")
	}
	renewed.Await("", []string{"status"}, "may be revoked")
	n.AwaitLog(`"ann" is revoked`)
	const retries = 10
	for range retries {
		renewed.Expect("", "status", 1)
		_, _ = session(t, renewed)
	}
	if logged := strings.Count(n.Log(), "is revoked"); logged >= retries {
		t.Errorf("the retries are logged %d times", logged)
	}

	must(t, os.Remove(filepath.Join(ca.Dir, "revoked.crl")))
	n.Await("", []string{"status"}, "has gone")
	n.Stop()
	n.Start()
	ann.Expect("", "status", 1)
	copyTLSFiles(t, n.Dir, ca.Dir, "tls-in-use.pem")
	must(t, os.Rename(filepath.Join(ca.Dir, "tls-in-use.pem"), filepath.Join(ca.Dir, "revoked.crl")))
	n.Expect("", "tls user ann --dir "+ca.Dir, 0)
	renewed.Expect("", "status", 0)
}

func TestARevokedMemberIsCutOffUntilItHasANewCertificate(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 2, "")
	for i, n := range nodes {
		n.MQSC(fmt.Sprintf("DEF QL(AT%d)", i))
		startChannel(nodes[1-i], n, "", "")
		nodes[1-i].MustRun("before", "put", fmt.Sprint("AT", i), "--qmgr", n.Name)
		n.AwaitDepth(fmt.Sprint("AT", i), 1)
	}
	nodes[0].Expect("", "tls revoke QM2 --dir "+ca.Dir, 0, "gossip key")
	for _, n := range nodes {
		n.AwaitMQSC("DIS CHS(QM*) ALL", "RETRYING", `"QM2" is revoked`)
	}
	nodes[1].Await("", []string{"status"}, "so other queue managers refuse QM2")
	nodes[0].Expect("", "status --member QM2", 1)
	nodes[0].Await("", []string{"doctor"}, "needs another certificate")
	for i, n := range nodes {
		nodes[1-i].MustRun("after", "put", fmt.Sprint("AT", i), "--qmgr", n.Name)
		if nodes[1-i].Depth(n.Name) == 0 || n.Depth(fmt.Sprint("AT", i)) != 1 {
			t.Errorf("a message has left for %s", n.Name)
		}
	}
	nodes[0].Expect("", "tls node QM2 --dir "+ca.Dir, 0, "revoked.crl")
	for i, n := range nodes {
		n.AwaitDepth(fmt.Sprint("AT", i), 2)
	}
}

func TestExpiryIsAnnouncedAndThenNamedAtBothEnds(t *testing.T) {
	n, ca := startSecured(t, "", "")
	other := ca.Enroll(ferrytest.NewNode(t, "QM2"), false)
	other.Configure(ca.HCL)
	other.Start().Expect("", "doctor", 0)
	n.Expect("", "tls node QM1 --days 29 --dir "+ca.Dir, 0)
	n.Await("", []string{"status"}, `"QM1" expires on`, "ferry tls node QM1")
	n.Expect("", "doctor", 10, "expires on")
	if page := securedMetrics(t, n); !strings.Contains(page, `ferry_security_warnings{subject="certificates"} 1`) {
		t.Error(page)
	}
	// These channels keep making new connections.
	startChannel(n, other, "SSLPEER('CN=NOBODY')", "")
	startChannel(other, n, "SSLPEER('CN=NOBODY')", "")

	// A slow machine may come to a certificate only after its end, and then needs one that lasts longer.
	lifetime := time.Second
	testwait.Until(t, func() error {
		lifetime *= 2
		issued, err := certs.Issue(ca.Dir, certs.Request{Name: "QM1", QMgr: true, Lifetime: lifetime})
		must(t, err)
		n.Run("REFRESH SECURITY TYPE(SSL)", "mqsc")
		if !strings.Contains(n.Log(), `expires="`+certs.Moment(issued.Expires)) {
			return fmt.Errorf("a certificate for %v was not loaded", lifetime)
		}
		return nil
	})
	const cause = `"QM1" expired on`
	other.AwaitMQSC("DIS CHS(QM2.QM1) LASTERR", cause)
	other.AwaitLog("expired on")
	n.AwaitLog(cause + " ")
	n.Expect("", "status", 1, cause, "ferry tls node")
	n.Expect("", "tls node QM1 --dir "+ca.Dir, 0)
	n.Await("", []string{"status"}, "Queue manager QM1")

	issued, err := certs.Issue(ca.Dir, certs.Request{Name: "admin", Lifetime: -time.Minute})
	must(t, err)
	n.As(ferrytest.Login{Certificate: issued.Certificate, Key: issued.Key}).Expect("", "status", 1, `"admin" expired on`, "ferry tls user")
}

func TestTheActiveInstanceReportsAStandbysCertificate(t *testing.T) {
	t.Parallel()
	ca, group, own := ferrytest.NewCertAuthority(t), ferrytest.NewGroup(t, "QM1", 3), t.TempDir()
	for _, n := range group.Nodes {
		ca.Enroll(n, false)
	}
	active := group.Configure(ca.HCL).Start().AwaitHealthy()
	standby := group.Nodes[(active+1)%3]
	copyTLSFiles(t, ca.Dir, own, "ca.pem", "ca.key", "gossip.keys")
	standby.Expect("", "tls node QM1 --days 5 --dir "+own, 0)
	group.Configure(strings.Replace(ca.HCL, fmt.Sprintf("%q", ca.Dir), fmt.Sprintf("%q", own), 1))
	standby.Stop()
	standby.Start()
	group.Nodes[active].Await("", []string{"status"}, "at instance "+ferrytest.InstanceName((active+1)%3), "expires on")
}
