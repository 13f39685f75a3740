//go:build security

package security

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestWhoMayReadATemporaryQueue(t *testing.T) {
	const model = "DEF QM(MODEL)\nSET AUTHREC PROFILE('**') OBJTYPE(QUEUE) GROUP('nobody') AUTHADD(ALLMQI)"
	t.Run("with users", func(t *testing.T) {
		n, _ := startSecured(t, user("app", `role = "application"`)+user("other", `role = "application"`), model)
		checkTemporaryReaders(t, n, as(n, "app"), as(n, "other"))
	})
	t.Run("without users", func(t *testing.T) {
		t.Parallel()
		n := ferrytest.NewNode(t, "QM1").Start()
		n.MQSC(model)
		checkTemporaryReaders(t, n, n)
	})
}

func checkTemporaryReaders(t *testing.T, admin, maker *ferrytest.Node, others ...*ferrytest.Node) {
	ctx := testwait.Context(t)
	conn := mustHave(dial(t, maker))(t)
	made := mustHave(mustHave(conn.NewSession(ctx, nil))(t).NewSender(ctx, "", &amqp.SenderOptions{DynamicAddress: true}))(t)
	ofConnection, _, _ := strings.Cut(made.Address(), "@")
	ofLease, lease, err := maker.Client().CreateDynamic(ctx, "MODEL", "", time.Hour)
	must(t, err)
	admin.MQSC("DEF QA(ALIAS) TARGET(" + ofLease + ")")
	admin.MustRun("reply", "put", ofConnection)
	admin.MustRun("reply", "put", ofLease)

	for _, who := range append(others, maker, admin) {
		s := mustHave(session(t, who))(t)
		for _, queue := range []string{ofConnection, ofLease, "ALIAS"} {
			what := queue + " as " + who.Login.User
			expect2035(t, "consume "+what, failureOf(s.NewReceiver(ctx, queue, nil)))
			expect2035(t, "get "+what, failureOf(who.Client().Get(ctx, queue, client.GetOptions{})))
			expect2035(t, "lease "+what, failureOf(who.Client().OpenExclusive(ctx, queue, 0)))
			if page, err := who.Client().Browse(ctx, queue, client.BrowseOptions{}); who != admin {
				expect2035(t, "browse "+what, err)
			} else if len(page.Messages) != 1 {
				t.Errorf("an administrator's browse: %v, %v", page, err)
			}
		}
	}
	mustHave(mustHave(mustHave(conn.NewSession(ctx, nil))(t).NewReceiver(ctx, made.Address(), nil))(t).Receive(ctx, nil))(t)

	// A get that waits for one reply holds up no other use of the lease.
	waiting := make(chan error, 1)
	go func() {
		waiting <- failureOf(maker.Client().Get(ctx, ofLease, client.GetOptions{Lease: lease, CorrelationText: "never", Wait: testwait.Timeout}))
	}()
	admin.AwaitMQSC("DIS QSTATUS("+ofLease+")", "IPPROCS(1)")
	maker.Expect("", "browse "+ofLease+" --lease "+lease.ID(), 0, "reply")
	maker.Expect("", "get "+ofLease+" --lease "+lease.ID(), 0, "reply")
	must(t, lease.Release(ctx))
	if err := testwait.Receive(t, waiting); err == nil {
		t.Error("the wait has outlasted the lease")
	}
}

