//go:build security

package security

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func mustHave[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func failureOf[T any](_ T, err error) error { return err }

func expect2035(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "2035") {
		t.Errorf("%s: got %v, want 2035", what, err)
	}
}

// openRequest sends a request as a user who has a password, and leaves the answer's body to the caller.
func openRequest(t *testing.T, n *ferrytest.Node, method, path, body string, headers ...string) *http.Response {
	t.Helper()
	request := mustHave(http.NewRequestWithContext(testwait.Context(t), method, n.URL()+path, strings.NewReader(body)))(t)
	request.SetBasicAuth(n.Login.User, n.Login.Password)
	headers = append([]string{"Ferry-CSRF", "1", "ibm-mq-rest-csrf-token", "1", "Content-Type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := mustHave((&http.Transport{TLSClientConfig: n.ClientConfig().TLS, DisableKeepAlives: true}).RoundTrip(request))(t)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// post returns the body of the answer, or as an error that of a refusal.
func post(t *testing.T, n *ferrytest.Node, path, body string, headers ...string) (string, error) {
	t.Helper()
	response := openRequest(t, n, http.MethodPost, path, body, headers...)
	defer response.Body.Close()
	answer := string(mustHave(io.ReadAll(response.Body))(t))
	if response.StatusCode >= 300 {
		return "", errors.New(answer)
	}
	return answer, nil
}

func durableText(text string) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Value: text}
}

// awaitLinkEnd returns the error with which the link ends.
func awaitLinkEnd(ctx context.Context, r *amqp.Receiver) error {
	for {
		if _, err := r.Receive(ctx, nil); err != nil {
			return err
		}
	}
}

func TestWhatIsOpenEndsWithItsRight(t *testing.T) {
	const (
		kept    = "grant {\nusers = [\"app\"]\nqueues = [\"KEPT\"]\nallow = [\"put\", \"get\"]\n}\n"
		granted = "grant {\ngroups = [\"staff\"]\nqueues = [\"APP.**\"]\ntopics = [\"t\"]\nallow = [\"put\", \"get\", \"browse\", \"pub\", \"sub\"]\n}\n"
		records = `SET AUTHREC PROFILE('APP.**') OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT, GET, BROWSE)
			SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('app') AUTHADD(PUB, SUB)`
	)
	member := user("app", `groups = ["staff"]`)
	for name, c := range map[string]struct {
		hcl, script       string
		newHCL, newScript string
		connectionEnds    bool
	}{
		"a grant": {hcl: member + granted, newHCL: member},
		"a group": {hcl: member + granted, newHCL: user("app", "") + granted},
		"a record, and a topic object": {hcl: member, script: records, newScript: `DELETE TOPIC(T)
			SET AUTHREC PROFILE('APP.**') OBJTYPE(QUEUE) PRINCIPAL('app') AUTHRMV(ALL)`},
		"CONNECT":   {hcl: member + granted, newScript: "DELETE AUTHREC OBJTYPE(QMGR) PRINCIPAL('app')", connectionEnds: true},
		"a block":   {hcl: member + granted, newScript: "SET CHLAUTH('*') TYPE(BLOCKUSER) USERLIST('app')", connectionEnds: true},
		"a mapping": {hcl: member + granted, newScript: "SET CHLAUTH('*') TYPE(USERMAP) CLNTUSER('app') MCAUSER('guest')", connectionEnds: true},
	} {
		t.Run(name, func(t *testing.T) {
			n, ca := startSecured(t, c.hcl+kept, `DEF QL(APP.HELD) BOTHRESH(1)
				DEF QL(APP.EMPTY)
				DEF QL(APP.LEASED)
				DEF QL(KEPT)
				DEF TOPIC(T) TOPICSTR('t')
				SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app', 'guest') AUTHADD(CONNECT)
				`+c.script)
			ctx, app := testwait.Context(t), as(n, "app")
			s := mustHave(session(t, app))(t)
			receive := func(address string, options amqp.ReceiverOptions) *amqp.Receiver {
				return mustHave(s.NewReceiver(ctx, address, &options))(t)
			}
			producer, publisher := mustHave(s.NewSender(ctx, "APP.HELD", nil))(t), mustHave(s.NewSender(ctx, "topic://t/out", nil))(t)
			keptProducer, keptConsumer := mustHave(s.NewSender(ctx, "KEPT", nil))(t), receive("KEPT", amqp.ReceiverOptions{})
			must(t, producer.Send(ctx, durableText("held"), nil))
			receivers := map[string]*amqp.Receiver{
				"a consumer that holds a message": receive("APP.HELD", amqp.ReceiverOptions{}),
				"a consumer without credit":       receive("APP.EMPTY", amqp.ReceiverOptions{Credit: -1}),
				"a presettled consumer":           receive("APP.EMPTY", amqp.ReceiverOptions{RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()}),
				"a subscriber":                    receive("topic://t/in", amqp.ReceiverOptions{}),
				"a durable subscriber":            receive("topic://t/in", amqp.ReceiverOptions{SourceDurability: amqp.DurabilityUnsettledState}),
			}
			mustHave(receivers["a consumer that holds a message"].Receive(ctx, nil))(t)
			exclusive := mustHave(app.Client().OpenExclusive(ctx, "APP.LEASED", time.Hour))(t)
			_, subscribed, err := app.Client().Subscribe(ctx, client.Pattern{Topic: "t/in"}, client.SubscribeOptions{Timeout: time.Hour})
			must(t, err)
			stream := openRequest(t, app, "POST", "/v1/subscribe?topic=t/in", "")
			defer stream.Body.Close()
			waiting := make(chan error, 1)
			go func() {
				waiting <- failureOf(app.Client().Get(ctx, "APP.EMPTY", client.GetOptions{Wait: testwait.Timeout}))
			}()
			n.AwaitMQSC("DIS QSTATUS(APP.EMPTY)", "IPPROCS(3)")

			if c.newHCL != "" {
				n.Configure(ca.HCL + c.newHCL + kept)
				n.MustRun("", "reload")
			} else {
				n.MQSC(c.newScript)
			}
			expect2035(t, "a producer", producer.Send(ctx, durableText("late"), nil))
			expect2035(t, "a publisher", publisher.Send(ctx, durableText("late"), nil))
			for what, r := range receivers {
				expect2035(t, what, awaitLinkEnd(ctx, r))
			}
			expect2035(t, "a waiting get", testwait.Receive(t, waiting))
			expect2035(t, "a stream", errors.New(string(mustHave(io.ReadAll(stream.Body))(t))))
			expect2035(t, "an exclusive lease", exclusive.Extend(ctx))
			expect2035(t, "a subscription's lease", subscribed.Extend(ctx))
			n.AwaitMQSC("DIS QSTATUS(APP.LEASED)", "IPPROCS(0)")
			testwait.Until(t, func() error {
				if left := mustHave(n.Client().Subscriptions(ctx, "*"))(t); len(left) != 1 || !left[0].Durable || left[0].Consumers > 0 {
					return errors.New("the durable subscription must be the only one, and idle")
				}
				return nil
			})
			back := mustHave(n.Client().Get(ctx, "APP.HELD", client.GetOptions{Wait: testwait.Timeout, Max: 10}))(t)
			if len(back) != 1 || back[0].BackoutCount != 0 || !back[0].Redelivered {
				t.Errorf("the held message has come back as %+v", back)
			}
			if !c.connectionEnds {
				must(t, keptProducer.Send(ctx, durableText("kept"), nil))
				mustHave(keptConsumer.Receive(ctx, nil))(t)
			}
		})
	}
}

func TestAReloadThatGivesARightBackEndsNothing(t *testing.T) {
	const granted = "grant {\nusers = [\"app\"]\nqueues = [\"Q\"]\nallow = [\"put\", \"get\"]\n}\n"
	app := user("app", `role = "application"`)
	n, ca := startSecured(t, app+granted, "DEF QL(Q)")
	ctx, s := testwait.Context(t), mustHave(session(t, as(n, "app")))(t)
	producer, consumer := mustHave(s.NewSender(ctx, "Q", nil))(t), mustHave(s.NewReceiver(ctx, "Q", nil))(t)

	// The grant moves to a script, which like many of IBM's first blocks everybody.
	script := "SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)\n" +
		strings.Repeat("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHRMV(ALL)\n", 20) +
		"SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT, GET)\n" +
		"SET CHLAUTH('*') TYPE(USERMAP) CLNTUSER('app') USERSRC(CHANNEL)\n"
	dir := n.Configure("mqsc = [\"rights.mqsc\"]\n" + ca.HCL + app)
	must(t, os.WriteFile(filepath.Join(dir, "rights.mqsc"), []byte(script), 0o600))
	n.MustRun("", "reload")
	must(t, producer.Send(ctx, durableText("kept"), nil))
	mustHave(consumer.Receive(ctx, nil))(t)
}

func TestAHandleOnAnAliasEndsWithItsTarget(t *testing.T) {
	n, _ := startSecured(t, user("app", `role = "application"`), `DEF QL(OLD)
		DEF QL(NEW)
		DEF TOPIC(HIDDEN) TOPICSTR('hidden')
		DEF QA(APP.A) TARGET(OLD)
		SET AUTHREC PROFILE(APP.A) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT, GET)`)
	ctx, s := testwait.Context(t), mustHave(session(t, as(n, "app")))(t)
	producer, consumer := mustHave(s.NewSender(ctx, "APP.A", nil))(t), mustHave(s.NewReceiver(ctx, "APP.A", nil))(t)
	n.MQSC("ALTER QA(APP.A) TARGET(NEW) FORCE")
	n.MustRun("secret", "put", "OLD")
	expect2035(t, "a consumer of the old target", failureOf(consumer.Receive(ctx, nil)))
	must(t, producer.Send(ctx, durableText("a"), nil))
	n.MQSC("ALTER QA(APP.A) TARGTYPE(TOPIC) TARGET(HIDDEN) FORCE")
	expect2035(t, "a producer that would publish", producer.Send(ctx, durableText("b"), nil))
}

func TestASubscriptionFeedsNobodyWhoHasLostTheRight(t *testing.T) {
	const sub = "SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('ann') "
	n, ca := startSecured(t, user("ann", ""), `DEF QL(IN)
		DEF QL(AUDIT)
		DEF TOPIC(T) TOPICSTR('t')
		DEF SUB(AUDIT) TOPICSTR('t') DEST(AUDIT)
		SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('ann') AUTHADD(CONNECT)
		SET AUTHREC PROFILE('**') OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(PUT, GET)
		`+sub+"AUTHADD(SUB)")
	as(n, "ann").MQSC("DEF SUB(MINE) TOPICSTR('t') DEST(IN)")
	as(n, "ann").Expect("", "sub t --durable MANAGED --wait 0s", 0)
	managed := regexp.MustCompile(`SYSTEM.MANAGED.DURABLE.\w+`).FindString(n.MQSC("DIS SUB(MANAGED) DEST"))
	n.MustRun("1", "pub", "t")
	n.MQSC(sub + "AUTHRMV(SUB)")
	n.MustRun("2", "pub", "t")
	n.Kill()
	ann := as(n.Start(), "ann")
	n.MustRun("3", "pub", "t")
	ann.Expect("", "get "+managed, 1, refused)
	if n.Depth("IN") != 1 || n.Depth("AUDIT") != 3 {
		t.Errorf("the user's queue has %d publications, and the administrator's %d", n.Depth("IN"), n.Depth("AUDIT"))
	}

	n.MQSC(sub + "AUTHADD(SUB)")
	n.MustRun("4", "pub", "t")
	n.AwaitDepth("IN", 4)
	ann.Expect("", "get IN", 0, "1\n2\n3\n4\n")
	ann.Expect("", "get "+managed, 0, "1\n2\n3\n4\n")

	n.Configure(ca.HCL) // The user's records stay.
	n.MustRun("", "reload")
	n.MustRun("5", "pub", "t")
	n.MQSC("DELETE SUB(MINE)")
	testwait.Until(t, func() error {
		if shown, _ := n.Run("DIS QL(SYSTEM.WAITING.*)", "mqsc"); strings.Contains(shown, "QUEUE(") {
			return errors.New(shown)
		}
		return nil
	})
	if n.Depth("IN")+n.Depth(deadLetters) != 0 {
		t.Error("deleting the subscription has released what was withheld")
	}
}

func TestVarUserFixedKeepsASubscriptionForItsUser(t *testing.T) {
	n, _ := startSecured(t, user("ann", `role = "application"`)+user("bob", `role = "application"`), `DEF TOPIC(T) TOPICSTR('t')
		DEF SUB(S) TOPICSTR('t') DESTCLAS(MANAGED) SUBUSER('ann') VARUSER(FIXED)
		SET AUTHREC PROFILE(T) OBJTYPE(TOPIC) GROUP('nobody') AUTHADD(SUB, RESUME)
		SET AUTHREC PROFILE('SYSTEM.MANAGED.**') OBJTYPE(QUEUE) GROUP('nobody') AUTHADD(GET)`)
	const open = "sub t --durable S --wait 0s"
	as(n, "ann").Expect("", open, 0)
	as(n, "bob").Expect("", open, 1, "VARUSER(FIXED)")
	n.MQSC("ALTER SUB(S) VARUSER(ANY)")
	as(n, "bob").Expect("", open, 0)
}

func TestAnIDServesOnlyItsUser(t *testing.T) {
	n, _ := startSecured(t, user("ann", `role = "application"`)+user("bob", `role = "application"`), `DEF QL(Q)
		DEF QL(ONE)
		SET AUTHREC PROFILE('*') OBJTYPE(QUEUE) GROUP('nobody') AUTHADD(PUT, GET)`)
	n.MustRun("a", "put", "Q")
	ann, bob := as(n, "ann"), as(n, "bob")
	open := func(path string) string {
		var opened struct{ ID, Hold, Lease string }
		must(t, json.Unmarshal([]byte(mustHave(post(t, ann, path, ""))(t)), &opened))
		return opened.ID + opened.Hold + opened.Lease
	}
	unit, hold, lease := open("/v1/units?timeout=1h"), open("/v1/queues/Q/get?hold=1h"), open("/v1/queues/ONE/exclusive?timeout=1h")
	for _, path := range []string{
		"queues/Q/get?unit=" + unit, "queues/Q/messages/raw?unit=" + unit, "queues/ONE/get?lease=" + lease,
		"units/" + unit + "/extend", "holds/" + hold + "/extend", "leases/" + lease + "/extend",
		"holds/" + hold + "/ack", "holds/" + hold + "/ack", "units/" + unit + "/commit", "leases/" + lease + "/release",
	} {
		expect2035(t, path, failureOf(post(t, bob, "/v1/"+path, "")))
		mustHave(post(t, ann, "/v1/"+path, ""))(t)
	}

	ctx := testwait.Context(t)
	stuck := mustHave(ann.Client().OpenExclusive(ctx, "ONE", time.Hour))(t)
	expect2035(t, "an administrator's use", n.Client().Lease(stuck.ID()).Extend(ctx))
	must(t, n.Client().Lease(stuck.ID()).Release(ctx))
	bob.Expect("", "get ONE", 0)

	held := mustHave(ann.Client().Hold(ctx, "Q", time.Hour, client.GetOptions{}))(t)
	n.MQSC("SET AUTHREC PROFILE('*') OBJTYPE(QUEUE) GROUP('nobody') AUTHRMV(GET)")
	expect2035(t, "extending a hold without GET", held.Extend(ctx))
	must(t, held.Ack(ctx))
	n.AwaitDepth("Q", 0)
}
