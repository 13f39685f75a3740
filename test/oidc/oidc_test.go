//go:build oidc

// Package oidc tests logins by a real OpenID Connect provider, through real processes.
package oidc

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/oidc/issuer"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

// The long timeout keeps a busy machine from passing for an outage.
const (
	roles   = "admin_groups = [\"ops\"]\n reader_groups = [\"audit\"]\n application_groups = [\"apps\"]\n no_role_groups = [\"org:dev\"]\n"
	patient = roles + "timeout = \"60s\"\n"
	grants  = "queue \"ORDERS\" {}\nqueue \"PAYROLL\" {}\ngrant {\n groups = [\"sales\"]\n queues = [\"ORDERS\"]\n allow = [\"put\", \"get\"]\n}\n"
)

// site is a node with TLS and the file's administrator, and its provider.
type site struct {
	*ferrytest.Node
	t      *testing.T
	ca     *ferrytest.CertAuthority
	issuer *issuer.Issuer
}

func newSite(t *testing.T) site {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	many := []string{"apps", "sales"}
	for i := range 300 {
		many = append(many, fmt.Sprintf("one-of-the-many-groups-%d", i))
	}
	return site{n, t, ca, issuer.New(t, n.URL(), map[string][]string{
		"olga": {"ops"}, "rita": {"audit"}, "shop": {"apps", "sales"}, "idle": {"apps"}, "dev": {"org:dev"}, "guest": {"sales"},
		"admin": {"apps"}, "mqm": {"apps"}, "joiner": many,
	})}
}

func (s site) configure(settings, hcl string) {
	s.Configure(s.ca.HCL + s.issuer.Block(settings) + grants + hcl)
}

func startSite(t *testing.T, settings, hcl string) site {
	s := newSite(t)
	s.issuer.Start()
	s.configure(settings, hcl)
	s.Start()
	return s
}

func (s site) with(token string) *ferrytest.Node { return s.As(ferrytest.Login{Token: token}) }

func (s site) as(user string) *ferrytest.Node { return s.with(s.issuer.Token(user, "ferry")) }

// browser keeps cookies, and trusts the node and the provider.
type browser struct {
	*http.Client
	site site
}

func (s site) newBrowser() browser {
	jar, err := cookiejar.New(nil)
	must(s.t, err)
	config := s.ClientConfig().TLS
	ca, err := os.ReadFile(s.issuer.CA)
	must(s.t, err)
	config.RootCAs.AppendCertsFromPEM(ca)
	return browser{&http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}, s}
}

// call returns the status and the body, as one text.
func (b browser) call(method, path, token, body string) string {
	t := b.site.t
	t.Helper()
	request, err := http.NewRequestWithContext(testwait.Context(t), method, b.site.URL()+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Ferry-CSRF", "1")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := b.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return response.Status + " " + string(answer)
}

func (b browser) whoAmI(token string) string { return b.call(http.MethodGet, "/v1/login", token, "") }

func lacks(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			return fmt.Errorf("%q is not in: %s", want, text)
		}
	}
	return nil
}

func expect(t *testing.T, text string, wanted ...string) {
	t.Helper()
	if err := lacks(text, wanted...); err != nil {
		t.Error(err)
	}
}

