package amqp

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAConfirmedMessageIsOnDiskWhateverTheLoginAndAddress(t *testing.T) {
	r := newRig(t)
	logins := []azure.SASLType{nil, azure.SASLTypeAnonymous(), azure.SASLTypePlain("ada", "secret")}
	for i, address := range []string{"Q", "/queues/Q", "Q@QM1", "queue:///Q", "queue://QM1/Q"} {
		_, session := r.dial(&azure.ConnOptions{SASLType: logins[i%3]})
		sender, err := session.NewSender(r.ctx, address, nil)
		must(t, err)
		must(t, sender.Send(r.ctx, durable(fmt.Sprint(i)), nil))
	}
	r.AfterPowerLoss().Holds("Q", "0 1 2 3 4")
	if user := r.Messages("Q")[2].UserID; user != "ada" {
		t.Fatalf("the user is %q", user)
	}
}

func TestALargeMessageCrossesInSmallFrames(t *testing.T) {
	r := newRig(t)
	_, session := r.dial(&azure.ConnOptions{MaxFrameSize: 512})
	body := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	sender, err := session.NewSender(r.ctx, "Q", nil)
	must(t, err)
	must(t, sender.Send(r.ctx, azure.NewMessage(body), nil))
	receiver, err := session.NewReceiver(r.ctx, "Q", nil)
	must(t, err)
	if got, err := receiver.Receive(r.ctx, nil); err != nil || !bytes.Equal(got.GetData(), body) {
		t.Fatalf("the message did not arrive whole: %v", err)
	}
}

func TestARefusalGivesTheReasonAndKeepsTheLink(t *testing.T) {
	r := newRig(t, "QLOCAL Q MAXDEPTH=1")
	sender := r.sender("Q", nil)
	wantCondition(t, sender.Send(r.ctx, azure.NewMessage(make([]byte, 5<<20)), nil), azure.ErrCondResourceLimitExceeded, "2031")
	must(t, sender.Send(r.ctx, durable("a"), nil))
	err := sender.Send(r.ctx, durable("b"), nil)
	wantCondition(t, err, azure.ErrCondResourceLimitExceeded, "queue Q is full")
	if refusal, _ := errors.AsType[*azure.Error](err); refusal.Info["reason"] != int32(2053) {
		t.Fatalf("the info is %v", refusal.Info)
	}

	presettled := r.sender("Q", &azure.SenderOptions{SettlementMode: azure.SenderSettleModeSettled.Ptr()})
	testwait.Until(t, func() error {
		if err = presettled.Send(r.ctx, durable("c"), nil); err == nil {
			return errors.New("a sender that wants no answers has not been told of the refusal")
		}
		return nil
	})
	wantCondition(t, err, azure.ErrCondResourceLimitExceeded, "2053")
	r.Holds("Q", "a")
}

func TestALinkThatCannotWorkIsRefused(t *testing.T) {
	r := newRig(t, "QLOCAL SOLE SHARE=NO")
	_, session := r.dial(nil)
	_, err := session.NewSender(r.ctx, "NOPE", nil)
	wantCondition(t, err, azure.ErrCondNotFound, "2085")
	_, err = session.NewReceiver(r.ctx, "Q@QM2", nil)
	wantCondition(t, err, azure.ErrCondNotAllowed, "connect to QM2")
	_, err = session.NewReceiver(r.ctx, "Q", &azure.ReceiverOptions{Filters: []azure.LinkFilter{azure.NewSelectorFilter("a = ")}})
	wantCondition(t, err, azure.ErrCondInvalidField, "2459")
	r.receiver("SOLE", nil)
	_, err = session.NewReceiver(r.ctx, "SOLE", nil)
	wantCondition(t, err, azure.ErrCondResourceLocked, "2042")
}

func TestAnAnonymousLinkRoutesEachMessage(t *testing.T) {
	r := newRig(t, "QLOCAL R")
	relay := r.sender("", nil)
	send := func(to string) error {
		m := durable(to)
		m.Properties = &azure.MessageProperties{To: &to}
		return relay.Send(r.ctx, m, nil)
	}
	wantCondition(t, send("NOPE"), azure.ErrCondNotFound, "2085")
	wantCondition(t, relay.Send(r.ctx, durable("x"), nil), azure.ErrCondNotFound, "needs a `to`")
	must(t, errors.Join(send("Q"), send("R")))
	r.Holds("Q", "Q")
	r.Holds("R", "R")
}

