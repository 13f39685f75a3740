//go:build administer

package administer

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// eventsOf lists the events of some kinds, with commas between them.
func eventsOf(t *testing.T, n *ferrytest.Node, kinds, object string) []client.Event {
	t.Helper()
	page, err := n.Client().Events(t.Context(), client.EventOptions{Kinds: strings.Split(kinds, ","), Object: object, Max: 1000})
	ferrytest.Must(t, err)
	return page.Events
}

// eventsAwait returns the first event of a kind whose JSON has all the texts.
func eventsAwait(t *testing.T, n *ferrytest.Node, kind string, texts ...string) (found client.Event) {
	t.Helper()
	testwait.UntilSlowly(t, func() error {
		all := eventsOf(t, n, kind, "")
		for _, found = range all {
			encoded, _ := json.Marshal(found)
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(encoded), text) }) {
				return nil
			}
		}
		return fmt.Errorf("%s has no %s with %q among %+v", n.Name, kind, texts, all)
	})
	return found
}

func eventsKinds(events []client.Event) string {
	var kinds []string
	for _, e := range events {
		kinds = append(kinds, e.Kind)
	}
	return strings.Join(kinds, " ")
}

// eventsFollow runs ferry events --follow. await returns all its output, once that has the text.
func eventsFollow(t *testing.T, url string, args ...string) (await func(text string) string) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	ferrytest.Must(t, err)
	cmd := exec.CommandContext(t.Context(), ferrytest.Binary(), append([]string{"events", "--follow", "--url", url}, args...)...)
	cmd.Stdout, cmd.Stderr = file, file
	ferrytest.Must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Wait(), file.Close() })
	return func(text string) (output string) {
		t.Helper()
		testwait.Until(t, func() error {
			written, err := os.ReadFile(file.Name())
			if output = string(written); !strings.Contains(output, text) {
				return fmt.Errorf("%q is missing (%s) from:\n%s", text, fmt.Sprint(err), output)
			}
			return nil
		})
		return output
	}
}

func TestEventsReachSubscribersAndFollowersAcrossARestart(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	hint := n.Expect("", "events", 0, "qmgr/started", "these kinds are off on QM1: channel/started")
	n.MQSC(regexp.MustCompile(`ALTER QMGR.*`).FindString(hint) + `
DEFINE SUB(KEPT) TOPICSTR('$SYS/Ferry/Events/#') DESTCLAS(MANAGED) SELECTOR('reason = 2224 OR kind LIKE ''qmgr/%''')
DEFINE QLOCAL(ABOVE)
DEFINE SUB(A1) TOPICSTR('#') DEST(ABOVE)
DEFINE SUB(A2) TOPICSTR('+/Ferry/Events/#') DEST(ABOVE)
DEFINE SUB(A3) TOPICSTR('$SYS/Ferry/Events*') WSCHEMA(CHAR) DEST(ABOVE)
DEFINE QLOCAL(Q) MAXDEPTH(5) QDPHIEV(ENABLED) QDPLOEV(ENABLED) DEFPSIST(YES)`)
	await := eventsFollow(t, n.URL(), "--kind", "queue,qmgr")
	await("qmgr/started")

	receiver, err := n.AMQPSession().NewReceiver(t.Context(), client.EventsTopic+"/queue/high/Q", &amqp.ReceiverOptions{SourceCapabilities: []string{"topic"}})
	ferrytest.Must(t, err)
	n.MustRun(ferrytest.Numbered(0, 4), "put", "Q")
	m, err := receiver.Receive(testwait.Context(t), nil)
	ferrytest.Must(t, err)
	var high client.Event
	ferrytest.Must(t, json.Unmarshal([]byte(m.Value.(string)), &high))
	if high.ReasonName != "MQRC_Q_DEPTH_HIGH" || high.Details["depth"] != 4.0 || m.ApplicationProperties["sequence"] != int64(high.Sequence) {
		t.Errorf("got %+v with %v", high, m.ApplicationProperties)
	}
	ferrytest.Must(t, receiver.RejectMessage(t.Context(), m, nil))
	ferrytest.Must(t, receiver.Close(t.Context()))
	await("queue Q is at a high depth, 4 of MAXDEPTH(5)")

	n.Stop()
	n.Start()
	n.MQSC("CLEAR QLOCAL(Q)")
	if followed := await("queue/low"); strings.Count(followed, "queue/high") != 2 || strings.Count(followed, "QM1 has restarted") != 1 {
		t.Errorf("it printed:\n%s", followed)
	}
	kept := regexp.MustCompile(`"kind":"([^"]*)"`).ReplaceAllString(n.MustRun("", "sub", "--durable", "KEPT", "--count", "4"), "<$1>")
	if got := strings.Join(regexp.MustCompile(`<.*?>`).FindAllString(kept, -1), ""); got != "<queue/high><qmgr/stopping><qmgr/started><queue/high>" {
		t.Errorf("the durable subscription has %s", got)
	}
	if above, dead := n.Depth("ABOVE"), n.Depth("SYSTEM.DEAD.LETTER.QUEUE"); above+dead != 0 {
		t.Errorf("wildcards above have got %d events, and %d are dead letters", above, dead)
	}
	if status := n.MQSC("DISPLAY TPSTATUS('#')"); strings.Contains(status, client.EventsTopic) {
		t.Errorf("a wildcard above shows the topic:\n%s", status)
	}
	n.Expect("", "events --kind queues", 1, "there is no kind of event")
}

