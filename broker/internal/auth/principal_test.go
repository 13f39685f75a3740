package auth

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

func TestEveryCheckRefusesNobodyAndAllowsSystem(t *testing.T) {
	to := route.Address{Queue: "Q"}
	for name, check := range map[string]func(*Principal) error{
		"Check":          func(p *Principal) error { return p.Check(Get, Queue, "Q") },
		"CheckTopic":     func(p *Principal) error { return p.CheckTopic(Publish, topic.TemporaryRoot+"/x") },
		"CheckRole":      func(p *Principal) error { return p.CheckRole(Reader, "look") },
		"CheckRole none": func(p *Principal) error { return p.CheckRole("", "look") },
		"CheckAddress":   func(p *Principal) error { return p.CheckAddress(to) },
		"CheckArrival":   func(p *Principal) error { return p.CheckArrival(to, new(message.Message)) },
		"CheckDynamic":   func(p *Principal) error { return p.CheckDynamic("MODEL", "") },
		"CheckTemporary": (*Principal).CheckTemporary,
		"Stamp":          func(p *Principal) error { return p.Stamp(to, new(message.Message)) },
	} {
		if allowed(t, check(From(t.Context()))) {
			t.Errorf("%s allows nobody", name)
		}
		if err := check(System); err != nil {
			t.Errorf("%s refuses System: %v", name, err)
		}
	}
	var p *Principal
	if _, exists := p.Role(); exists || p.IsAdmin() || p.CanDisplayAll() || p.Has(everything, Queue, "Q") || p.User()+p.Owner() != "" {
		t.Error("nobody has a role, a right or a name")
	}
}

func TestRolesHaveAFloorAndACeiling(t *testing.T) {
	f := newFixture(t)
	f.record("+nobody QUEUE OPEN ALL,CRT")
	all := Queue.applicable()
	for _, c := range []struct {
		user           string
		floor, ceiling Rights
		connects       bool
	}{
		{"admin", all, all, true},
		{"reader", Display | Inquire, Display | Inquire | Browse, true},
		{"app", 0, all &^ (Change | Clear | Create | Delete), true},
		{"plain", 0, all, false},
		{"mcauser", 0, all, false},
	} {
		entity := Entity{Name: c.user}
		if floor, ceiling := f.RightsOf(entity, Queue, "SHUT"), f.RightsOf(entity, Queue, "OPEN"); floor != c.floor || ceiling != c.ceiling {
			t.Errorf("%s has %v without a record, and %v with every right", c.user, floor.Words(), ceiling.Words())
		}
		if f.user(c.user).Has(Connect, QMgr, "") != c.connects {
			t.Errorf("%s: want CONNECT to be %t", c.user, c.connects)
		}
	}
}

func TestTheMostSpecificRecordOfEachEntityCounts(t *testing.T) {
	for _, c := range []struct{ records, want string }{
		{"app QUEUE A.** PUT", "PUT"},
		{"app QUEUE B.** PUT", "NONE"},
		{"app TOPIC A.** ALL", "NONE"},
		{"app QUEUE ** PUT; app QUEUE A.** GET", "GET"},
		{"app QUEUE A.** PUT; app QUEUE A.* GET", "GET"},
		{"app QUEUE A.? GET; app QUEUE A.* PUT", "GET"},
		{"app QUEUE A.? PUT; app QUEUE A.B NONE", "NONE"},
		{"app QUEUE A.B NONE; +staff QUEUE ** PUT", "PUT"},
		{"app QUEUE A.B GET; +staff QUEUE ** PUT; +nobody QUEUE A.* INQ", "GET,INQ,PUT"},
		{"+others QUEUE ** PUT; +app QUEUE ** GET", "NONE"},
		{"app QUEUE @class PUT", "NONE"},
	} {
		f := newFixture(t)
		f.record(strings.Split(c.records, ";")...)
		if got := strings.Join(f.RightsOf(Entity{Name: "app"}, Queue, "A.B").Words(), ","); got != c.want {
			t.Errorf("%s: got %s to A.B, want %s", c.records, got, c.want)
		}
	}
}

