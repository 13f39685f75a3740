package amqp

import (
	"strings"
	"testing"

	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func (r *rig) peerOf(product string) *peer {
	p := r.open(codec.Open{MaxFrameSize: 4096, Properties: symbolMap(symbolPair{"product", codec.AppendString(nil, product)})})
	p.window = 99
	p.send(&codec.Begin{IncomingWindow: p.window, OutgoingWindow: 99, HandleMax: 9})
	p.expect(new(codec.Begin))
	return p
}

func TestQpidJMSIsToldOfARollbackByItsCause(t *testing.T) {
	r := newRig(t, "QLOCAL OUT MAXDEPTH=0")
	p := r.peerOf("QpidJMS")
	p.attach(codec.Attach{Handle: coordinator, Role: codec.RoleSender, Coordinator: &codec.Coordinator{}})
	p.produce(producer, "OUT")
	txn := p.request(coordinator, nil, value(&codec.Declare{})).DeclaredID
	p.request(producer, txn, encoded("one too many"))
	state := p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn}))
	if refusal := state.Rejection(); refusal == nil || refusal.Condition != codec.CondResourceLimitExceeded || !strings.Contains(refusal.Description, "rolled back") {
		t.Fatalf("the commit got %+v", refusal)
	}
}
