package auth

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

const refused = "(refused)"

// mapRule maps to a user. The users NOACCESS and CHANNEL stand for those values of USERSRC.
func mapRule(profile string, t RuleType, subject, address, user string) Rule {
	r := Rule{Profile: profile, Type: t, Subject: subject, Address: address, Source: "MAP", MCAUser: user}
	if user == "NOACCESS" || user == "CHANNEL" {
		r.Source, r.MCAUser = user, ""
	}
	return r
}

func addressRule(profile, address, user string) Rule {
	return mapRule(profile, AddressMap, "", address, user)
}

func warning(r Rule) Rule {
	r.Warn = true
	return r
}

func (f fixture) addRules(rules []Rule) {
	f.rig.TB.Helper()
	for _, r := range rules {
		_, err := f.SetRule(r, "ADD")
		qmgrtest.Must(f.rig.TB, err)
	}
}

// The queue manager QM2 connects from 192.0.2.6 to the channel TO.QM, whose MCAUSER is "own".
func TestPrecedenceOfChannelRules(t *testing.T) {
	subject, err := object.ParseDN("CN=QM2,O=Example")
	qmgrtest.Must(t, err)
	attempt := Attempt{Channel: "TO.QM", Address: netip.MustParseAddr("192.0.2.6"), QMgr: "QM2", Certificate: &certs.Identity{Subject: subject}}
	def := object.MCAUser.With(object.NewChannel(object.Receiver, "TO.QM"), "own")
	backStop, blockAddress := addressRule("*", "*", "NOACCESS"), Rule{Profile: "*", Type: BlockAddress, Blocked: []string{"192.0.2.*"}}
	for name, c := range map[string]struct {
		rules []Rule
		want  string
	}{
		"no rule":                       {nil, "own"},
		"a back-stop":                   {[]Rule{backStop}, refused},
		"USERSRC(CHANNEL)":              {[]Rule{backStop, addressRule("TO.*", "*", "CHANNEL")}, "own"},
		"another channel":               {[]Rule{addressRule("FROM.*", "*", "a")}, "own"},
		"another address":               {[]Rule{mapRule("*", QMgrMap, "QM2", "192.0.3.*", "a")}, "own"},
		"the channel before the type":   {[]Rule{mapRule("TO.*", PeerMap, "CN=QM2", "", "a"), addressRule("TO.QM", "*", "b")}, "b"},
		"certificate before name":       {[]Rule{mapRule("*", PeerMap, "CN=*", "", "a"), mapRule("*", QMgrMap, "QM2", "", "b")}, "a"},
		"name before address":           {[]Rule{mapRule("*", QMgrMap, "*", "", "a"), addressRule("*", "192.0.2.6", "b")}, "a"},
		"the narrower name":             {[]Rule{mapRule("*", QMgrMap, "QM*", "", "a"), mapRule("*", QMgrMap, "QM2", "", "b")}, "b"},
		"the narrower certificate":      {[]Rule{mapRule("*", PeerMap, "O=Example", "", "a"), mapRule("*", PeerMap, "CN=QM2", "", "b")}, "b"},
		"the narrower address":          {[]Rule{addressRule("*", "192.0.*", "a"), addressRule("*", "192.0.2.0-9", "b")}, "b"},
		"USERMAP is only for clients":   {[]Rule{mapRule("*", UserMap, "QM2", "", "a")}, "own"},
		"BLOCKADDR before any map":      {[]Rule{blockAddress, addressRule("TO.QM", "192.0.2.6", "a")}, refused},
		"a BLOCKADDR that only warns":   {[]Rule{warning(blockAddress), addressRule("*", "*", "a")}, "a"},
		"a NOACCESS that only warns":    {[]Rule{warning(addressRule("TO.QM", "*", "NOACCESS")), addressRule("*", "*", "a")}, "a"},
		"BLOCKUSER is only for clients": {[]Rule{{Profile: "*", Type: BlockUser, Blocked: []string{"own"}}}, "own"},
	} {
		for range 2 { // The order in which the rules were set must not matter.
			f := newFixture(t, "QMGR QM CHLAUTH=ENABLED")
			slices.Reverse(c.rules)
			f.addRules(c.rules)
			got := refused
			if p, err := f.AdmitChannel(def, attempt); allowed(t, err) {
				got = p.Name
			}
			if got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
			f.rig.Set("QMGR QM CHLAUTH=DISABLED")
			if p, err := f.AdmitChannel(def, attempt); err != nil || p.Name != "own" {
				t.Errorf("%s applies with CHLAUTH(DISABLED): %v", name, err)
			}
		}
	}
}

func TestChannelRulesMapAndBlockLogins(t *testing.T) {
	const remote, loopback = "192.0.2.6", "127.0.0.1"
	blockUser := func(name string) Rule { return Rule{Profile: "*", Type: BlockUser, Blocked: []string{name}} }
	backStop := addressRule("*", "*", "NOACCESS")
	for name, c := range map[string]struct {
		rules      []Rule
		user, from string
		want       string
		isAdmin    bool
	}{
		"no rule":                         {nil, "app", remote, "app", false},
		"no right to connect":             {nil, "plain", remote, refused, false},
		"USERMAP before ADDRESSMAP":       {[]Rule{backStop, mapRule("*", UserMap, "app", "", "svc")}, "app", remote, "svc", false},
		"another user's USERMAP":          {[]Rule{backStop, mapRule("*", UserMap, "reader", "", "svc")}, "app", remote, refused, false},
		"the AMQP door's channel":         {[]Rule{addressRule("SYSTEM.DEF.AMQP", "*", "NOACCESS")}, "app", remote, "app", false},
		"mapping raises no role":          {[]Rule{addressRule("*", "*", "mqm")}, "app", remote, "mqm", false},
		"mapping lowers an administrator": {[]Rule{addressRule("*", "*", "svc")}, "admin", remote, "svc", false},
		"an administrator mapped to mqm":  {[]Rule{addressRule("*", "*", "mqm")}, "admin", remote, "mqm", true},
		"BLOCKUSER sees the mapped name":  {[]Rule{addressRule("*", "*", "svc"), blockUser("svc")}, "app", remote, refused, false},
		"*MQADMIN":                        {[]Rule{blockUser("*MQADMIN")}, "admin", remote, refused, false},
		"*MQADMIN and an application":     {[]Rule{blockUser("*MQADMIN")}, "app", remote, "app", false},
		"an administrator on loopback":    {[]Rule{backStop}, "admin", loopback, "admin", true},
		"an application on loopback":      {[]Rule{backStop}, "app", loopback, refused, false},
	} {
		f := newFixture(t, "QMGR QM CHLAUTH=ENABLED")
		f.record("svc QMGR self CONNECT")
		f.addRules(c.rules)
		got, isAdmin := refused, false
		if l, err := f.Admit(t.Context(), Caller{Door: Door{Channel: "SYSTEM.DEF.SVRCONN"}, Address: netip.MustParseAddr(c.from), Secret: c.user}); allowed(t, err) {
			got, isAdmin = l.Principal.Name, l.Principal.IsAdmin()
		}
		if got != c.want || isAdmin != c.isAdmin {
			t.Errorf("%s: got %s, and IsAdmin is %t", name, got, isAdmin)
		}
	}
}