func TestEveryOutcome(t *testing.T) {
	for _, mode := range []azure.ReceiverSettleMode{azure.ReceiverSettleModeFirst, azure.ReceiverSettleModeSecond} {
		t.Run(mode.String(), func(t *testing.T) {
			r := newRig(t)
			r.fill("a b c d")
			in := r.receiver("Q", &azure.ReceiverOptions{SettlementMode: &mode})
			must(t, in.ReleaseMessage(r.ctx, r.receive(in, "a", 0)))
			must(t, in.ModifyMessage(r.ctx, r.receive(in, "a", 0), &azure.ModifyMessageOptions{DeliveryFailed: true}))
			must(t, in.ModifyMessage(r.ctx, r.receive(in, "a", 1), nil))
			must(t, in.AcceptMessage(r.ctx, r.receive(in, "a", 1)))
			must(t, in.RejectMessage(r.ctx, r.receive(in, "b", 0), &azure.Error{Condition: "app:bad", Description: "no such account"}))
			must(t, in.ModifyMessage(r.ctx, r.receive(in, "c", 0), &azure.ModifyMessageOptions{DeliveryFailed: true, UndeliverableHere: true}))
			must(t, in.AcceptMessage(r.ctx, r.receive(in, "d", 0)))
			must(t, in.Close(r.ctx))
			after := r.AfterPowerLoss()
			after.Holds("Q", "c")
			if dead := after.Messages(object.DeadLetterQueue); len(dead) != 1 || !strings.Contains(dead[0].DeadLetter.Cause, "no such account") {
				t.Fatalf("the dead letters are %+v", dead)
			}
			r.receive(r.receiver("Q", nil), "c", 1)
		})
	}
}

func TestAPresettledConsumerGetsOnlyWhatIsRemoved(t *testing.T) {
	r := newRig(t)
	r.fill("a b")
	in := r.receiver("Q", &azure.ReceiverOptions{Credit: -1, RequestedSenderSettleMode: azure.SenderSettleModeSettled.Ptr()})
	must(t, in.IssueCredit(1))
	r.receive(in, "a", 0)
	r.AfterPowerLoss().Holds("Q", "b")
}

func TestWhatALostConsumerHadReturnsToItsPlace(t *testing.T) {
	r := newRig(t)
	r.fill("a b c d")
	conn, session := r.dial(nil)
	in, err := session.NewReceiver(r.ctx, "Q", &azure.ReceiverOptions{Credit: -1})
	must(t, errors.Join(err, in.IssueCredit(3)))
	r.receive(in, "a", 0)
	must(t, in.AcceptMessage(r.ctx, r.receive(in, "b", 0)))
	r.receive(in, "c", 0)
	must(t, conn.Close())
	r.eventuallyHolds("Q", "a c d")
	next := r.receiver("Q", &azure.ReceiverOptions{Credit: 9})
	r.receive(next, "a", 1)
	r.receive(next, "c", 1)
	r.receive(next, "d", 0)
}

func TestADeliveryIsMarkedAfterACrashAndOnlyThen(t *testing.T) {
	r := newRig(t)
	in := r.receiver("Q", &azure.ReceiverOptions{Credit: -1})
	r.fill("seen waiting")
	must(t, in.IssueCredit(1))
	r.receive(in, "seen", 0)
	r.AfterPowerLoss().HasBackoutCounts("Q", "0r 0r") // The second was marked ahead.
	must(t, errors.Join(r.server.Close(), r.Close()))
	r.AfterPowerLoss().HasBackoutCounts("Q", "0r 0")
}

func TestADrainEndsTheCredit(t *testing.T) {
	r := newRig(t)
	in := r.receiver("Q", &azure.ReceiverOptions{Credit: -1})
	must(t, errors.Join(in.IssueCredit(10), in.DrainCredit(r.ctx, nil)))
	r.fill("a")
	r.eventuallyHolds("Q", "a")
}

func TestSelectorsAndBrowsersLeaveTheRest(t *testing.T) {
	r := newRig(t)
	sender := r.sender("Q", nil)
	send := func(n int) {
		m := durable(fmt.Sprint(n))
		m.ApplicationProperties = map[string]any{"n": n}
		must(t, sender.Send(r.ctx, m, nil))
	}
	browser := r.receiver("Q", &azure.ReceiverOptions{Credit: 9, SourceDistributionMode: azure.SourceDistributionModeCopy})
	for n := range 3 {
		send(n)
		must(t, browser.AcceptMessage(r.ctx, r.receive(browser, fmt.Sprint(n), 0)))
	}
	in := r.receiver("Q", &azure.ReceiverOptions{Filters: []azure.LinkFilter{azure.NewSelectorFilter("n IS NOT NULL AND n > 1")}})
	must(t, in.AcceptMessage(r.ctx, r.receive(in, "2", 0)))
	send(-1)
	send(3)
	must(t, in.AcceptMessage(r.ctx, r.receive(in, "3", 0)))
	r.eventuallyHolds("Q", "0 1 -1")
}

