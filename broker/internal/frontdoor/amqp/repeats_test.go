package amqp

import (
	"strings"
	"sync"
	"testing"

	azure "github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/internal/mq/message"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func (r *rig) senderOf(product, container, address string) *azure.Sender {
	r.t.Helper()
	_, session := r.dial(&azure.ConnOptions{ContainerID: container, Properties: map[string]any{"product": product}})
	sender, err := session.NewSender(r.ctx, address, nil)
	must(r.t, err)
	return sender
}

func withID(id, body string) *azure.Message {
	m := durable(body)
	m.Properties = &azure.MessageProperties{MessageID: id}
	return m
}

func withKey(key any, body string) *azure.Message {
	m := durable(body)
	m.DeliveryAnnotations = azure.Annotations{"x-opt-idempotency-key": key}
	return m
}

func TestOnlyASendThatQpidJMSRepeatsIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		first, second, container, address string
		again                             *azure.Message
		want                              string
	}{
		"a repeat":          {"QpidJMS", "QpidJMS", "app", "Q", withID("1", "a"), "a"},
		"other content":     {"QpidJMS", "QpidJMS", "app", "Q", withID("1", "b"), "a b"},
		"another id":        {"QpidJMS", "QpidJMS", "app", "Q", withID("2", "a"), "a a"},
		"another container": {"QpidJMS", "QpidJMS", "other", "Q", withID("1", "a"), "a a"},
		"another target":    {"QpidJMS", "QpidJMS", "app", "ALIAS", withID("1", "a"), "a a"},
		"another client":    {"other", "other", "app", "Q", withID("1", "a"), "a a"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "QALIAS ALIAS TARGET=Q")
			must(t, r.senderOf(c.first, "app", "Q").Send(r.ctx, withID("1", "a"), nil))
			must(t, r.senderOf(c.second, c.container, c.address).Send(r.ctx, c.again, nil))
			r.Holds("Q", c.want)
		})
	}
	t.Run("the same connection", func(t *testing.T) {
		r := newRig(t)
		sender := r.senderOf("QpidJMS", "app", "Q")
		must(t, sender.Send(r.ctx, withID("1", "a"), nil))
		must(t, sender.Send(r.ctx, withID("1", "a"), nil))
		r.Holds("Q", "a a")
	})
}

func TestRepeatsThatRaceTheirOriginalsAreStoredOnce(t *testing.T) {
	r := newRig(t)
	const words = "a b c d e f g h i j k l m n o p"
	var senders sync.WaitGroup
	for range 4 {
		sender := r.sender("Q", nil)
		senders.Go(func() {
			for word := range strings.FieldsSeq(words) {
				if err := sender.Send(r.ctx, withKey(word, word), nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
	r.Holds("Q", words)
}

func TestAKeyIsForOneMessageAndOneHop(t *testing.T) {
	r := newRig(t, "QLOCAL FULL MAXDEPTH=0")
	sender := r.sender("Q", nil)
	wantCondition(t, r.sender("FULL", nil).Send(r.ctx, withKey("k", "a"), nil), azure.ErrCondResourceLimitExceeded, "2053")
	m := durable("a")
	m.Annotations = azure.Annotations{"x-opt-idempotency-key": "k", "x-own": "kept"}
	must(t, sender.Send(r.ctx, m, nil))
	must(t, sender.Send(r.ctx, withKey("k", "a"), nil))
	wantCondition(t, sender.Send(r.ctx, withKey("k", "b"), nil), azure.ErrCondNotAllowed, "use a new key")
	wantCondition(t, sender.Send(r.ctx, withKey(7, "b"), nil), azure.ErrCondNotAllowed, "must be a string")
	wantCondition(t, sender.Send(r.ctx, withKey(strings.Repeat("k", 129), "b"), nil), azure.ErrCondNotAllowed, "shorten it")
	r.Holds("Q", "a")

	in := r.receiver("Q", nil)
	got := r.receive(in, "a", 0)
	if len(got.Annotations) != 1 || got.Annotations["x-own"] != "kept" {
		t.Fatalf("the annotations are %v", got.Annotations)
	}
	must(t, sender.Send(r.ctx, got, nil))
	must(t, in.AcceptMessage(r.ctx, got))
	r.receive(in, "a", 0)
}

func TestAKeyInATransactionCountsOnlyIfThatCommits(t *testing.T) {
	r := newRig(t)
	p := r.peerOf("other")
	p.attach(codec.Attach{Handle: coordinator, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
	p.produce(producer, "Q")
	payload, err := withKey("k", "a").MarshalBinary()
	must(t, err)
	for round, want := range []string{"", "a", "a"} {
		txn := p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
		p.request(producer, txn, payload)
		p.request(producer, txn, payload)
		if round == 0 {
			wantCondition(t, r.sender("Q", nil).Send(r.ctx, withKey("k", "a"), nil), azure.ErrCondResourceLocked, "has not ended")
		}
		if state := p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn, Fail: round == 0})); state.Type != codec.DescAccepted {
			t.Fatalf("got %v", state.Rejection())
		}
		r.Holds("Q", want)
	}
}

func TestWhatAHeaderDoesNotStateComesFromTheQueue(t *testing.T) {
	body := codec.AppendString(codec.AppendDescriptor(nil, codec.DescValue), "x")
	stated := &codec.Header{NotDurable: true, Priority: codec.Some(uint8(4))}
	for name, c := range map[string]struct {
		product, queue string
		header         []byte
		persistence    message.Persistence
		priority       message.Priority
	}{
		"no header":       {"other", "SET", nil, message.Persistent, 7},
		"an empty header": {"other", "SET", new(codec.Header).Append(nil), message.Persistent, 7},
		"stated":          {"other", "SET", stated.Append(nil), message.NotPersistent, 4},
		"JMS":             {"QpidJMS", "SET", nil, message.NotPersistent, 4},
		"no defaults":     {"other", "Q", nil, message.NotPersistent, 4},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "QLOCAL SET DEFPSIST=YES DEFPRTY=7")
			p := r.peerOf(c.product)
			p.produce(0, c.queue)
			p.request(0, nil, append(c.header, body...))
			if got := r.Messages(c.queue)[0]; got.Persistence != c.persistence || got.Priority != c.priority {
				t.Fatalf("the persistence is %d and the priority %d", got.Persistence, got.Priority)
			}
		})
	}
}