func TestEventsThatDoNotFitAreDroppedAndCounted(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC(`DEFINE QLOCAL(SMALL) MAXDEPTH(1) QDPHIEV(ENABLED)
ALTER QMGR PERFMEV(ENABLED) CONFIGEV(ENABLED)
DEFINE TOPIC(EVENTS) TOPICSTR('$SYS/Ferry/Events')
DEFINE QALIAS(FORGE) TARGTYPE(TOPIC) TARGET(EVENTS)
DEFINE SUB(S) TOPICOBJ(EVENTS) TOPICSTR('#') DEST(SMALL) SELECTOR('object LIKE ''Q_''')
DEFINE QLOCAL(Q1)
DEFINE QLOCAL(Q2)
DEFINE QLOCAL(Q3)`)
	n.Await("", []string{"events"}, "have missed 2 events")
	n.Expect("", "get SMALL", 0, "QLOCAL(Q1) was created")
	n.MQSC("DEFINE QLOCAL(Q4)")
	n.AwaitDepth("SMALL", 1)
	if got := n.Expect("", "get SMALL --json", 0, "QLOCAL(Q4)"); !regexp.MustCompile(`"missed":[^,]*(,"value":)?"?2`).MatchString(got) {
		t.Errorf("the copy does not count the two before it: %s", got)
	}
	if caused := eventsOf(t, n, "queue", ""); len(caused) > 0 || n.Depth("SYSTEM.DEAD.LETTER.QUEUE") > 0 {
		t.Errorf("the copies have caused dead letters, or %+v", caused)
	}
	n.Expect("x", "put FORGE", 1, "only the queue manager publishes")
	n.Expect("x", "pub $SYS/Ferry/Events/queue/high/Q1 --retain", 1, "only the queue manager publishes")
	n.Expect("ALTER TOPIC(EVENTS) CLUSTER(C)", "mqsc", 10, "cannot be in a cluster")
}