func (s site) dial(user, token string) (*amqp.Session, *amqp.Conn, error) {
	conn, err := amqp.Dial(testwait.Context(s.t), s.AMQPURL(), &amqp.ConnOptions{TLSConfig: s.ClientConfig().TLS, SASLType: amqp.SASLTypePlain(user, token)})
	if err != nil {
		return nil, nil, err
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(testwait.Context(s.t), nil)
	return session, conn, err
}

func TestWhoMayDoWhat(t *testing.T) {
	s := startSite(t, patient, "grant {\n users = [\"admin\", \"mqm\", \"oidc:idle\"]\n queues = [\"PAYROLL\"]\n allow = [\"put\"]\n}\n")
	s.MQSC("SET AUTHREC OBJTYPE(QMGR) GROUP('org:dev') AUTHADD(CONNECT)\nSET AUTHREC PROFILE(PAYROLL) OBJTYPE(QUEUE) GROUP('org:dev') AUTHADD(PUT)")
	actions := []struct{ letter, method, path, body string }{
		{"l", "GET", "/v1/login", ""}, {"s", "GET", "/v1/status", ""}, {"a", "POST", "/v1/queues/ORDERS/clear", ""},
		{"o", "POST", "/v1/queues/ORDERS/messages", `{"text": "x"}`}, {"p", "POST", "/v1/queues/PAYROLL/messages", `{"text": "x"}`},
	}
	for user, want := range map[string]string{"olga": "lsaop", "rita": "ls", "shop": "lo", "idle": "lp", "dev": "lp", "guest": "", "admin": "l", "mqm": "l"} {
		got, token := "", s.issuer.Token(user, "ferry")
		for _, a := range actions {
			if answer := s.newBrowser().call(a.method, a.path, token, a.body); answer[0] == '2' {
				got += a.letter
			} else {
				expect(t, answer, "403 ", "oidc:"+user)
			}
		}
		if got != want {
			t.Errorf("%s may do %q, want %q", user, got, want)
		}
	}
	s.as("olga").MQSC("DEFINE QLOCAL(NEW)")
	audit, err := os.ReadFile(filepath.Join(s.Dir, "audit.log"))
	must(t, err)
	expect(t, string(audit), `"user":"oidc:olga"`)
}

func TestTokensThatProveNothingAreRefused(t *testing.T) {
	s := startSite(t, patient, "")
	other := issuer.New(t, s.URL(), s.issuer.Users)
	other.Keys = s.issuer.Keys
	good, reader := strings.Split(s.issuer.Token("olga", "ferry"), "."), strings.Split(s.issuer.Token("rita", "ferry"), ".")
	for want, token := range map[string]string{
		"is for the audience":            s.issuer.Token("olga", "payroll"),
		"different provider":             other.Start().Token("olga", "ferry"),
		"is not signed with a key":       good[0] + "." + good[1] + "." + reader[2],
		"unexpected signature algorithm": "eyJhbGciOiJub25lIn0." + good[1] + ".", // The header is {"alg":"none"}.
	} {
		expect(t, s.newBrowser().whoAmI(token), "401 ", want)
		if strings.Contains(s.Log(), token) {
			t.Error("a token is in the log")
		}
	}
}

func TestALongTokenIsASASLPassword(t *testing.T) {
	s := startSite(t, patient+"groups_claim = \"realm_access.roles\"\n user_claim = \"preferred_username\"", "")
	token := s.issuer.Token("joiner", "ferry")
	if len(token) < 16<<10 {
		t.Fatalf("the token has only %d bytes", len(token))
	}
	session, _, err := s.dial("admin", token) // The SASL name counts for nothing.
	must(t, err)
	sender, err := session.NewSender(testwait.Context(t), "ORDERS", nil)
	must(t, err)
	must(t, sender.Send(testwait.Context(t), amqp.NewMessage([]byte("order")), nil))
	expect(t, s.newBrowser().call("POST", "/v1/queues/ORDERS/get", token, ""), `"oidc:joiner"`)
	_, err = session.NewSender(testwait.Context(t), "PAYROLL", nil)
	expect(t, fmt.Sprint(err), "may not use PUT")
	_, _, err = s.dial("", s.issuer.Token("guest", "ferry"))
	expect(t, fmt.Sprint(err), "is in no group")
}

func TestConnectionsAndCookiesEndWithTheirToken(t *testing.T) {
	s := startSite(t, patient, "")
	s.MQSC("DEFINE QLOCAL(BACKOUT)\nALTER QLOCAL(ORDERS) BOTHRESH(1) BOQNAME(BACKOUT)")
	s.MustRun("held", "put", "ORDERS")
	b := s.newBrowser()
	var conn *amqp.Conn
	var token string
	s.issuer.Lifetime = 2
	testwait.Until(t, func() (err error) { // On a busy machine, the token may end before it is used.
		s.issuer.Lifetime++
		s.issuer.Save()
		token = s.issuer.Token("shop", "ferry")
		if err := lacks(b.call("POST", "/v1/login", "", fmt.Sprintf(`{"password": %q}`, token))+b.whoAmI(""), "204 ", "oidc:shop"); err != nil {
			return err
		}
		var session *amqp.Session
		if session, conn, err = s.dial("", token); err != nil {
			return err
		}
		receiver, err := session.NewReceiver(testwait.Context(t), "ORDERS", nil)
		if err == nil {
			_, err = receiver.Receive(testwait.Context(t), nil)
		}
		return err
	})
	testwait.Receive(t, conn.Done())
	expect(t, fmt.Sprint(conn.Err()), "log in again")
	expect(t, b.whoAmI(""), "401 ")
	expect(t, b.whoAmI(token), "401 ", "the token expired at")
	s.Await("", []string{"get", "ORDERS"}, "held") // The end of the token does not count against the message.
}

func TestOnlyAReloadThatChangesTheBlockEndsLogins(t *testing.T) {
	s := startSite(t, patient, "")
	token, b := s.issuer.Token("shop", "ferry"), s.newBrowser()
	_, conn, err := s.dial("", token)
	must(t, err)
	b.call("POST", "/v1/login", "", fmt.Sprintf(`{"password": %q}`, token))
	s.configure(patient, "queue \"MORE\" {}")
	s.MustRun("", "reload")
	expect(t, b.whoAmI(""), "200 ")
	_, err = conn.NewSession(testwait.Context(t), nil)
	must(t, err)

	s.configure("reader_groups = [\"sales\"]\n timeout = \"60s\"", "")
	s.MustRun("", "reload")
	testwait.Receive(t, conn.Done())
	expect(t, b.whoAmI(""), "401 ")
	expect(t, b.whoAmI(token), `"reader"`)

	s.Configure(s.ca.HCL + grants)
	s.MustRun("", "reload")
	expect(t, b.whoAmI(token), "401 ")
}

func TestKeysRotate(t *testing.T) {
	s := startSite(t, patient, "")
	b, unused := s.newBrowser(), s.issuer.Token("rita", "ferry")
	expect(t, b.whoAmI(s.issuer.Token("olga", "ferry")), "200 ")
	s.issuer.Stop()
	s.issuer.ReplaceKey()
	token := s.issuer.Start().Token("olga", "ferry")
	testwait.Until(t, func() error { return lacks(b.whoAmI(token), "200 ") })
	testwait.Until(t, func() error { return lacks(b.whoAmI(unused), "401 ", "is not signed with a key") })
}

func TestAProviderThatIsDownOrSlow(t *testing.T) {
	s := newSite(t)
	b, token, later := s.newBrowser(), s.issuer.Start().Token("olga", "ferry"), s.issuer.Token("rita", "ferry")
	s.issuer.Stop()
	s.configure(roles, "")
	s.Start()
	for range 60 { // That is more than an address may fail.
		expect(t, b.whoAmI(token), "502 ", "the oidc login provider is unavailable")
	}
	s.with(token).Expect("", "browse ORDERS", 1, "the oidc login provider is unavailable")
	_, _, err := s.dial("", token)
	expect(t, fmt.Sprint(err), "the oidc login provider is unavailable")
	s.Await("", []string{"status"}, "the oidc login provider was unavailable", "connection refused")

	s.issuer.Start().Signal(syscall.SIGSTOP)
	testwait.Until(t, func() error {
		expect(t, b.whoAmI(token), "502 ")
		return lacks(b.call("GET", "/v1/status", s.Login.Token, ""), "did not answer within 3s")
	})
	s.issuer.Signal(syscall.SIGCONT)
	testwait.Until(t, func() error { return lacks(b.whoAmI(token), "200 ") })
	if status := s.MustRun("", "status"); strings.Contains(status, "login provider") {
		t.Errorf("the warning remains:\n%s", status)
	}
	s.issuer.Stop()
	expect(t, b.whoAmI(later), "200 ")
}

func TestAProviderWhoseCertificateIsNotTrustedIsUnavailable(t *testing.T) {
	s := newSite(t)
	s.issuer.Start().CA = s.Login.CA
	s.configure(patient, "")
	s.Start()
	expect(t, s.newBrowser().whoAmI(s.issuer.Token("olga", "ferry")), "502 ")
	s.AwaitLog("certificate signed by unknown authority")
}

func TestANodeWithOnlyAProviderHasUsers(t *testing.T) {
	s := newSite(t)
	s.Login.Token = s.issuer.Start().Token("olga", "ferry")
	tls := fmt.Sprintf("tls {\n directory = %q\n}\n", s.ca.Dir)
	s.Configure(tls + s.issuer.Block(patient))
	s.Start()
	expect(t, s.newBrowser().whoAmI(""), "401 ")
	if _, _, err := s.dial("anybody", "anything"); err == nil {
		t.Error("AMQP admits anybody")
	}
	s.Configure(tls)
	s.Expect("", "reload", 1, "would let everybody in")
}

func TestChannelRulesAndOwnersKnowTheProvidersUsers(t *testing.T) {
	s := startSite(t, patient, "")
	s.MQSC(`ALTER QMGR CHLAUTH(ENABLED)
		SET AUTHREC PROFILE(PAYROLL) OBJTYPE(QUEUE) PRINCIPAL('clerk') AUTHADD(PUT)
		SET CHLAUTH(*) TYPE(USERMAP) CLNTUSER('oidc:shop') MCAUSER('clerk')
		SET CHLAUTH(*) TYPE(USERMAP) CLNTUSER('idle') MCAUSER('clerk')
		SET CHLAUTH(*) TYPE(BLOCKUSER) USERLIST('rita')`)
	s.as("shop").Expect("x", "put PAYROLL", 0)
	s.as("shop").Expect("x", "put ORDERS", 1, `mapped to "clerk"`)
	s.as("idle").Expect("x", "put PAYROLL", 1, "may not use PUT")
	expect(t, s.newBrowser().whoAmI(s.issuer.Token("rita", "ferry")), "403 ", "BLOCKUSER")

	session, _, err := s.dial("", s.issuer.Token("admin", "ferry"))
	must(t, err)
	receiver, err := session.NewReceiver(testwait.Context(t), "", &amqp.ReceiverOptions{DynamicAddress: true})
	must(t, err)
	queue, _, _ := strings.Cut(receiver.Address(), "@")
	expect(t, s.MQSC("DISPLAY QLOCAL('"+queue+"') OWNER"), "OWNER(oidc:admin)")
}

func TestAStandbyChecksTokens(t *testing.T) {
	t.Parallel()
	is := issuer.New(t, "https://127.0.0.1", map[string][]string{"olga": {"ops"}, "shop": {"apps"}}).Start()
	group := ferrytest.NewGroup(t, "QM1", 3)
	for _, n := range group.Nodes {
		n.Login.Token = is.Token("olga", "ferry")
	}
	standby := group.Configure(is.Block(patient)).Nodes[0]
	standby.Start() // Alone, it cannot become active.
	b := browser{http.DefaultClient, site{Node: standby, t: t}}
	for token, want := range map[string]string{"": "401 ", is.Token("shop", "ferry"): "403 ", standby.Login.Token: "200 "} {
		expect(t, b.call("GET", "/metrics", token, ""), want)
	}
}

func TestAFullRepositoryRelaysForAProvidersAdministrator(t *testing.T) {
	t.Parallel()
	is := issuer.New(t, "https://127.0.0.1", map[string][]string{"olga": {"ops"}, "rita": {"audit"}}).Start()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, is.Block(patient))
	as := func(user string) *ferrytest.Node { return nodes[0].As(ferrytest.Login{Token: is.Token(user, "ferry")}) }
	as("olga").Expect("DEFINE QLOCAL(NEW)", "mqsc --member QM2", 0)
	if output, code := as("rita").Run("DELETE QLOCAL(NEW)", "mqsc", "--member", "QM2"); code == 0 {
		t.Errorf("a reader has deleted a queue: %s", output)
	}
	audit, err := os.ReadFile(filepath.Join(nodes[1].Dir, "audit.log"))
	must(t, err)
	expect(t, string(audit), `"user":"oidc:olga"`)
}
