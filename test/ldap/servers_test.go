//go:build ldap

package ldap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// expectOutage checks that a login is refused as unchecked, and that status gives the cause.
func (s *site) expectOutage(cause string) {
	s.t.Helper()
	s.expectPuts(map[string]string{"shop": unavailable})
	output, _ := s.Run("", "status")
	must(s.t, has(output, cause))
}

func TestPasswordsGoOnlyOverVerifiedTLS(t *testing.T) {
	s := newSite(t).start(nil)
	for _, server := range []string{s.slapd.ldaps(), s.slapd.startTLS()} {
		s.reload(block{"servers": list(server), "ca": quoted(s.Login.CA)})
		s.expectOutage("unknown authority")
		s.reload(block{"servers": list(server), "ca": ""})
		s.expectOutage("unknown authority")
	}
	s.reload(block{"servers": list(strings.Replace(s.slapd.startTLS(), "ldap:", "ldaps:", 1))})
	s.expectOutage("no TLS connection")
	if binds := s.slapd.binds(serviceAccount); binds > 0 {
		t.Fatalf("the server got %d binds", binds)
	}
	s.reload(block{"servers": list(s.slapd.startTLS())})
	s.expectPuts(map[string]string{"shop": accepted})
	for line := range strings.Lines(s.slapd.log()) {
		if strings.Contains(line, "mech=SIMPLE") && strings.HasSuffix(line, " ssf=0\n") {
			t.Errorf("a bind was in the clear: %s", line)
		}
	}
}

func TestAServerThatDemandsACertificate(t *testing.T) {
	s := newSite(t)
	s.slapd = startSlapd(t, s.directoryCA, "TLSVerifyClient demand").addCompany()
	s.start(nil).expectOutage(s.slapd.ldaps())
	own := s.directoryCA.Issue(certs.Request{Name: "ferry"})
	s.reload(block{"certificate": quoted(own.Certificate), "key": quoted(own.Key)})
	s.expectPuts(map[string]string{"shop": accepted})
}

func TestMistakesInTheBlockAreNamed(t *testing.T) {
	s := newSite(t).start(block{"bind_password": `"a stale secret"`})
	s.expectOutage("the service account")
	s.reload(block{"user_base": quoted("ou=nobody," + suffix)})
	s.expectOutage("No Such Object")
	if strings.Contains(s.Log()+s.auditLog(), "a stale secret") {
		t.Error("bind_password is shown")
	}
}

func TestFailover(t *testing.T) {
	s := newSite(t)
	second := startSlapd(t, s.directoryCA, "").addCompany()
	closed := "ldaps://" + ferrytest.Loopback(ferrytest.FreePort(t))
	s.start(block{"servers": list(closed, s.slapd.ldaps(), second.startTLS())})
	s.expectPuts(map[string]string{"shop": accepted})
	resume := s.slapd.hang()
	s.expectPuts(map[string]string{"ann": accepted})
	resume()
	second.stop()
	s.expectPuts(map[string]string{"till": noRight})
}

func TestADirectoryThatIsDownOrHangs(t *testing.T) {
	for name, server := range map[string]func(*slapd) string{"ldaps": (*slapd).ldaps, "StartTLS": (*slapd).startTLS} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.start(block{"servers": list(server(s.slapd)), "timeout": "", "recheck": `"100ms"`})
			s.awaitPut("ann", accepted)
			open := s.connect("ann")

			resume := s.slapd.hang()
			s.expectPuts(map[string]string{"shop": "MQRC_HOST_NOT_AVAILABLE"})
			// A login that had waited for the server would report its time limit.
			testwait.UntilSlowly(t, func() error {
				s.expectPuts(map[string]string{"shop": unavailable})
				if status, _ := s.Run("", "status"); strings.Contains(status, "did not answer within") || !strings.Contains(status, "it does not answer") {
					return fmt.Errorf("the login has waited: %s", status)
				}
				return nil
			})
			conn, err := s.dial("shop")
			if err == nil {
				s.awaitEnd(conn)
				err = conn.Err()
			}
			must(t, has(fmt.Sprint(err), unavailable))
			s.MustRun("order", "put", "ORDERS") // That is the file's administrator.
			resume()
			s.awaitPut("shop", accepted)

			s.slapd.stop()
			s.as("rob").Await("", []string{"status"}, unavailable)
			s.AwaitLog("their connections stay open")
			must(t, s.send(open))
			s.slapd.start()
			s.awaitPut("till", noRight)
			must(t, s.send(open))
		})
	}
}

func TestAStandbyLetsUsersThroughToTheActiveInstance(t *testing.T) {
	s := newSite(t)
	g := ferrytest.NewGroup(t, "QM1", 3)
	for _, n := range g.Nodes {
		n.Env, n.Login = s.Env, s.Login
	}
	g.Configure(s.file(block{"allow_authinfo": "true", "user_base": ""})).Start()
	g.Nodes[g.AwaitHealthy()].MQSC(s.authInfo("USRFIELD(uid)") + "\nALTER QMGR CONNAUTH(USE.LDAP)")
	g.Nodes[g.AwaitHealthy()].MustRun("", "replication", "switchover")
	g.AwaitHealthy()
	for _, n := range g.Nodes {
		n.As(ferrytest.Login{User: "shop", Password: password}).MustRun("order", "put", "ORDERS")
	}
}
