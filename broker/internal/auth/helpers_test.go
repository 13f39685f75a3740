package auth

import (
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// fakeTopics has the topic object NEWS at "news", and a subscription to that string whose managed queue is MANAGED.
type fakeTopics struct{}

func (fakeTopics) ObjectsAbove(text string) []string {
	if text == "news" || strings.HasPrefix(text, "news/") {
		return []string{"NEWS"}
	}
	return nil
}

func (fakeTopics) TopicString(name string) (string, bool)        { return "news", name == "NEWS" }
func (fakeTopics) ManagedQueueTopic(queue string) (string, bool) { return "news", queue == "MANAGED" }

// testUsers has a user for each role. Each user's token is its name.
func testUsers() []User {
	users := []User{{Name: "admin", Role: Admin}, {Name: "reader", Role: Reader}, {Name: "app", Role: Application, Groups: []string{"staff"}}, {Name: "plain"}}
	for i := range users {
		users[i].Tokens = []string{HashToken(users[i].Name)}
	}
	return users
}

// fixture is an authority with testUsers, on the queue manager QM.
type fixture struct {
	*Authority
	rig *qmgrtest.Rig
}

func newFixture(t *testing.T, definitions ...string) fixture {
	t.Helper()
	rig := qmgrtest.New(t, "QM", definitions...)
	a, err := Open(Config{QMgr: rig.Manager, Topics: fakeTopics{}, Policy: Policy{Users: testUsers()}, Logger: hclog.NewNullLogger()})
	qmgrtest.Must(t, err)
	return fixture{a, rig}
}

// record sets authority records, each written as "ENTITY OBJTYPE PROFILE RIGHT,RIGHT". A group's name begins with +.
func (f fixture) record(records ...string) {
	f.rig.TB.Helper()
	for _, text := range records {
		words := strings.Fields(text)
		name, isGroup := strings.CutPrefix(words[0], "+")
		_, err := f.SetRecords(Kind(words[1]), words[2], []Entity{{name, isGroup}}, 0, ParseRights(strings.Split(words[3], ",")))
		qmgrtest.Must(f.rig.TB, err)
	}
}

func (f fixture) user(name string) *Principal { return f.PrincipalFor(name, "a test") }

// allowed reports whether a check passed. Any error but a refusal fails the test.
func allowed(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, reason.NotAuthorized) {
		t.Fatal(err)
	}
	return err == nil
}
