package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/pubsub/federation"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestEveryCommandOfTheGrammarHasOneCompleteRow(t *testing.T) {
	var handled []string
	for _, row := range commandTable(Config{QMgr: new(qmgr.Manager), Topics: new(federation.Federation)}, editor{}, clusterCommands{}, sharedCommands{}) {
		handled = append(handled, row.name)
		if row.run == nil || row.right.check == nil || row.audit == 0 {
			t.Errorf("%s lacks a handler, a right or an audit class", row.name)
		}
		verb, _, _ := strings.Cut(row.name, " ")
		want := map[string]auditClass{"DISPLAY": notAudited, "PING": notAudited, "DEFINE": auditChange, "ALTER": auditChange, "DELETE": auditChange, "SET": auditChange}[verb]
		if row.name == "CLEAR QLOCAL" {
			want = auditChange
		}
		if row.audit != cmp.Or(want, auditCommand) {
			t.Errorf("%s has the audit class %d", row.name, row.audit)
		}
	}
	slices.Sort(handled)
	if grammar := slices.Sorted(slices.Values(mqsc.Supported())); !slices.Equal(grammar, handled) {
		t.Errorf("the grammar has\n%q\nand the table\n%q", grammar, handled)
	}
}

func TestRequestsInIBMsJSON(t *testing.T) {
	t.Parallel()
	n := newNode(t, "QM1")
	for _, c := range []struct {
		request string
		code    reason.Code
		rows    string
	}{
		{request: `{"command":"define","qualifier":"qlocal","name":"low","parameters":{"maxdepth":7,"descr":"it's) PUT(DISABLED","share":"no"}}`},
		{request: `{"command":"DEFINE","qualifier":"QLOCAL","name":"low","parameters":{"REPLACE":"NO"}}`, code: reason.DefinitionExists},
		{request: `{"command":"DEFINE","qualifier":"QLOCAL","name":"B","parameters":{"LIKE":"low","MAXDEPTH":"8","REPLACE":"YES","SHARE":true},"responseParameters":["all"]}`},
		{request: `{"command":"alter","qualifier":"qlocal","name":"B","parameters":{"maxdepth":1.5}}`, code: reason.AttributeValueError},
		{
			request: `{"command":"DISPLAY","qualifier":"QUEUE","parameters":{"WHERE":"MAXDEPTH LT 8"},"responseParameters":["descr","PUT","share","curdepth"]}`,
			rows:    `[{"curdepth":0,"descr":"it's) PUT(DISABLED","maxdepth":7,"put":"ENABLED","queue":"low","share":"NO","type":"QLOCAL"}]`,
		},
		{request: `{"command":"define","qualifier":"channel","name":"C","parameters":{"chltype":"rcvr","compmsg":["RLE","NONE"]}}`},
		{
			request: `{"command":"display","qualifier":"channel","name":"C","responseParameters":["compmsg","kaint"]}`,
			rows:    `[{"channel":"C","chltype":"RCVR","compmsg":["RLE","NONE"],"kaint":"AUTO"}]`,
		},
		{request: `{"command":"display","qualifier":"qlocal","name":"LOW"}`, code: reason.UnknownObjectName},
		{request: `{"command":"delete","qualifier":"qlocal"}`, code: reason.ParameterSyntaxError},
		{request: `{}`, code: reason.ParameterSyntaxError},
	} {
		var request Request
		n.must(json.Unmarshal([]byte(c.request), &request))
		result := n.RunRequest(asSystem(t), request)
		rows, _ := json.Marshal(result.Rows)
		if result.Reason != c.code || c.rows != "" && string(rows) != c.rows {
			t.Errorf("%s\ngave %v %s", c.request, result.Err(), rows)
		}
	}
	for _, value := range []string{"null", "{}", "[[1]]"} {
		if json.Unmarshal([]byte(`{"descr":`+value+`}`), new(Attributes)) == nil {
			t.Errorf("%s was taken as a value", value)
		}
	}
}

