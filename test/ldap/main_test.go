//go:build ldap

package ldap

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	password    = "correct horse"
	wrong       = "the user, password or token is wrong"
	unavailable = "the ldap login provider is unavailable"
	inNoGroup   = "is in no group that may use this queue manager"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

// site is a directory, and a queue manager that uses it. They have different certificate authorities.
type site struct {
	*ferrytest.Node
	t           *testing.T
	slapd       *slapd
	directoryCA *ferrytest.CertAuthority
	ca          *ferrytest.CertAuthority
}

// newSite marks the test as parallel, and starts the directory, with the entries of addCompany.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, ca: ferrytest.NewCertAuthority(t), directoryCA: ferrytest.NewCertAuthority(t)}
	s.slapd = startSlapd(t, s.directoryCA, "").addCompany()
	s.Node = s.ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	s.Env = []string{"LDAP_PASSWORD=" + servicePassword}
	return s
}

// block are settings of an ldap block, as HCL. A blank one is left out.
type block map[string]string

func quoted(text string) string { return fmt.Sprintf("%q", text) }

func list(texts ...string) string { return `["` + strings.Join(texts, `", "`) + `"]` }

// file returns a configuration in which sales may use ORDERS. The timeout is long enough for a loaded machine.
func (s *site) file(changes block) string {
	settings := block{
		"servers": list(s.slapd.ldaps()), "ca": quoted(s.slapd.tls.CA), "timeout": `"60s"`,
		"bind_dn": quoted(serviceAccount), "bind_password": `env("LDAP_PASSWORD")`, "user_base": quoted(people), "group_base": quoted(groups),
		"admin_groups": list("CN=MQ-Admins, " + groups), "application_groups": list(groupDN("mq-apps")), "reader_groups": list(groupDN("mq-readers")),
	}
	maps.Copy(settings, changes)
	var hcl strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if settings[name] != "" {
			fmt.Fprintf(&hcl, "  %s = %s\n", name, settings[name])
		}
	}
	return s.ca.HCL + "ldap {\n" + hcl.String() + `}
queue "ORDERS" {}
grant {
  groups = ["sales"]
  queues = ["ORDERS"]
  allow  = ["put", "get"]
}
`
}

// start starts the queue manager, with the shortest delay after a failed login.
func (s *site) start(changes block) *site {
	s.Configure(s.file(changes))
	s.Start().MQSC("DEFINE AUTHINFO(QUICK) AUTHTYPE(IDPWOS) FAILDLAY(0)\nALTER QMGR CONNAUTH(QUICK)")
	return s
}

func (s *site) reload(changes block) {
	s.t.Helper()
	s.Configure(s.file(changes))
	s.MustRun("", "reload")
}

func (s *site) as(name string) *ferrytest.Node {
	return s.As(ferrytest.Login{User: name, Password: password})
}

func (s *site) newRequest(method, path, body string) *http.Request {
	request, err := http.NewRequestWithContext(testwait.Context(s.t), method, s.URL()+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Ferry-CSRF", "1")
	return request
}

// putWith puts to ORDERS by one HTTP request, and returns the status and the body of the answer.
func (s *site) putWith(name, secret string) string {
	s.t.Helper()
	request := s.newRequest(http.MethodPost, "/v1/queues/ORDERS/messages", `{"text": "order"}`)
	request.SetBasicAuth(name, secret)
	web := http.Client{Transport: &http.Transport{TLSClientConfig: s.ClientConfig().TLS, DisableKeepAlives: true}}
	response, err := web.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(s.t, err)
	return fmt.Sprintf("HTTP %d %s", response.StatusCode, answer)
}

func (s *site) put(name string) string {
	s.t.Helper()
	return s.putWith(name, password)
}

// Texts in what put returns.
const (
	accepted = "HTTP 20"
	noRight  = "may not use PUT"
)

func has(text, wanted string) error {
	if !strings.Contains(text, wanted) {
		return fmt.Errorf("got %q, want %q in it", text, wanted)
	}
	return nil
}

// expectPuts checks what each user's put is answered.
func (s *site) expectPuts(answers map[string]string) {
	s.t.Helper()
	for name, wanted := range answers {
		if err := has(s.put(name), wanted); err != nil {
			s.t.Errorf("a put by %q: %v", name, err)
		}
	}
}

// awaitPut repeats a put until it gets the answer.
func (s *site) awaitPut(name, wanted string) {
	s.t.Helper()
	testwait.UntilSlowly(s.t, func() error { return has(s.put(name), wanted) })
}

func (s *site) dial(name string) (*amqp.Conn, error) {
	conn, err := amqp.Dial(testwait.Context(s.t), s.AMQPURL(), &amqp.ConnOptions{TLSConfig: s.ClientConfig().TLS, SASLType: amqp.SASLTypePlain(name, password)})
	if err == nil {
		s.t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (s *site) connect(name string) *amqp.Conn {
	s.t.Helper()
	conn, err := s.dial(name)
	must(s.t, err)
	_, err = conn.NewSession(testwait.Context(s.t), nil)
	must(s.t, err)
	return conn
}

// send puts to ORDERS over AMQP.
func (s *site) send(conn *amqp.Conn) error {
	session, err := conn.NewSession(testwait.Context(s.t), nil)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(testwait.Context(s.t), "ORDERS", nil)
	if err != nil {
		return err
	}
	return sender.Send(testwait.Context(s.t), &amqp.Message{Value: "order"}, nil)
}

func (s *site) awaitEnd(conn *amqp.Conn) {
	s.t.Helper()
	testwait.Receive(s.t, conn.Done())
}
