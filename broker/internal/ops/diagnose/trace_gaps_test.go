package diagnose

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestATraceClaimsOnlyWhatItsAnswersProve(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(1000+second), 0) }
	event := func(second int, qmgr, action, queue, by string) client.TraceEvent {
		return client.TraceEvent{Time: at(second), QMgr: qmgr, Action: action, Queue: queue, By: by, MessageID: client.ID{1}}
	}
	history := func(qmgr, state string, second int) client.Searched {
		return client.Searched{QMgr: qmgr, History: state, Since: at(second)}
	}
	type answers = []client.Searched
	var (
		put, sent    = event(1, "A", actionPut, "XQ", ""), event(3, "A", actionRemoved, "XQ", "channel A.B")
		arrived, got = event(2, "B", actionPut, "Q", "channel A.B from A"), event(4, "B", actionGot, "Q", "")
		whole        = []client.TraceEvent{put, arrived, sent, got}
		left         = []client.TraceEvent{put, sent}
		waiting      = []client.TraceEvent{event(2, "B", actionWaiting, "Q", "")}
		setAside     = []client.TraceEvent{put, sent, event(3, "A", actionPut, "DLQ", "channel A.B"), event(4, "A", actionGot, "DLQ", "")}
		a, b         = history("A", historyWhole, 0), history("B", historyWhole, 0)
		down         = client.Searched{QMgr: "C", Error: "no", Failure: failureDown}
	)
	for _, c := range []struct {
		name        string
		events, now []client.TraceEvent
		searched    answers
		correlated  bool
		want        string
	}{
		{"never seen", nil, nil, answers{a, b}, false, "absent"},
		{"never seen, since a restart", nil, nil, answers{a, history("B", historyRestarted, 0)}, false, "unknown B:restarted"},
		{"never seen, with no history", nil, nil, answers{history("A", historyOff, 9)}, false, "unknown A:off"},
		{"never seen by an older release", nil, nil, answers{a, history("B", "", 0)}, false, "unknown B:older"},
		{"got", whole, nil, answers{a, b}, false, "gone"},
		{"got, and a bystander has restarted", whole, nil, answers{a, b, history("C", historyRestarted, 9)}, false, "gone"},
		{"got, and a bystander refuses", whole, nil, answers{a, b, {QMgr: "C", Error: "no", Failure: failureRefused}}, false, "gone C:refused"},
		{"got, and a bystander is down", whole, nil, answers{a, b, down}, false, "gone C:down"},
		{"got, but its first put may be on one that is down", []client.TraceEvent{arrived, got}, nil, answers{b, down}, false, "unknown C:down"},
		{"never seen, and one is down", nil, nil, answers{a, down}, false, "unknown C:down"},
		{"a reply may be on one that is down", whole, nil, answers{a, b, down}, true, "unknown C:down"},
		{"got on an older release", whole, nil, answers{a, history("B", "", 0)}, false, "gone B:older"},
		{"got, and the sender has forgotten", []client.TraceEvent{arrived, got}, nil, answers{history("A", historyOverwritten, 9), b}, false, "gone A:overwritten"},
		{"got after a restart", []client.TraceEvent{got}, nil, answers{history("B", historyRestarted, 3)}, false, "gone B:restarted"},
		{"got, and its arrival is forgotten", []client.TraceEvent{put, sent, got}, nil, answers{a, history("B", historyRestarted, 3)}, false, "gone B:restarted"},
		{"sent, and both ends have forgotten the rest", []client.TraceEvent{sent}, nil, answers{history("A", historyRestarted, 2), history("B", historyRestarted, 9)}, false,
			"unknown A:trail A:restarted B:restarted"},
		{"set aside by the sender", setAside, nil, answers{a}, false, "gone"},
		{"the holder is down", left, nil, answers{a, {QMgr: "B", Error: "no", Failure: failureDown}}, false, "unknown B:down A:trail"},
		{"the holder has restarted", left, nil, answers{a, history("B", historyRestarted, 9), history("C", historyRestarted, 0)}, false, "unknown A:trail B:restarted"},
		{"it moved during the search", []client.TraceEvent{put}, nil, answers{a}, false, "unknown A:trail"},
		{"saved, and seen no more", []client.TraceEvent{event(1, "A", actionSaved, "Q", "")}, nil, answers{a}, false, "unknown A:trail"},
		{"queued", whole[:3], waiting, answers{a, b}, false, "queued"},
		{"queued since before a restart", nil, waiting, answers{history("B", historyRestarted, 9)}, false, "queued B:restarted"},
		{"a reply may have been forgotten", whole, nil, answers{a, b, history("C", historyRestarted, 9)}, true, "unknown C:restarted"},
		{"the restart came before the request", whole, nil, answers{a, b, history("C", historyRestarted, 0)}, true, "gone"},
		{"an older release cannot find replies", whole, nil, answers{a, b, history("C", "", 0)}, true, "unknown C:older"},
		{"too many matches", left, nil, answers{{QMgr: "A", History: historyWhole, Truncated: true}}, true, "unknown A:truncated"},
	} {
		trace := client.Trace{Events: c.events, Now: c.now, Searched: c.searched}
		if c.correlated {
			trace.CorrelationID = client.ID{1}
		}
		state, gaps := conclude(trace)
		got := []string{string(state)}
		for _, gap := range gaps {
			got = append(got, gap.QMgr+":"+gap.Kind)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.name, got, c.want)
		}
	}
}

func TestAnAnswerReplacesAFailureByAnotherPath(t *testing.T) {
	failure := client.Trace{Searched: []client.Searched{{QMgr: "B", Error: "no"}}}
	ofOlderRelease := client.Trace{MessageID: client.ID{1}, Searched: []client.Searched{{QMgr: "B"}}, Events: []client.TraceEvent{
		{QMgr: "B", Action: actionPut, Text: "put on XQ by channel A.B from A, bound for Q@C"},
	}}
	var trace client.Trace
	for _, answer := range []client.Trace{failure, ofOlderRelease, failure, ofOlderRelease} {
		merge(&trace, answer)
	}
	if len(trace.Searched) != 1 || trace.Searched[0].Error != "" || len(trace.Events) != 1 {
		t.Fatalf("the trace is %+v", trace)
	}
	if e := trace.Events[0]; e.By != "channel A.B from A" || e.MessageID != (client.ID{1}) {
		t.Errorf("the event is %+v", e)
	}
}
