package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/pubsub/pubsubtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// operands follow a command's type where the usual (X) does not parse. The key is the command, or else its type.
var operands = map[string]string{
	"QMGR": "", "QMSTATUS": "", "CHINIT": "", "PUBSUB": "", "ALTER QMGR": " DESCR('new')",
	"QLOCAL": "(QL)", "QREMOTE": "(QR)", "QALIAS": "(QA)", "QMODEL": "(QM)", "QSTATUS": "(QL)", "DISPLAY QUEUE": "(QL)",
	"DEFINE CHANNEL": "(X) CHLTYPE(RCVR)", "RESOLVE CHANNEL": "(X) ACTION(COMMIT)", "DEFINE AUTHINFO": "(X) AUTHTYPE(IDPWOS)",
	"DEFINE TOPIC": "(X) TOPICSTR('x')", "DEFINE SUB": "(X) TOPICSTR('x') DESTCLAS(MANAGED)", "ALTER SUB": "(X) USERDATA('new')",
	"SUSPEND QMGR": " CLUSTER(X)", "RESUME QMGR": " CLUSTER(X)", "RESET CLUSTER": "(X) ACTION(FORCEREMOVE) QMNAME(Y)",
	"REFRESH QMGR": " TYPE(PROXYSUB)", "RESET QMGR": " TYPE(PUBSUB) CHILD(Y)", "SET CHLAUTH": "(X) TYPE(BLOCKUSER) USERLIST(Y)",
	"AUTHREC": " PROFILE(X) OBJTYPE(QUEUE) GROUP(Y)", "SET AUTHREC": " PROFILE(X) OBJTYPE(QUEUE) GROUP(Y) AUTHADD(GET)",
	"ENTAUTH": " OBJNAME(X) OBJTYPE(QUEUE) GROUP(Y)", "ALTER CLUSTER": "(X) BALANCE(Y)",
}

// examples gives one use of each command in the grammar, in an order in which an object exists while it is needed.
func examples() (texts []string) {
	rank := func(name string) int {
		verb, _, _ := strings.Cut(name, " ")
		return map[string]int{"DEFINE": -2, "SET": -1, "DELETE": 1}[verb]
	}
	names := mqsc.Supported()
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	for _, name := range names {
		verb, objectType, _ := strings.Cut(name, " ")
		rest, found := operands[name]
		if !found {
			rest, found = operands[objectType]
		}
		if !found {
			rest = "(X)"
		}
		if verb == "ALTER" && !strings.Contains(rest, " ") {
			rest += " DESCR('new')"
		}
		texts = append(texts, name+rest)
	}
	return texts
}

// idleChannels, idleClusters and idleRunner accept every request, and do nothing.
type (
	idleChannels              struct{ *recorder }
	idleClusters              struct{ *cluster.Manager }
	idleRunner[Target, S any] struct{}
)

type idleBalancer struct{}

func (idleBalancer) Patterns(string) []string                               { return nil }
func (idleBalancer) SetPatterns(context.Context, string, []string) error    { return nil }
func (idleBalancer) Applications(context.Context) []balance.Application     { return nil }
func (idleBalancer) Connections(context.Context) []balance.ConnectionStatus { return nil }

func (idleChannels) Start(string) error                          { return nil }
func (idleChannels) CheckDelete(string) error                    { return nil }
func (idleChannels) CheckDeleteXmitQ(string) error               { return nil }
func (idleChannels) Review()                                     {}
func (idleChannels) ClientStatuses(string) []channel.Status      { return nil }
func (idleChannels) Statuses() []channel.Status                  { return nil }
func (idleClusters) Suspend(context.Context, string, bool) error { return nil }
func (idleClusters) Resume(context.Context, string) error        { return nil }
func (idleClusters) EndPostponement() bool                       { return false }
func (idleClusters) Refresh(string) error                        { return nil }
func (idleRunner[Target, S]) Start(Target) error                 { return nil }
func (idleRunner[Target, S]) Stop(Target) error                  { return nil }
func (idleRunner[Target, S]) CheckDelete(string) error           { return nil }
func (idleRunner[Target, S]) SharedWith(string) string           { return "" }
func (idleRunner[Target, S]) CheckStop(string) error             { return nil }
func (idleRunner[Target, S]) Statuses() []S                      { return nil }