func TestEventsAreForReadersAndAdministrators(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	configure := func(watcherRole string) {
		hcl := ca.HCL + `queue_manager {
  authority_events     = true
  configuration_events = true
  channel_events       = "EXCEPTION"
  tls_events           = true
}
grant {
  users  = ["app", "watcher"]
  queues = ["SYSTEM.MANAGED.**"]
  topics = ["$SYS"]
  allow  = ["get", "browse", "put", "sub", "pub"]
}
`
		for name, role := range map[string]string{"app": "application", "watcher": watcherRole} {
			hcl += fmt.Sprintf("user %q {\n role = %q\n tokens = [\"sha256:%x\"]\n}\n", name, role, sha256.Sum256([]byte(name+"-token")))
		}
		n.Configure(hcl)
	}
	configure("reader")
	n.Start()
	app, watcher := n.As(ferrytest.Login{Token: "app-token"}), n.As(ferrytest.Login{Token: "watcher-token"})
	const all = client.EventsTopic + "/#"

	sub, _, err := watcher.Client().Subscribe(t.Context(), client.Pattern{Topic: all}, client.SubscribeOptions{Name: "W", Durable: true})
	ferrytest.Must(t, err)
	n.MQSC("DEFINE QALIAS(SYSTEM.MANAGED.ALIAS) TARGET('" + sub.Queue + "')\nSET AUTHREC PROFILE(SYSTEM.BASE.TOPIC) OBJTYPE(TOPIC) PRINCIPAL('app') AUTHADD(ALL)")
	watcher.Expect("", "sub --durable W --count 1", 0, `"user":"admin"`)
	for _, command := range []string{"events", "sub " + all, "sub --durable W", "pub " + client.EventsTopic, "get " + sub.Queue, "browse " + sub.Queue, "put " + sub.Queue, "get SYSTEM.MANAGED.ALIAS"} {
		app.Expect("x", command, 1, "2035")
	}
	watcher.Expect("x", "put "+sub.Queue, 1, "2035")
	watcher.Expect("", "sub prices", 1, "2035")
	eventsAwait(t, watcher, "refused/authority", `"user":"app"`, "subscribe to events")
	eventsAwait(t, watcher, "config/created", `"AUTHREC"`, "SYSTEM.BASE.TOPIC", `"user":"admin"`, `"from":"127.0.0.1:`)

	n.As(ferrytest.Login{User: "typed-secret", Password: "wrong"}).Expect("", "status", 1)
	if e := eventsAwait(t, n, "refused/login"); strings.Contains(fmt.Sprint(e), "typed-secret") {
		t.Errorf("got %+v", e)
	}
	for door, port := range map[string]int{"HTTP": n.HTTPPort, "AMQP": n.AMQPPort, "cluster": n.Port} {
		conn, err := net.Dial("tcp", ferrytest.Loopback(port))
		ferrytest.Must(t, err)
		_, _ = conn.Write([]byte("this is not TLS"))
		eventsAwait(t, n, "refused/tls", `"door":"`+door+`"`)
		_ = conn.Close()
	}

	n.Expect("x", "put "+sub.Queue, 1, "only the queue manager puts there")
	n.AwaitMQSC("DISPLAY QLOCAL('"+sub.Queue+"') MAXDEPTH", "MAXDEPTH(10000)")

	live, _, err := watcher.Client().Subscribe(t.Context(), client.Pattern{Topic: all}, client.SubscribeOptions{Timeout: 10 * time.Minute})
	ferrytest.Must(t, err)
	for i := range 15 {
		_, _, err := watcher.Client().Subscribe(t.Context(), client.Pattern{Topic: client.EventsTopic + "/qmgr/#"}, client.SubscribeOptions{Name: fmt.Sprint("W", i), Durable: true})
		if refused := err != nil && strings.Contains(err.Error(), "has 16 subscriptions"); refused != (i == 14) {
			t.Fatalf("subscription %d: %v", i+3, err)
		}
	}
	watcher.Expect("", "sub --durable W --count 1", 0) // One that exists can be opened at the limit.
	n.MQSC("DEFINE SUB(MORE) TOPICSTR('" + all + "') DESTCLAS(MANAGED) SUBUSER('watcher')")
	watcher.Expect("", "sub --durable MORE --count 1", 0)
	configure("application")
	n.MustRun("", "reload")
	eventsAwait(t, n, "config/changed", `"object":"watcher"`, `"before":{"USER":"role=reader`)
	eventsAwait(t, n, "config/reloaded")
	for _, command := range []string{"events", "sub --durable W", "get " + sub.Queue} {
		watcher.Expect("", command, 1, "2035")
	}
	watcher.Expect("ALTER SUB(W) TOPICSTR('$SYS/mine')", "mqsc", 10, "cannot change between events and other topics")
	n.AwaitMQSC("DISPLAY QLOCAL('"+live.Queue+"')", "not found") // The non-durable subscription has ended with its user's role.
}

func TestEventsOfAChannelAndOfRefusedCalls(t *testing.T) {
	t.Parallel()
	a, b := ferrytest.NewNode(t, "A").Start(), ferrytest.NewNode(t, "B").Start()
	b.MQSC(`ALTER QMGR CHLEV(ENABLED)
DEFINE CHANNEL(A.B) CHLTYPE(RCVR)
SET CHLAUTH(A.B) TYPE(QMGRMAP) QMNAME(A) USERSRC(NOACCESS)`)
	a.MQSC(`ALTER QMGR CHLEV(ENABLED) CMDEV(NODISPLAY) INHIBTEV(ENABLED) LOCALEV(ENABLED) REMOTEEV(ENABLED)
DEFINE QLOCAL(B) USAGE(XMITQ)
DEFINE QLOCAL(SHUT) PUT(DISABLED) GET(DISABLED)
DEFINE CHANNEL(A.B) CHLTYPE(SDR) XMITQ(B) SHORTTMR(1) SHORTRTY(9999) CONNAME('` + b.ConnName() + `')
START CHANNEL(A.B)`)
	testwait.UntilSlowly(t, func() error {
		if blocked := eventsOf(t, b, "refused/connection", "A.B"); len(blocked) < 3 {
			return fmt.Errorf("%d calls were blocked", len(blocked))
		}
		return nil
	})
	b.MQSC("SET CHLAUTH(A.B) TYPE(QMGRMAP) QMNAME(A) ACTION(REMOVE)")
	eventsAwait(t, a, "channel/started", `"partner":"B"`)
	eventsAwait(t, b, "channel/started", `"partner":"A"`)
	a.MQSC("STOP CHANNEL(A.B)")
	got := eventsOf(t, a, "channel", "")
	if eventsKinds(got) != "channel/stopped channel/started channel/stopped channel/stopped_by_user" ||
		got[0].Qualifier != "MQRQ_CHANNEL_STOPPED_RETRY" || !strings.Contains(got[0].Text, "is blocked") || got[2].Qualifier != "MQRQ_CHANNEL_STOPPED_OK" {
		t.Errorf("got %+v", got)
	}
	eventsAwait(t, b, "channel/stopped", "STOPPED_OK")
	eventsAwait(t, a, "command", "STOP CHANNEL(A.B)")

	for _, command := range []string{"put SHUT", "get SHUT", "put NONE", "put Q --qmgr NOWHERE"} {
		a.Expect("x", command, 1)
	}
	if got := eventsOf(t, a, "refused", ""); eventsKinds(got) != "refused/inhibited refused/inhibited refused/local refused/remote" || got[1].Reason != 2016 {
		t.Errorf("got %+v", got)
	}
}