func TestTheClassProfileAllowsCreatingAnyObjectOfItsKind(t *testing.T) {
	f := newFixture(t)
	f.record("plain QUEUE @CLASS CRT")
	if p := f.user("plain"); !p.Has(Create, Queue, "Q") || p.Has(Create, Topic, "T") || p.Has(Delete, Queue, "Q") {
		t.Error("the record must give CRT on queues, and nothing else")
	}
}

func TestGrants(t *testing.T) {
	f := newFixture(t)
	f.record("app QUEUE A.B NONE", "plain TOPIC NEWS SUB")
	f.SetPolicy(Policy{Users: testUsers(), Grants: []Grant{
		{Groups: []string{"staff"}, Queues: []string{"A.*"}, QMgrs: []string{"FAR"}, Rights: Put},
		{Users: []string{"app", "reader"}, Queues: []string{"G"}, Topics: []string{"sport"}, Rights: Get | Publish},
	}})
	app, reader, plain := f.user("app"), f.user("reader"), f.user("plain")
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"a group's grant adds to a record": {app.Check(Put, Queue, "A.B"), true},
		"another right":                    {app.Check(Get, Queue, "A.B"), false},
		"another queue":                    {app.Check(Put, Queue, "A.B.C"), false},
		"another kind":                     {app.Check(Put, Topic, "A.B"), false},
		"a user outside the group":         {plain.Check(Put, Queue, "A.B"), false},
		"a queue manager":                  {app.Check(Put, RemoteQMgr, "FAR"), true},
		"a user's grant":                   {app.Check(Get, Queue, "G"), true},
		"a queue above the ceiling":        {reader.Check(Get, Queue, "G"), false},
		"a topic below the granted one":    {app.CheckTopic(Publish, "sport/golf"), true},
		"a topic that only begins alike":   {app.CheckTopic(Publish, "sports"), false},
		"another right to the topic":       {app.CheckTopic(Subscribe, "sport"), false},
		"a topic above the ceiling":        {reader.CheckTopic(Publish, "sport"), false},
		"a topic object's record":          {plain.CheckTopic(Subscribe, "news/local"), true},
		"a temporary topic":                {plain.CheckTopic(Publish, topic.TemporaryRoot+"/x"), true},
	} {
		if allowed(t, c.err) != c.want {
			t.Errorf("%s: got %v", name, c.err)
		}
	}
}

func TestARemovedUserLosesEveryRight(t *testing.T) {
	f := newFixture(t)
	f.record("+nobody QUEUE ** ALL")
	p := f.user("app")
	f.SetPolicy(Policy{Users: testUsers()[:1]})
	if allowed(t, p.Check(Put, Queue, "Q")) || allowed(t, p.CheckTemporary()) || allowed(t, p.CheckTopic(Publish, topic.TemporaryRoot+"/x")) {
		t.Error("a right has outlived its user")
	}
}

