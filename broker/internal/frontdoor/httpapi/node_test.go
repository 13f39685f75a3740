package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/channel/listener"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/history"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/pubsub/pubsubtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/transfer"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/trigger/service"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/testwait"
)

// node is a whole queue manager on a real disk, with a client. Every answer is checked against the OpenAPI description.
type node struct {
	*client.Client
	t         *testing.T
	name, dir string
	mux       *portmux.Mux
	api       atomic.Pointer[Server]
	config    Config
	stop      func()
	// loseAnswers is how many of the next requests are carried out and then cut off.
	loseAnswers atomic.Int32
}

func newNode(t *testing.T, name string, commands ...string) *node {
	n := &node{t: t, name: name, dir: t.TempDir()}
	n.mux = ok(portmux.Listen("127.0.0.1:0", hclog.NewNullLogger()))(t)
	n.start()
	server := httptest.NewServer(n)
	t.Cleanup(func() {
		n.stop()
		server.Close()
		n.must(n.mux.Close())
	})
	n.Client = ok(client.New(client.Config{URL: server.URL}))(t)
	n.run(commands...)
	return n
}

// withQueue starts a parallel test of a queue manager QM1 that has a queue Q.
func withQueue(t *testing.T, commands ...string) *node {
	t.Parallel()
	return newNode(t, "QM1", append([]string{"DEFINE QLOCAL(Q)"}, commands...)...)
}

func (n *node) start() {
	manager := ok(qmgr.Open(qmgr.Config{Name: n.name, Dir: n.dir}))(n.t)
	admitAll := ok(auth.Open(auth.Config{QMgr: manager, Logger: hclog.NewNullLogger()}))(n.t)
	channels := ok(channel.Open(channel.Config{QMgr: manager, Mux: n.mux, Auth: admitAll}))(n.t)
	clusters := ok(cluster.Open(cluster.Config{QMgr: manager, Channels: channels, Site: cluster.Site{Mux: n.mux, Dir: n.dir}}))(n.t)
	topics := pubsubtest.Open(n.t, clusters)
	authority := pubsubtest.Authority(n.t, topics)
	connections, logger := new(session.Connections), hclog.NewNullLogger()
	definitions := shared.New(shared.Config{QMgr: manager, Clusters: clusters, Auth: authority, Logger: logger, AdvertiseTopics: topics.Views.Advertise})
	definitions.Start()
	balancer := balance.New(balance.Config{QMgr: manager, Clusters: clusters, Shared: definitions})
	holdings := through.Start(clusters, logger)
	commands := admin.New(admin.Config{
		Shared: definitions, Balancer: balancer, Through: holdings,
		QMgr: manager, Channels: channels, Clusters: clusters, Topics: topics, Auth: authority, Connections: connections, Logger: logger,
		Listeners: ok(listener.Open(listener.Config{QMgr: manager, Mux: n.mux}))(n.t), Services: service.New(service.Config{QMgr: manager}),
	})
	resource := ok(xa.OpenResourceManager(manager))(n.t)
	coordinator := ok(xa.OpenCoordinator(manager, nil, session.UnitOutcomes(manager), logger))(n.t)
	n.config = Config{
		ProcessConfig: ProcessConfig{
			Auth: authority, Logger: logger, Version: "test", AllowedHosts: []string{"mq.example"},
			Reload:     func(context.Context, client.ReloadOptions) (client.Reloaded, error) { return client.Reloaded{}, nil },
			LastReload: func() client.ReloadAttempt { return client.ReloadAttempt{} },
		},
		Sessions: session.NewManager(session.Config{
			QMgr: manager, Topics: topics.Engine, Resource: resource, Coordinator: coordinator, Connections: connections, Logger: logger,
		}),
		QMgr: manager, Connections: connections, Admin: commands, Resource: resource, Coordinator: coordinator,
		Channels: channels, Clusters: clusters, Shared: definitions, Balancer: balancer, Through: holdings, Topics: topics,
		Relay:     &remote.Relay{QMgr: manager, Channels: channels, Clusters: clusters, Mux: n.mux},
		Transfers: transfer.New(manager, n.dir),
		History:   history.New(manager, channels.TakeTraffic),
		Trigger:   func(string) error { return nil }, Drift: func() []string { return []string{"a drift"} },
		InFile: func(object.Definition) bool { return false },
		Plan:   func(*client.Configuration, client.ReloadOptions) (client.Plan, error) { return client.Plan{}, nil },
	}
	api := New(n.config)
	n.api.Store(api)
	n.stop = func() {
		api.Close()
		holdings.Close()
		definitions.Close()
		channels.Close()
		n.must(errors.Join(clusters.Close(), manager.Close()))
	}
}