func TestEventsCannotBeForgedThroughAChannel(t *testing.T) {
	t.Parallel()
	near, far := ferrytest.NewNode(t, "NEAR").Start(), ferrytest.NewNode(t, "FAR").Start()
	sub, _, err := far.Client().Subscribe(t.Context(), client.Pattern{Topic: client.EventsTopic + "/queue/#"}, client.SubscribeOptions{Name: "W", Durable: true})
	ferrytest.Must(t, err)
	traceConnect(near, far)
	near.MustRun(`{"kind": "queue/high"}`, "put", sub.Queue, "--qmgr=FAR")
	far.AwaitDepth("SYSTEM.DEAD.LETTER.QUEUE", 1)
	if depth := far.Depth(sub.Queue); depth != 0 {
		t.Errorf("the subscription has %d messages", depth)
	}

	far.MQSC("DEFINE SUB(OTHER) TOPICSTR('prices') DESTCLAS(MANAGED)")
	far.Expect("ALTER SUB(OTHER) TOPICSTR('"+client.EventsTopic+"/#')", "mqsc", 10, "cannot change between events and other topics")
}

func TestEventsOfACluster(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 4, 1, "queue_manager {\n configuration_events = true\n}\n")
	full, partial, leaver, lost := nodes[0], nodes[1], nodes[2], nodes[3]
	everybodySees := func(kind, member string) {
		t.Helper()
		eventsAwait(t, full, kind, `"object":"`+member+`"`)
		eventsAwait(t, partial, kind, `"object":"`+member+`"`)
	}
	// A command that asks the other members may have to be repeated on a busy machine.
	succeeds := func(args ...string) {
		t.Helper()
		testwait.UntilSlowly(t, func() error {
			if output, code := full.Run("", args...); code != 0 {
				return errors.New(output)
			}
			return nil
		})
	}
	everybodySees("member/joined", "QM3")
	everybodySees("member/joined", "QM4")
	await := eventsFollow(t, partial.URL(), "--member", "*", "--kind", "config", "--object", "ORDERS")
	partial.MQSC("DEFINE QLOCAL(ORDERS) SHARED(C) MAXDEPTH(7)")
	for _, n := range nodes {
		await(n.Name + "  config/created      QLOCAL(ORDERS) was created")
	}
	await("SHARED(ORDERS) was created")

	leaver.MQSC("SUSPEND QMGR CLUSTER(C)")
	everybodySees("member/suspended", "QM3")
	leaver.MQSC("RESUME QMGR CLUSTER(C)")
	everybodySees("member/resumed", "QM3")
	lost.Stop()
	everybodySees("member/down", "QM4")
	lost.Start()
	everybodySees("member/up", "QM4")
	succeeds("leave", "QM3")
	everybodySees("member/left", "QM3")
	eventsAwait(t, leaver, "member/left", `"object":"QM3"`)

	lost.Stop()
	partial.Stop()
	partial.Start()
	succeeds("force-remove", "QM4")
	everybodySees("member/removed", "QM4")
	if again := append(eventsOf(t, partial, "member/joined", "QM1"), eventsOf(t, partial, "member/joined", "QM4")...); len(again) > 0 {
		t.Errorf("after a restart, known members have joined: %+v", again)
	}
}

func TestEventsAreFollowedAcrossAFailover(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start()
	active := g.AwaitHealthy()
	await := eventsFollow(t, g.URLs())
	await("the queue manager has started")
	g.Nodes[active].Kill()
	await("QM1 has restarted or failed over")
	await("its last run did not end cleanly")
}