// securedService has a reader, an administrator, and a user without a role who is named after each right.
func securedService(t *testing.T, log, audit *bytes.Buffer) (*Service, *auth.Authority) {
	qm := qmgrtest.Open(t, qmgrtest.Config("QM1", fakefs.New())).Manager
	mux, err := portmux.Listen("127.0.0.1:0", hclog.NewNullLogger())
	qmgrtest.Must(t, err)
	channels, err := channel.Open(channel.Config{QMgr: qm, Mux: mux})
	qmgrtest.Must(t, err)
	clusters, err := cluster.Open(cluster.Config{QMgr: qm, Channels: channels, Site: cluster.Site{Mux: mux, Dir: t.TempDir()}})
	qmgrtest.Must(t, err)
	t.Cleanup(func() {
		channels.Close()
		_, _ = clusters.Close(), mux.Close()
	})
	topics := pubsubtest.Open(t, clusters)
	authority, err := auth.Open(auth.Config{
		QMgr: qm, Topics: topics.Engine, Logger: hclog.NewNullLogger(), Audit: auth.NewAuditLog(audit, hclog.NewNullLogger()),
		Policy: auth.Policy{Users: []auth.User{{Name: "admin", Role: auth.Admin}, {Name: "reader", Role: auth.Reader}}},
	})
	qmgrtest.Must(t, err)
	return New(Config{
		Shared: shared.New(shared.Config{QMgr: qm, Clusters: clusters}), Balancer: idleBalancer{},
		QMgr: qm, Channels: idleChannels{new(recorder)}, Clusters: idleClusters{clusters}, Topics: topics, Auth: authority, Connections: new(session.Connections),
		Listeners: idleRunner[string, listener.Status]{}, Services: idleRunner[object.Definition, service.Status]{}, Logger: hclog.New(&hclog.LoggerOptions{Output: log, DisableTime: true}),
	}), authority
}

// testdata/access.out has, for each command, what it says to a user without rights and to a reader, and what it
// writes to the audit log when an administrator runs it.
func TestAccessAndAuditOfEveryCommand(t *testing.T) {
	t.Parallel()
	var audit bytes.Buffer
	s, authority := securedService(t, new(bytes.Buffer), &audit)
	var lines []string
	for _, text := range examples() {
		if _, err := mqsc.ParseAt(text, 1); err != nil {
			t.Fatalf("%s needs an entry in operands: %v", text, err)
		}
		if result := s.RunText(t.Context(), text, 1); result.Reason != reason.NotAuthorized {
			t.Errorf("%s was not refused to a caller who has not logged in: %v", text, result.Err())
		}
		lines = append(lines, text)
		for _, user := range []string{"guest", "reader", "admin"} {
			result := s.RunText(auth.With(t.Context(), authority.PrincipalFor(user, "")), text, 1)
			if refusal, _, _ := strings.Cut(result.Cause, ", because of "); result.Reason == reason.NotAuthorized {
				lines = append(lines, "  "+refusal)
			}
		}
		for line := range strings.Lines(audit.String()) {
			lines = append(lines, "  audit: "+describeRecord(t, line))
		}
		audit.Reset()
	}
	compareWithFile(t, "testdata/access.out", strings.Join(lines, "\n")+"\n")
}

// describeRecord writes a record of the audit log without its time.
func describeRecord(t *testing.T, line string) string {
	var record map[string]any
	qmgrtest.Must(t, json.Unmarshal([]byte(line), &record))
	text := fmt.Sprint(record["@message"], ":")
	for _, key := range slices.Sorted(maps.Keys(record)) {
		if !strings.HasPrefix(key, "@") {
			text += fmt.Sprintf(" %s=%q", key, fmt.Sprint(record[key]))
		}
	}
	return text
}
