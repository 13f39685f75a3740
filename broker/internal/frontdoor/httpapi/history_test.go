package httpapi

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestTheHistoryRefusesWhatItCannotAnswer(t *testing.T) {
	n := withQueue(t)
	names := func(count int) string { return "GET /v1/history?queues=" + strings.Repeat("Q,", count) }
	n.curl(names(20), "").is(http.StatusOK)
	n.curl(names(20)+"&channels=C", "").is(http.StatusBadRequest, "21 objects", "at most 20")
	n.curl(names(200)+"&period=5m", "").is(http.StatusOK)
	n.curl(names(201)+"&period=5m", "").is(http.StatusBadRequest, "at most 200")
	n.curl("GET /v1/history?period=61m", "").is(http.StatusBadRequest, "to 1h")
	n.curl("GET /v1/history?cursor=yesterday", "").is(http.StatusBadRequest, "the cursor of an earlier answer")

	whole := ok(n.History(t.Context(), client.HistoryOptions{}))(t)
	named := ok(n.History(t.Context(), client.HistoryOptions{Queues: []string{"MISSING", "Q"}, Period: time.Minute, Cursor: whole.Cursor}))(t)
	if whole.QMgr.Name != "QM1" || whole.Continues || !named.Continues || named.QMgr != nil || len(named.Queues) != 1 {
		t.Errorf("the answers are %+v and %+v", whole, named)
	}
}

func TestAHistoryNeedsTheRightToDisplayEachObject(t *testing.T) {
	n := withUsers(t)
	n.callAs("admin", http.MethodPost, "/v1/mqsc", "SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('ungranted') AUTHADD(DSP)")
	for query, want := range map[string]int{"queues=Q": 200, "queues=Q,MODEL": 403, "queues=MISSING": 403, "queues=Q&channels=CH": 403, "queues=,": 403} {
		if answer := n.callAs("ungranted", http.MethodGet, "/v1/history?"+query, ""); answer.Code != want {
			t.Errorf("%s: %d %s", query, answer.Code, answer.Body)
		}
	}
}