func TestEnsureCreatesAndThenAltersOnlyWhatItIsGiven(t *testing.T) {
	t.Parallel()
	n := newNode(t, "QM1")
	n.run("ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) DEFPSIST(YES)")
	first, err := n.Ensure(asSystem(t), Spec{object.QLocal, "q", Attributes{"max_depth": {"7"}, "monq": {"low"}}})
	n.must(err)
	if !first.Created() || !object.DefPersistent.Of(first.After) || len(first.Warnings) != 1 {
		t.Errorf("created: %+v", first)
	}
	second, err := n.Ensure(asSystem(t), Spec{object.QLocal, "q", Attributes{"put": {"false"}}})
	n.must(err)
	if stored, _ := n.qmgr.Catalog.Definition(object.Queues, "q"); second.Created() || !stored.Equal(object.Put.With(first.After, false)) {
		t.Errorf("altered: %+v", second)
	}
	n.must(n.Delete(asSystem(t), object.Queues, "q", false))
	if err := n.Delete(asSystem(t), object.Queues, "q", false); !errors.Is(err, reason.UnknownObjectName) {
		t.Errorf("deleted twice: %v", err)
	}
}

func TestEnsureChannelsAndQueueManager(t *testing.T) {
	t.Parallel()
	n := newNode(t, "QM1")
	for _, c := range []struct {
		spec Spec
		says string
	}{
		{Spec{object.Channel, "C", nil}, "needs a type"},
		{Spec{object.Channel, "C", Attributes{"type": {"sdr"}}}, "add CONNAME"},
		{Spec{object.Channel, "C", Attributes{"type": {"rcvr"}}}, ""},
		{Spec{object.Channel, "C", Attributes{"batch_size": {"5"}}}, ""},
		{Spec{object.Channel, "C", Attributes{"batch_size": {"6"}, "batchsz": {"7"}}}, "the same attribute"},
		{Spec{object.Channel, "C", Attributes{"chltype": {"svrconn"}}}, "is a CHLTYPE(RCVR)"},
		{Spec{object.QMgr, "", Attributes{"description": {"mine"}}}, ""},
		{Spec{"POLICY", "T", nil}, "not a type of object"},
	} {
		if _, err := n.Ensure(asSystem(t), c.spec); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%v: got %v, want %q", c.spec, err, c.says)
		}
	}
	if def, _ := n.qmgr.Catalog.Definition(object.Channels, "C"); object.BatchSize.Of(def) != 5 || object.Description.Of(n.qmgr.Catalog.QMgrDefinition()) != "mine" {
		t.Error("the accepted changes are not the ones stored")
	}
}

func TestChangesAreSerialised(t *testing.T) {
	t.Parallel()
	n := newNode(t, "QM1")
	settings := []string{"MAXDEPTH", "MAXMSGL", "DEFPRTY", "CLWLRANK", "CLWLPRTY", "BOTHRESH"}
	var created atomic.Int32
	var all sync.WaitGroup
	for _, keyword := range settings {
		all.Go(func() {
			if !n.RunText(asSystem(t), "DEFINE QLOCAL(Q)", 1).Failed() {
				created.Add(1)
			}
			if err := n.RunText(asSystem(t), fmt.Sprintf("ALTER QLOCAL(Q) %s(7)", keyword), 1).Err(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	row := n.run("DISPLAY QLOCAL(Q)").Rows[0]
	for _, keyword := range settings {
		if v, _ := row.Value(keyword); v != object.IntValue(7) {
			t.Errorf("the change to %s was lost", keyword)
		}
	}
	if created.Load() != 1 {
		t.Errorf("%d of the DEFINEs succeeded", created.Load())
	}
}

func TestExclusivelyKeepsOutOtherChangesAndUsesItsOwnLogger(t *testing.T) {
	t.Parallel()
	n := newNode(t, "QM1")
	var log bytes.Buffer
	n.must(n.Exclusively(hclog.New(&hclog.LoggerOptions{Output: &log}), func(series *Service) error {
		if n.scope.changing.TryLock() {
			n.scope.changing.Unlock()
			t.Error("another command could change a definition")
		}
		n.run("DISPLAY QMGR")
		return series.RunText(asSystem(t), "DEFINE QLOCAL(INSIDE)", 1).Err()
	}))
	n.run("DEFINE QLOCAL(AFTER)")
	if got := log.String(); !strings.Contains(got, "INSIDE") || strings.Contains(got, "AFTER") {
		t.Errorf("the series logged %q", got)
	}
}
