package security

import (
	"errors"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestEachWayOfLoggingInAtEachDoor(t *testing.T) {
	n, ca := startSecured(t, user("ann", `role = "reader"`), "")
	certificate := func(r *ferrytest.CertAuthority, request certs.Request) ferrytest.Login {
		files := r.Issue(request)
		return ferrytest.Login{Certificate: files.Certificate, Key: files.Key}
	}
	for name, c := range map[string]struct {
		login ferrytest.Login
		user  string
	}{
		"password":                      {ferrytest.Login{User: "ann", Password: password}, "ann"},
		"token":                         {n.Login, "admin"},
		"certificate":                   {certificate(ca, certs.Request{Name: "ann"}), "ann"},
		"nothing":                       {},
		"wrong password":                {login: ferrytest.Login{User: "ann", Password: "wrong"}},
		"unknown user":                  {login: ferrytest.Login{User: "bob", Password: password}},
		"another's token":               {login: ferrytest.Login{User: "ann", Password: n.Login.Token}},
		"certificate of no user":        {login: certificate(ca, certs.Request{Name: "bob"})},
		"queue manager's certificate":   {login: certificate(ca, certs.Request{Name: "admin", QMgr: true})},
		"another authority's signature": {login: certificate(ferrytest.NewCertAuthority(t), certs.Request{Name: "admin"})},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.login.CA = ""
			config := n.As(c.login).ClientConfig()
			web, err := client.New(config)
			must(t, err)
			if who, err := web.WhoAmI(t.Context()); who.User != c.user || (err == nil) != (c.user != "") {
				t.Errorf("HTTP: %+v, %v", who, err)
			}
			if _, err := session(t, n.As(c.login)); (err == nil) != (c.user != "") {
				t.Errorf("AMQP: %v", err)
			}
		})
	}
}

func TestErrorsSayHowToConnect(t *testing.T) {
	n, _ := startSecured(t, "", "")
	n.As(ferrytest.Login{}).Expect("", "status", 1, "log in", "FERRY_TOKEN")
	n.Expect("", "status --url "+strings.Replace(n.URL(), "https", "http", 1), 1, "uses TLS", "https://")
	n.Expect("", "status --ca "+ferrytest.NewCertAuthority(t).Dir+"/ca.pem", 1, "--ca")
}

func TestCookiesLastUntilLogoutOrANewPassword(t *testing.T) {
	n, ca := startSecured(t, user("ann", `role = "reader"`), "")
	for _, base := range []string{"/v1", "/ibmmq/rest/v2"} {
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: n.ClientConfig().TLS}}
		expect := func(method, body string, want int) []*http.Cookie {
			t.Helper()
			r, err := http.NewRequestWithContext(t.Context(), method, n.URL()+base+"/login", strings.NewReader(body))
			must(t, err)
			r.Header.Set("Ferry-CSRF", "1")
			answer, err := browser.Do(r)
			must(t, err)
			answer.Body.Close()
			if answer.StatusCode != want {
				t.Fatalf("%s %s: %s", method, base, answer.Status)
			}
			return answer.Cookies()
		}
		const login = `{"username": "ann", "password": "` + password + `"}`
		expect("POST", `{"username": "ann", "password": "no"}`, 401)
		cookies := expect("POST", login, 204)
		if c := cookies[0]; !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || (c.Name == "LtpaToken2") == (base == "/v1") {
			t.Errorf("the cookie is %v", c)
		}
		expect("GET", "", 200)
		expect("DELETE", "", 204)
		home, _ := http.NewRequest(http.MethodGet, n.URL(), nil)
		jar.SetCookies(home.URL, cookies)
		expect("GET", "", 401)
		expect("POST", login, 204)
		n.Configure(ca.HCL + `user "ann" { role = "reader" }`)
		n.MustRun("", "reload")
		expect("GET", "", 401)
		n.Configure(ca.HCL + user("ann", `role = "reader"`))
		n.MustRun("", "reload")
	}
}

func TestGuessesAreSlowedAndHoldUpNoToken(t *testing.T) {
	n, _ := startSecured(t, user("ann", `role = "reader"`), "")
	as(n, "ann").MustRun("", "status")
	guesser := n.As(ferrytest.Login{User: "ann", Password: "guess"}).Client()
	var guessing sync.WaitGroup
	var throttled atomic.Int32
	for range 40 {
		guessing.Go(func() {
			_, err := guesser.WhoAmI(t.Context())
			if refusal, _ := errors.AsType[*client.Error](err); refusal != nil && refusal.Status == http.StatusTooManyRequests {
				throttled.Add(1)
			}
		})
	}
	guessing.Wait()
	if throttled.Load() < 20 {
		t.Errorf("only %d of 40 guesses were turned away unread", throttled.Load())
	}
	n.MustRun("", "status")
	testwait.Until(t, func() error { _, err := as(n, "ann").Client().WhoAmI(t.Context()); return err })
}

func TestChangesAreAuditedAndNoSecretIsShown(t *testing.T) {
	const secret = "hunter2"
	n, _ := startSecured(t, user("ann", `role = "admin"`), "")
	as(n, "ann").MQSC("DEF QL(Q) MAXDEPTH(7)\nALTER QL(Q) MAXDEPTH(8)\nSET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP('g') AUTHADD(PUT,GET)\n" +
		"DEF CHL(C) CHLTYPE(SDR) CONNAME('127.0.0.1(1)') XMITQ(Q) PASSWORD('" + secret + "')\nDEF AUTHINFO(I) LDAPPWD('" + secret + "')")
	n.MustRun("", "backup", filepath.Join(t.TempDir(), "b"))
	n.As(ferrytest.Login{User: password, Password: secret}).Expect("", "status", 1, "is wrong")
	audit, err := os.ReadFile(filepath.Join(n.Dir, "audit.log"))
	must(t, err)
	for _, want := range []string{`"set":"MAXDEPTH(8)","user":"ann","was":"MAXDEPTH(7)"`, "SET AUTHREC AUTHADD(PUT,GET) GROUP(g)", `"POST /v1/backup"`, `"from":"127.0.0.1:`} {
		if !strings.Contains(string(audit), want) {
			t.Errorf("the audit log lacks %s:\n%s", want, audit)
		}
	}
	shown := string(audit) + n.Log() + n.MustRun("", "dump") + n.MustRun("", "status", "--json") + n.MustRun("DIS CHL(C)\nDIS AUTHINFO(I)", "mqsc")
	for _, text := range []string{secret, password, passwordHash(), n.Login.Token} {
		if strings.Contains(shown, text) {
			t.Errorf("%q is shown", text)
		}
	}
}