func TestATemporaryQueueGoesWithItsLink(t *testing.T) {
	r := newRig(t)
	_, maker := r.dial(nil)
	in, err := maker.NewReceiver(r.ctx, "", &azure.ReceiverOptions{DynamicAddress: true})
	must(t, err)
	name, _, _ := strings.Cut(in.Address(), "@")
	reply := r.sender(in.Address(), nil)
	must(t, errors.Join(reply.Send(r.ctx, durable("a"), nil), reply.Send(r.ctx, durable("b"), nil)))
	r.receive(in, "a", 0)
	if _, found := r.AfterPowerLoss().Catalog.Definition(object.Queues, name); found {
		t.Fatal("the queue outlived a restart")
	}
	other, err := maker.NewReceiver(r.ctx, name, nil)
	must(t, err)
	held := r.receive(other, "b", 0)
	must(t, in.Close(r.ctx))
	wantCondition(t, reply.Send(r.ctx, durable("c"), nil), azure.ErrCondNotFound, "2085")
	must(t, other.AcceptMessage(r.ctx, held))
	testwait.Until(t, func() error {
		if bodies := r.JournalStats().Bodies; bodies > 0 {
			return fmt.Errorf("%d bodies are still stored", bodies)
		}
		return r.Err()
	})
}

func TestAttachingALinkAgainStealsIt(t *testing.T) {
	r := newRig(t, "QLOCAL Q SHARE=NO")
	r.fill("a")
	attach := func() *azure.Receiver {
		_, session := r.dial(&azure.ConnOptions{ContainerID: "app"})
		in, err := session.NewReceiver(r.ctx, "Q", &azure.ReceiverOptions{Name: "worker"})
		must(t, err)
		return in
	}
	first := attach()
	r.receive(first, "a", 0)
	r.receive(attach(), "a", 1)
	_, err := first.Receive(r.ctx, nil)
	wantCondition(t, err, azure.ErrCondStolen, "attached again")
}

func TestManyProducersAndConsumersMoveEachMessageOnce(t *testing.T) {
	r := newRig(t)
	const producers, each = 3, 1500
	var got sync.Map
	var counts [3]int
	var arrived, running sync.WaitGroup
	arrived.Add(producers * each)
	var receivers []*azure.Receiver
	for i := range counts {
		in := r.receiver("Q", &azure.ReceiverOptions{Credit: 20})
		receivers = append(receivers, in)
		running.Go(func() {
			for m, err := in.Receive(r.ctx, nil); err == nil; m, err = in.Receive(r.ctx, nil) {
				if _, twice := got.LoadOrStore(m.Value, true); twice || in.AcceptMessage(r.ctx, m) != nil {
					t.Errorf("%v came twice, or was not accepted", m.Value)
					return
				}
				counts[i]++
				arrived.Done()
			}
		})
	}
	for p := range producers {
		sender := r.sender("Q", nil)
		running.Go(func() {
			for n := range each {
				m := durable(fmt.Sprint(p, "/", n))
				m.Header.Durable = n%3 > 0
				if _, err := sender.SendWithReceipt(r.ctx, m, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	arrived.Wait()
	r.eventuallyHolds("Q", "")
	for _, in := range receivers {
		must(t, in.Close(r.ctx))
	}
	running.Wait()
	if min(counts[0], counts[1], counts[2]) == 0 {
		t.Fatalf("the consumers got %v", counts)
	}
}

func TestAFailedSyncIsNeitherAcceptedNorRejected(t *testing.T) {
	r := newRig(t)
	sender := r.sender("Q", nil)
	must(t, sender.Send(r.ctx, durable("a"), nil))
	r.FS.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Sync {
			return errors.New("the disk broke")
		}
		return nil
	})
	// The journal's own seal may meet the failure first. The put is then refused outright, which is as true.
	if err := sender.Send(r.ctx, durable("b"), nil); !strings.Contains(fmt.Sprint(err), "2059") {
		wantCondition(t, err, azure.ErrCondInternalError, "2124")
	}
}

func TestBothSidesKeepAnIdleConnectionAlive(t *testing.T) {
	inFakeTime(t, Config{IdleTimeout: 2 * time.Second}, func(t *testing.T, r *rig) {
		_, session := r.dial(&azure.ConnOptions{IdleTimeout: time.Second})
		silent := r.peer(512, 1)
		silent.wantClose("amqp:resource-limit-exceeded", "idle time-out")
		_, err := session.NewSender(r.ctx, "Q", nil)
		must(t, err)
	})
}
