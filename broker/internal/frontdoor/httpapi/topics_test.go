package httpapi

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
)

func TestASearchFindsWhatAPublicationWouldReachAndSaysWhy(t *testing.T) {
	n := withQueue(t,
		"DEFINE TOPIC(PRICES) TOPICSTR('prices')", "DEFINE TOPIC(SECRET) TOPICSTR('prices/secret') WILDCARD(BLOCK)",
		"DEFINE SUB(EXACT) TOPICSTR('prices/IBM') DEST(Q)", "DEFINE SUB(PLUS) TOPICSTR('prices/+') DEST(Q)",
		"DEFINE SUB(OBJECT) TOPICOBJ(PRICES) TOPICSTR('#') DEST(Q)", "DEFINE SUB(ALL) TOPICSTR('#') DEST(Q)",
		"DEFINE SUB(CHAR) TOPICSTR('pri*/I?M') WSCHEMA(CHAR) DEST(Q)", "DEFINE SUB(NEWS) TOPICSTR('news/IBM') DEST(Q)",
		"DEFINE SUB(INNER) TOPICSTR('prices/secret/#') DEST(Q)", "DEFINE SUB(ASKS) TOPICSTR('prices/IBM') REQONLY(YES) DEST(Q)")
	for about, want := range map[string]string{
		"prices/IBM":      "ALL:publication ASKS:topic CHAR:publication EXACT:publication OBJECT:publication PLUS:publication",
		"prices/secret/x": "INNER:publication",
		"prices/secret/#": "INNER:pattern",
		"news/#":          "ALL:pattern NEWS:pattern",
		"+/IBM":           "ALL:pattern ASKS:pattern EXACT:pattern NEWS:pattern",
		"plu":             "ALL:publication PLUS:name",
		"*/ibm":           "ASKS:topic EXACT:topic NEWS:topic",
	} {
		var found []string
		for _, s := range ok(n.Resources().Subscriptions.Page(t.Context(), client.ListOptions{About: about}))(t).Items {
			found = append(found, s.Name+":"+s.Match)
		}
		if got := strings.Join(found, " "); got != want {
			t.Errorf("%s finds %s, want %s", about, got, want)
		}
	}
	if found := ok(n.Resources().TopicObjects.Page(t.Context(), client.ListOptions{About: "prices/IBM"}))(t).Items; len(found) != 1 || found[0].Name != "PRICES" {
		t.Errorf("the topic objects are %+v", found)
	}
}

func TestASubscriptionsFiguresAreThoseOfTheQueueThatItLeadsTo(t *testing.T) {
	n := withQueue(t, "DEFINE QALIAS(ALIAS) TARGET(Q)", "DEFINE QLOCAL(QM2) USAGE(XMITQ)", "DEFINE QREMOTE(FAR) RNAME(R) RQMNAME(QM2)",
		"DEFINE QREMOTE(NEAR) RNAME(Q) RQMNAME(QM1)", "DEFINE QLOCAL(R)", "DEFINE QALIAS(BROKEN) TARGET(NOTHING)",
		"DEFINE SUB(ALIAS) TOPICSTR('t') DEST(ALIAS)", "DEFINE SUB(NEAR) TOPICSTR('t') DEST(NEAR)", "DEFINE SUB(FAR) TOPICSTR('t') DEST(FAR)",
		"DEFINE SUB(NAMED) TOPICSTR('t') DEST(R) DESTQMGR(QM2)", "DEFINE SUB(BROKEN) TOPICSTR('other') DEST(BROKEN)")
	ok(n.Publish(t.Context(), "t", client.PublishOptions{}, client.Text("a"), client.Text("b")))(t)
	ok(n.OpenExclusive(t.Context(), "Q", time.Hour))(t)
	for name, want := range map[string][2]string{
		"ALIAS":  {"LOCAL Q@ depth 4, consumers 1, by ", "CURDEPTH(4) IPPROCS(1)"},
		"NEAR":   {"LOCAL Q@ depth 4, consumers 1, by ", "CURDEPTH(4) IPPROCS(1)"},
		"FAR":    {"REMOTE R@QM2 depth 4, consumers 0, by QM2", "CURDEPTH( ) XMITQ(QM2) XQMSGSA(4)"},
		"NAMED":  {"REMOTE R@QM2 depth 4, consumers 0, by QM2", "CURDEPTH( ) XMITQ(QM2) XQMSGSA(4)"},
		"BROKEN": {"NONE BROKEN@ depth 0, consumers 0, by ", "CURDEPTH( ) leads to no queue"},
	} {
		s := ok(n.Subscription(t.Context(), name))(t)
		d := s.Delivery
		if got := fmt.Sprintf("%s %s@%s depth %d, consumers %d, by %s", d.Type, d.Queue, d.QMgr, s.Depth, s.Consumers, d.TransmissionQueue); got != want[0] {
			t.Errorf("%s: got %q, want %q", name, got, want[0])
		}
		shown := strings.Join(ok(n.MQSC(t.Context(), "DISPLAY SBSTATUS("+name+") ALL"))(t).Text, " ")
		for part := range strings.FieldsSeq(want[1]) {
			if !strings.Contains(shown, part) {
				t.Errorf("%s lacks %s: %s", name, part, shown)
			}
		}
	}
}

