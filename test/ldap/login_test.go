//go:build ldap

package ldap

import (
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestWhoMayDoWhat(t *testing.T) {
	s := newSite(t).start(nil)
	for _, row := range []struct {
		user                    string
		puts, displays, changes bool
	}{
		{"ann", true, true, true},
		{"shop", true, false, false},
		{"till", false, false, false},
		{"rob", false, true, false},
		{"eve", false, false, false},
		{"nobody", false, false, false},
	} {
		succeeds := func(input string, args ...string) bool {
			_, code := s.as(row.user).Run(input, args...)
			return code == 0
		}
		conn, err := s.dial(row.user)
		for action, result := range map[string][2]bool{
			"put over HTTP":        {has(s.put(row.user), accepted) == nil, row.puts},
			"put over AMQP":        {err == nil && s.send(conn) == nil, row.puts},
			"put by the command":   {succeeds("order", "put", "ORDERS"), row.puts},
			"display the channels": {succeeds("DISPLAY CHANNEL(SYSTEM.DEF.SENDER)", "mqsc"), row.displays},
			"alter a queue":        {succeeds("ALTER QLOCAL(ORDERS) DESCR('new')", "mqsc"), row.changes},
		} {
			if result[0] != result[1] {
				t.Errorf("%s may %s: got %t", row.user, action, result[0])
			}
		}
	}
	s.AwaitDepth("ORDERS", 6)
	s.expectPuts(map[string]string{"eve": inNoGroup, "till": "PRINCIPAL('ldap:till')"})
	must(t, has(s.auditLog(), `"user":"ldap:Ann"`))
}

func (s *site) auditLog() string {
	audit, err := os.ReadFile(filepath.Join(s.Dir, "audit.log"))
	must(s.t, err)
	return string(audit)
}

func TestNamesStayText(t *testing.T) {
	s := newSite(t)
	odd := []string{`a*(b)\c`, `O'Neil, Pat+"x"`, "Zoë"}
	members := []string{userDN("shop")}
	for _, name := range odd {
		members = append(members, s.slapd.addUser(name))
	}
	s.slapd.set(groupDN("mq-admins"), "member", members...)
	s.start(nil)
	for _, name := range odd {
		s.expectPuts(map[string]string{name: accepted})
	}
	for _, name := range []string{"*", "sho*", "shop)(uid=*", "*)(|(uid=shop", `sho\70`, "shop\x00", "shop\nforged", "\xff", " ", strings.Repeat("x", 5000), "shop," + people, "no=such," + people, serviceAccount} {
		s.expectPuts(map[string]string{name: wrong})
	}
	if s.slapd.binds(userDN("shop")) > 0 || strings.Contains(s.Log(), "forged") || strings.Contains(s.Log(), "unavailable") {
		t.Error("a name was taken for more than text")
	}
}

func TestSecretsThatAreNeverSent(t *testing.T) {
	s := newSite(t)
	hash, err := broker.HashPassword("the file's own")
	must(t, err)
	s.Configure(s.file(nil) + "user \"till\" {\n role = \"admin\"\n password = " + quoted(hash) + "\n}\n")
	s.Start().MQSC("DEFINE AUTHINFO(QUICK) FAILDLAY(0)\nALTER QMGR CONNAUTH(QUICK)")
	must(t, has(s.putWith("till", "the file's own"), accepted))
	for _, login := range [][2]string{
		{"shop", ""}, {"shop", "\x00"}, {"shop", strings.Repeat("x", 2000)}, {"rob", s.Login.Token}, {"rob", "eyJhbGciOiJub25lIn0.e30.c2ln"},
		{"till", password}, {"TILL ", "the file's own"},
	} {
		must(t, has(s.putWith(login[0], login[1]), "HTTP 401"))
	}
	if binds := s.slapd.binds(serviceAccount); binds > 0 {
		t.Errorf("the directory was asked %d times", binds)
	}
}

func TestOneEntryIsOneUser(t *testing.T) {
	s := newSite(t).start(block{"login_attributes": list("uid", "mail")})
	spellings := []string{"ann", "ANN", " Ann ", "ａｎｎ", "ann@EXAMPLE.com", "UID=ann, " + people}
	s.slapd.set(groupDN("mq-admins"), "member", serviceAccount)
	s.slapd.set(groupDN("mq-apps"), "member", userDN("Ann"))
	for _, name := range spellings {
		s.expectPuts(map[string]string{name: "PRINCIPAL('ldap:Ann')"})
	}
	for _, rule := range []string{"TYPE(BLOCKUSER) USERLIST('ldap:Ann')", "TYPE(BLOCKUSER) USERLIST('ann')", "TYPE(USERMAP) CLNTUSER('ann') USERSRC(NOACCESS)"} {
		s.MQSC("SET CHLAUTH(SYSTEM.DEF.SVRCONN) " + rule + " ACTION(REPLACE)")
		for _, name := range spellings {
			s.expectPuts(map[string]string{name: "is blocked"})
		}
		s.MQSC("SET CHLAUTH(SYSTEM.DEF.SVRCONN) TYPE(BLOCKUSER) USERLIST('other') ACTION(REPLACE)")
	}
}

func TestOtherSpellingsGiveNoMoreGuesses(t *testing.T) {
	s := newSite(t).start(nil)
	began := time.Now()
	for _, name := range []string{"shop", "ｓhop", "sｈop", "shｏp", "shoｐ", "ｓｈop", "ｓhｏp", "ｓhoｐ", "sｈｏp", "sｈoｐ", "shｏｐ", "ｓｈｏp", "ｓｈｏｐ", userDN("shop")} {
		must(t, has(s.putWith(name, "guess"), wrong))
	}
	if binds, most := s.slapd.binds(userDN("shop")), 6+int(time.Since(began).Seconds()); binds < 5 || binds > most {
		t.Errorf("the directory got %d guesses, want 5 to %d", binds, most)
	}
	s.awaitPut("shop", accepted)
}

func TestAnAmbiguousNameIsRefused(t *testing.T) {
	s := newSite(t)
	contractors := s.slapd.add("ou=contractors,"+people, "objectClass=organizationalUnit")
	s.slapd.add("uid=shop,"+contractors, "objectClass=inetOrgPerson", "cn=other", "sn=other", "userPassword="+password)
	s.start(block{"login_attributes": list("uid", "mail")})
	s.expectPuts(map[string]string{"shop": wrong})
	s.AwaitLog("several entries under")
	// The mail address finds one entry, but its user would share a name with the other's.
	s.expectPuts(map[string]string{"shop@example.com": wrong, "uid=shop," + contractors: wrong})
	s.reload(block{"login_attributes": list("mail")})
	s.expectPuts(map[string]string{"shop@example.com": accepted})

	// No search matches this attribute, so none could show that two entries share it.
	s.slapd.set(userDN("shop"), "facsimileTelephoneNumber", "1")
	s.reload(block{"login_attributes": list("mail"), "name_attribute": `"facsimileTelephoneNumber"`})
	s.expectPuts(map[string]string{"shop@example.com": wrong})
	s.AwaitLog("an attribute that can be searched")
}

func TestAPasswordIsCheckedOnce(t *testing.T) {
	s := newSite(t).start(nil)
	began := time.Now()
	for range 20 {
		s.expectPuts(map[string]string{"shop": accepted})
	}
	if binds := s.slapd.binds(userDN("shop")); binds != 1 && time.Since(began) < time.Minute {
		t.Errorf("the directory got %d binds", binds)
	}
	must(t, has(s.putWith("shop", password+"!"), wrong))
	s.As(ferrytest.Login{User: "till", Password: "guess"}).Expect(strings.Repeat("order\n", 100), "put ORDERS", 1, wrong)
	if binds := s.slapd.binds(userDN("till")); binds != 1 {
		t.Errorf("one command has sent a wrong password %d times", binds)
	}
	s.AwaitLog(userDN("shop"))
	s.AwaitLog(userDN("till"))
	if log := s.Log(); strings.Contains(log, password) || strings.Contains(log, servicePassword) {
		t.Error("a password is in the log")
	}
}

func TestOpenConnectionsFollowTheDirectory(t *testing.T) {
	s := newSite(t)
	changes := map[string]func(dn string){
		"left":     func(string) { s.slapd.set(groupDN("extra"), "member", serviceAccount) },
		"deleted":  s.slapd.remove,
		"disabled": func(dn string) { s.slapd.set(dn, "pwdAccountLockedTime", "000001010000Z") },
	}
	admins := []string{userDN("Ann")}
	for name := range changes {
		admins = append(admins, s.slapd.addUser(name))
	}
	s.slapd.set(groupDN("mq-admins"), "member", admins...)
	s.slapd.addGroup(groupDN("extra"), userDN("left"))
	s.start(block{"recheck": `"100ms"`})
	bystander := s.connect("ann")
	s.slapd.addGroup(groupDN("gained"), userDN("Ann"))
	for name, change := range changes {
		conn := s.connect(name)
		must(t, s.send(conn))
		change(userDN(name))
		s.awaitEnd(conn)
	}
	s.expectPuts(map[string]string{"left": accepted, "deleted": wrong, "disabled": wrong})
	must(t, s.send(bystander))

	// The time of a change of password is recorded in whole seconds.
	testwait.UntilSlowly(t, func() error {
		s.slapd.set(userDN("Ann"), "userPassword", "changed")
		return has(s.Log(), "the password has changed")
	})
	s.awaitEnd(bystander)
	s.expectPuts(map[string]string{"ann": wrong})
}

func TestRefreshSecurityAsksTheDirectoryAgain(t *testing.T) {
	s := newSite(t).start(block{"recheck": `"1d"`})
	conn := s.connect("shop")
	s.expectPuts(map[string]string{"shop": accepted, "till": noRight})
	s.slapd.set(groupDN("sales"), "member", userDN("till"))
	s.MQSC("REFRESH SECURITY TYPE(CONNAUTH)")
	s.awaitEnd(conn)
	s.expectPuts(map[string]string{"shop": noRight, "till": accepted})
}

func TestACookieEndsWhenItsUserLeavesAGroup(t *testing.T) {
	s := newSite(t).start(block{"recheck": `"100ms"`})
	jar, err := cookiejar.New(nil)
	must(t, err)
	browser := http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: s.ClientConfig().TLS, DisableKeepAlives: true}}
	expect := func(request *http.Request, status string) error {
		response, err := browser.Do(request)
		must(t, err)
		defer response.Body.Close()
		return has(response.Status, status)
	}
	login := s.newRequest(http.MethodPost, "/v1/login", `{"username": "ann", "password": `+quoted(password)+"}")
	must(t, expect(login, "204"))
	must(t, expect(s.newRequest(http.MethodGet, "/v1/queues/ORDERS", ""), "200"))
	s.slapd.set(groupDN("mq-admins"), "member", serviceAccount)
	testwait.UntilSlowly(t, func() error { return expect(s.newRequest(http.MethodGet, "/v1/queues/ORDERS", ""), "401") })
}

func TestAReloadEndsLoginsOnlyIfTheBlockHasChanged(t *testing.T) {
	s := newSite(t).start(nil)
	conn := s.connect("shop")
	s.reload(nil)
	must(t, s.send(conn))
	s.reload(block{"application_groups": ""})
	s.awaitEnd(conn)
	s.expectPuts(map[string]string{"shop": inNoGroup})
}