func TestOwnersRights(t *testing.T) {
	for _, c := range []struct {
		owner, user, queue, record string
		wanted                     Rights
		want                       bool
	}{
		{"app", "app", "DYNAMIC", "", Get, true},
		{"app", "app", "DYNAMIC", "", Delete, true},
		{"app", "app", "DYNAMIC", "", Change | Create | SetID, false},
		{"app", "plain", "DYNAMIC", "", Get, false},
		{"reader", "reader", "DYNAMIC", "", Get, false},
		{"app", "app", "MANAGED", "", Get | Browse, false},
		{"app", "app", "MANAGED", "", Inquire, true},
		{"app", "app", "MANAGED", "app TOPIC NEWS SUB", Get, true},
	} {
		f := newFixture(t)
		qmgrtest.Must(t, f.rig.Catalog.Define(object.Owner.With(object.New(object.QLocal, c.queue), c.owner)))
		if c.record != "" {
			f.record(c.record)
		}
		if f.user(c.user).Has(c.wanted, Queue, c.queue) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestAddressesNeedTheRightToTheNameThatIsOpened(t *testing.T) {
	for _, c := range []struct {
		records string
		to      route.Address
		want    bool
	}{
		{"app QUEUE ALIAS PUT", route.Address{Queue: "ALIAS"}, true},
		{"app QUEUE Q PUT", route.Address{Queue: "ALIAS"}, false},
		{"app QUEUE TO.NEWS PUT", route.Address{Queue: "TO.NEWS"}, false},
		{"app QUEUE TO.NEWS PUT; app TOPIC NEWS PUB", route.Address{Queue: "TO.NEWS"}, true},
		{"app QUEUE Q PUT", route.Address{Queue: "Q", QMgr: "FAR"}, false},
		{"app RQMNAME FAR PUT", route.Address{Queue: "Q", QMgr: "FAR"}, true},
		{"app QUEUE FAR PUT", route.Address{Queue: "Q", QMgr: "FAR"}, true},
		{"app QUEUE " + clusterXmitQ + " PUT", route.Address{Queue: "Q", QMgr: "OTHER"}, true},
		{"app QUEUE SELF PUT; app RQMNAME SELF PUT", route.Address{Queue: "Q", QMgr: "SELF"}, false},
		{"app QUEUE Q PUT", route.Address{Queue: "Q", QMgr: "SELF"}, true},
	} {
		f := newFixture(t, "QALIAS ALIAS TARGET=Q", "QALIAS TO.NEWS TARGET=NEWS TARGTYPE=TOPIC", "QLOCAL FAR USAGE=XMITQ", "QREMOTE SELF RQMNAME=QM")
		f.record(strings.Split(c.records, ";")...)
		if err := f.user("app").CheckAddress(c.to); allowed(t, err) != c.want {
			t.Errorf("%s, to %s: got %v", c.records, c.to, err)
		}
	}
}

func TestStamp(t *testing.T) {
	f := newFixture(t)
	f.record("app QUEUE TRUSTED SETID", "app QUEUE REPLIES PUT")
	app, mapped := f.user("app"), f.user("plain")
	mapped.Name = "svc"
	for name, c := range map[string]struct {
		p                         *Principal
		queue, claimed, reportsTo string
		want                      string // The message's user, or blank for a refusal.
	}{
		"no claim":                      {app, "Q", "", "", "app"},
		"its own name":                  {app, "Q", "app", "", "app"},
		"another's name":                {app, "Q", "bob", "", ""},
		"another's name, with SETID":    {app, "TRUSTED", "bob", "", "bob"},
		"a mapped user's login":         {mapped, "Q", "plain", "", "svc"},
		"an administrator":              {f.user("admin"), "Q", "bob", "SHUT", "bob"},
		"System":                        {System, "Q", "bob", "SHUT", "bob"},
		"reports to a queue it may use": {app, "Q", "", "REPLIES", "app"},
		"reports to a queue it may not": {app, "Q", "", "SHUT", ""},
	} {
		m := &message.Message{Descriptor: message.Descriptor{UserID: c.claimed, ReplyToQueue: c.reportsTo, Report: message.ReportsWanted}}
		if err := c.p.Stamp(route.Address{Queue: c.queue}, m); allowed(t, err) != (c.want != "") || err == nil && m.UserID != c.want {
			t.Errorf("%s: got the user %q, and %v", name, m.UserID, err)
		}
	}
}

func TestARefusalSuggestsARecordThatKeepsTheUsersOtherRights(t *testing.T) {
	f := newFixture(t)
	f.record("app QUEUE A.** GET", "+staff QUEUE B.** GET")
	for queue, want := range map[string]string{
		"A.B": "because of AUTHREC PROFILE('A.**') OBJTYPE(QUEUE) PRINCIPAL('app'); to allow it, SET AUTHREC PROFILE('A.B') OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(GET,PUT)",
		"B.B": "because of AUTHREC PROFILE('B.**') OBJTYPE(QUEUE) GROUP('staff'); to allow it, SET AUTHREC PROFILE('B.B') OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT)",
		"C":   "because of a missing authority record",
	} {
		if err := f.user("app").Check(Put, Queue, queue); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", queue, err)
		}
	}
}
