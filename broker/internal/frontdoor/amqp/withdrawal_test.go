package amqp

import (
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func TestAWithdrawalInATransactionCountsNoFailure(t *testing.T) {
	discharge := func(fail bool) func(*peer, []byte) {
		return func(p *peer, txn []byte) {
			p.request(coordinator, nil, value(&codec.Discharge{TxnID: txn, Fail: fail}))
		}
	}
	for name, c := range map[string]struct {
		end             func(p *peer, txn []byte)
		left, past, out string
	}{
		"a commit":          {discharge(false), "b", "0", "A"},
		"a rollback":        {discharge(true), "a b", "0r 0", ""},
		"a lost connection": {func(p *peer, _ []byte) { _ = p.socket.Close() }, "a b", "0r 0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "QLOCAL OUT")
			p, txn := transact(r, true)
			for _, attached := range r.server.registry.links.Range {
				if l := attached.(*link); l.handle == consumer {
					l.withdraw(reason.NotAuthorized)
				}
			}
			p.expect(new(codec.Detach))
			c.end(p, txn)
			r.eventuallyHolds("Q", c.left)
			r.HasBackoutCounts("Q", c.past)
			r.Holds("OUT", c.out)
		})
	}
}
