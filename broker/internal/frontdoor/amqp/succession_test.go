package amqp

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/message"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func TestANewConsumerInATransactionGoesOnWithTheGroupsOfTheLast(t *testing.T) {
	for name, detaches := range map[string]bool{"detached": true, "left without credit": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			for body := range strings.FieldsSeq("a1 a2") {
				m := text(body)
				m.GroupID = message.ID{1}
				r.Put("Q", m)
			}
			p := r.peer(4096, 99)
			p.attach(codec.Attach{Handle: coordinator, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
			txn := p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
			p.consume(1)
			p.credit(1, 1)
			p.gets("a1")
			p.settleFirst(codec.DeliveryState{Type: codec.DescAccepted, TxnID: txn})
			if detaches {
				p.send(&codec.Detach{Handle: 1, Closed: true})
				p.expect(new(codec.Detach))
			}
			p.consume(2)
			p.credit(2, 1)
			p.gets("a2")
		})
	}
}