func (n *node) restart() {
	n.stop()
	n.start()
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	lose := n.loseAnswers.Load() > 0
	answer := httptest.NewRecorder()
	n.api.Load().ServeHTTP(answer, r)
	checkAgainstOpenAPI(n.t, r, answer)
	if lose {
		n.loseAnswers.Add(-1)
		panic(http.ErrAbortHandler)
	}
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func (n *node) retrying() *client.Client {
	return ok(client.New(client.Config{URL: n.URL(), RetryFor: testwait.Timeout}))(n.t)
}

func (n *node) conname() string { return object.FormatConnName(n.mux.Addr().String()) }

// ok turns a call's two results into the first: ok(call())(t).
func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) refused(err error, code reason.Code) {
	n.t.Helper()
	if refusal, isRefusal := errors.AsType[*client.Error](err); !isRefusal || refusal.Reason != int(code) {
		n.t.Fatalf("got %v, want %v", err, code)
	}
}

func second[T any](_ T, err error) error { return err }

func (n *node) run(commands ...string) {
	n.t.Helper()
	for _, command := range commands {
		if result := ok(n.MQSC(n.t.Context(), command))(n.t); result.Reason != 0 {
			n.t.Fatalf("%s: %s", command, result.Text)
		}
	}
}

func texts(bodies ...string) (messages []client.Message) {
	for _, body := range bodies {
		messages = append(messages, client.Text(body))
	}
	return messages
}

func (n *node) put(bodies ...string) []client.ID {
	n.t.Helper()
	return ok(n.Put(n.t.Context(), "Q", client.PutOptions{}, texts(bodies...)...))(n.t).MessageIDs
}

func (n *node) browse(queue string) []client.Message {
	n.t.Helper()
	return ok(n.Browse(n.t.Context(), queue, client.BrowseOptions{Max: client.MaxBatch}))(n.t).Messages
}

func bodiesOf(messages []client.Message) (bodies []string) {
	for _, m := range messages {
		bodies = append(bodies, string(m.Body))
	}
	return bodies
}

func (n *node) are(messages []client.Message, want ...string) {
	n.t.Helper()
	if got := bodiesOf(messages); !slices.Equal(got, want) {
		n.t.Fatalf("got the messages %q, want %q", got, want)
	}
}

// holds checks what a consumer of Q would find.
func (n *node) holds(want ...string) {
	n.t.Helper()
	n.are(n.browse("Q"), want...)
}

func (n *node) until(what string, condition func() bool) {
	n.t.Helper()
	testwait.Until(n.t, func() error {
		if !condition() {
			return errors.New("not yet: " + what)
		}
		return nil
	})
}

// queueStatus returns that of Q.
func (n *node) queueStatus() client.QueueStatus {
	n.t.Helper()
	return *ok(n.Queue(n.t.Context(), "Q"))(n.t).Status
}

// waitingGet returns once a get is waiting on Q, with a function that gives its outcome.
func (n *node) waitingGet(get func(client.GetOptions) error) func() error {
	outcome := make(chan error, 1)
	go func() { outcome <- get(client.GetOptions{Wait: time.Minute}) }()
	n.until("the get waits", func() bool { return n.queueStatus().Consumers == 1 })
	return func() error { return <-outcome }
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// curl sends "METHOD /path" with a CSRF header, and with headers given as "Name: value". "-Name" removes one.
func (n *node) curl(request, body string, headers ...string) answer {
	n.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := ok(http.NewRequestWithContext(n.t.Context(), method, n.URL()+path, strings.NewReader(body)))(n.t)
	r.Header.Set(web.CSRFHeader, "1")
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); {
		case name == "Host":
			r.Host = value
		case name[0] == '-':
			r.Header.Del(name[1:])
		default:
			r.Header.Add(name, value)
		}
	}
	response, err := http.DefaultClient.Do(r)
	n.must(err)
	defer response.Body.Close()
	return answer{n.t, response.StatusCode, response.Header, string(ok(io.ReadAll(response.Body))(n.t))}
}

func (a answer) is(status int, parts ...string) answer {
	a.t.Helper()
	if a.status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(a.body, part) }) {
		a.t.Errorf("got %d %.2000s, want %d with %q", a.status, a.body, status, parts)
	}
	return a
}

func (a answer) has(name, want string) answer {
	a.t.Helper()
	if got := a.header.Get(name); got != want {
		a.t.Errorf("the header %s is %q, want %q", name, got, want)
	}
	return a
}

func (a answer) field(name string) string {
	a.t.Helper()
	var fields map[string]any
	if err := json.Unmarshal([]byte(a.body), &fields); err != nil {
		a.t.Fatal(err)
	}
	text, _ := fields[name].(string)
	return text
}