func TestAUserWithoutAGrantFillsNoOtherQueue(t *testing.T) {
	n, _ := startSecured(t, user("guest", `role = "application"`), `DEF QL(BACKOUT)
		ALTER QM(SYSTEM.DEFAULT.MODEL.QUEUE) BOTHRESH(2) BOQNAME(BACKOUT)
		ALTER QM(SYSTEM.NDURABLE.MODEL.QUEUE) MAXDEPTH(1)`)
	ctx, s := testwait.Context(t), mustHave(session(t, as(n, "guest")))(t)
	temporary := func() (in *amqp.Receiver, out *amqp.Sender, name string) {
		in = mustHave(s.NewReceiver(ctx, "", &amqp.ReceiverOptions{DynamicAddress: true, Credit: 10}))(t)
		name, _, _ = strings.Cut(in.Address(), "@")
		return in, mustHave(s.NewSender(ctx, in.Address(), nil))(t), name
	}
	// awaitFailures waits until a queue has one message, the persistent one, with that backout count.
	awaitFailures := func(queue string, count int) {
		t.Helper()
		testwait.Until(t, func() error {
			page, err := n.Client().Browse(ctx, queue, client.BrowseOptions{})
			if err == nil && (n.Depth(queue) != 1 || len(page.Messages) != 1 || page.Messages[0].BackoutCount != count) {
				err = errors.New("the persistent message must stay on " + queue)
			}
			return err
		})
	}
	volatile := &amqp.Message{Value: "volatile"}

	in, out, queue := temporary()
	for _, m := range []*amqp.Message{durableText("rejected"), volatile} {
		must(t, out.Send(ctx, m, nil))
		must(t, in.RejectMessage(ctx, mustHave(in.Receive(ctx, nil))(t), nil))
	}
	awaitFailures(queue, 1)

	report := durableText("report")
	report.Properties = &amqp.MessageProperties{ReplyTo: new(in.Address())}
	for option, bits := range map[string]int32{"COA": 0x100, "COD": 0x800, "Expiration": 0x200000, "Exception": 0x1000000} {
		report.ApplicationProperties = map[string]any{"JMS_IBM_Report_" + option: bits}
		expect2035(t, option, out.Send(ctx, report, nil))
	}

	// The non-persistent message is discarded by the pass that would move the persistent one.
	in, out, queue = temporary()
	for _, m := range []*amqp.Message{durableText("poison"), volatile} {
		must(t, out.Send(ctx, m, nil))
		for range 2 {
			must(t, in.ModifyMessage(ctx, mustHave(in.Receive(ctx, nil))(t), &amqp.ModifyMessageOptions{DeliveryFailed: true}))
		}
	}
	n.AwaitDepth(queue, 1)
	must(t, in.Close(ctx))

	const topic = "topic://SYSTEM.TEMPORARY/mine"
	subscriber, publisher := mustHave(s.NewReceiver(ctx, topic, nil))(t), mustHave(s.NewSender(ctx, topic, nil))(t)
	must(t, publisher.Send(ctx, durableText("fits"), nil))
	if err := publisher.Send(ctx, durableText("does not fit"), nil); err == nil || !strings.Contains(err.Error(), "2502") {
		t.Errorf("a publication for a full queue got %v", err)
	}
	must(t, subscriber.RejectMessage(ctx, mustHave(subscriber.Receive(ctx, nil))(t), nil))
	awaitFailures(mustHave(n.Client().Subscriptions(ctx, "*"))(t)[0].Queue, 1)
	n.MQSC("DEF TOPIC(T) TOPICSTR('t')\nSET AUTHREC PROFILE(T) OBJTYPE(TOPIC) PRINCIPAL('guest') AUTHADD(SUB)")
	durable, _, err := as(n, "guest").Client().Subscribe(ctx, client.Pattern{Topic: "t"}, client.SubscribeOptions{Name: "D", Durable: true})
	must(t, err)
	in, out = mustHave(s.NewReceiver(ctx, durable.Queue, nil))(t), mustHave(s.NewSender(ctx, durable.Queue, nil))(t)
	report.Properties.ReplyTo = &durable.Queue
	expect2035(t, "a report to a managed queue", out.Send(ctx, report, nil))
	must(t, out.Send(ctx, durableText("no publication"), nil))
	must(t, in.RejectMessage(ctx, mustHave(in.Receive(ctx, nil))(t), nil))
	awaitFailures(durable.Queue, 1)
	if dead, backedOut := n.Depth(deadLetters), n.Depth("BACKOUT"); dead+backedOut > 0 {
		t.Errorf("there are %d dead letters, and %d messages on the backout queue", dead, backedOut)
	}

	n.MQSC("SET AUTHREC PROFILE(" + deadLetters + ") OBJTYPE(QUEUE) PRINCIPAL('guest') AUTHADD(PUT)")
	in, out, _ = temporary()
	must(t, out.Send(ctx, durableText("allowed"), nil))
	must(t, in.RejectMessage(ctx, mustHave(in.Receive(ctx, nil))(t), nil))
	n.AwaitDepth(deadLetters, 1)
}