func TestOnlyTheRetainedPublicationThatWasReadIsDeleted(t *testing.T) {
	n := withQueue(t)
	const text = "odd/#/*"
	retain := func() client.Message {
		ok(n.Publish(t.Context(), text, client.PublishOptions{Retain: true}, client.Text("same")))(t)
		return ok(n.Retained(t.Context(), client.Pattern{Topic: "#"}, ""))(t).Messages[0]
	}
	first, second := retain(), retain()
	if err := n.DeleteOneRetained(t.Context(), first); err == nil || !strings.Contains(err.Error(), "has replaced") {
		t.Errorf("deleting the replaced one: %v", err)
	}
	n.must(n.DeleteOneRetained(t.Context(), second))
	n.restart()
	if left := ok(n.Retained(t.Context(), client.Pattern{Topic: "#"}, ""))(t).Messages; len(left) > 0 {
		t.Errorf("left: %+v", left)
	}
}

func TestAWatchAppliesItsSelectorAndReportsARestart(t *testing.T) {
	n := withQueue(t)
	read := func(cursor string) client.Watched {
		return ok(n.Watch(t.Context(), client.Pattern{Topic: "t/+"}, "JMSPriority > 4", cursor))(t)
	}
	start, urgent := read(""), client.Text("urgent")
	urgent.Priority = new(9)
	ok(n.Publish(t.Context(), "t/a", client.PublishOptions{}, client.Text("plain"), urgent))(t)
	seen := read(start.Cursor)
	if len(seen.Messages) != 1 || seen.Messages[0].Topic != "t/a" || seen.Interrupted {
		t.Errorf("got %+v", seen)
	}
	n.restart()
	if !read(seen.Cursor).Interrupted {
		t.Error("the restart is not reported")
	}
}

func TestOnlyAnAdministratorReachesAnotherMembersPublications(t *testing.T) {
	n := withUsers(t)
	for _, route := range [][2]string{{"GET", "/v1/retained"}, {"DELETE", "/v1/retained"}, {"POST", "/v1/watch"}} {
		for user, wantRefusal := range map[string]bool{"reader": true, "app": true, "admin": false} {
			r, answer := httptest.NewRequestWithContext(t.Context(), route[0], "http://localhost"+route[1]+"?topic=t", nil), httptest.NewRecorder()
			r.Header.Set(web.CSRFHeader, "1")
			r.Header.Set(memberHeader, "QM2")
			r.Header.Set("Authorization", "Bearer "+user)
			n.api.Load().ServeHTTP(answer, r)
			if refused := strings.Contains(answer.Body.String(), "MQRC_NOT_AUTHORIZED"); refused != wantRefusal {
				t.Errorf("%s as %s: %s", route, user, answer.Body)
			}
		}
	}
}
