//go:build service

package service

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// The paused receiver keeps a message on the holding queue from being handed back by itself.
func TestAGetThatDoesNotWaitFindsWhatLiesOnAnotherMember(t *testing.T) {
	r := startGatewayRig(t)
	ctx := t.Context()
	r.host("Q", "", r.a)
	r.b.AwaitMQSC("DIS QCLUSTER(Q)", "CLUSQMGR(QM1)")
	r.receive("Q", &amqp.ReceiverOptions{Credit: -1})
	for _, other := range []*ferrytest.Node{r.a, r.b} {
		wanted := client.Text("wanted")
		wanted.CorrelationID = client.ID{7}
		_, err := r.a.Client().Put(ctx, "Q", client.PutOptions{}, client.Text("first"), wanted)
		must(t, err)
		hold, err := r.g.Client().Hold(ctx, "Q", time.Minute, client.GetOptions{Max: 2})
		must(t, err)
		r.equal("the hold", joinedBodies(hold.Messages), "first wanted")
		r.equal("while they are held", other.MustRun("", "get", "Q"), "")
		must(t, hold.Settle(ctx, 0, 0))
		for _, get := range []struct {
			id   client.ID
			want string
		}{{wanted.CorrelationID, "wanted"}, {client.ID{}, "first"}} {
			began := time.Now()
			got, err := other.Client().Get(ctx, "Q", client.GetOptions{CorrelationID: get.id})
			must(t, err)
			if len(got) == 0 && time.Since(began) >= 5*time.Second { // The host has stopped waiting for a slow member.
				got, err = other.Client().Get(ctx, "Q", client.GetOptions{CorrelationID: get.id, Wait: testwait.Timeout})
				must(t, err)
			}
			r.equal("a get on "+other.Name, joinedBodies(got), get.want)
		}
		r.awaitTotal("Q", 0)
	}
}

func TestNothingIsDrawnThatTheConsumersMemberWouldRefuse(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 2, `user "partner" { role = "application" }`+"\n"+`user "ann" { role = "application" }`)
	r := gatewayRig{t: t, a: nodes[0], g: nodes[1]}
	r.host("Q", "", r.a)
	r.g.MQSC("ALTER CHL(C.QM2) MCAUSER('partner') PUTAUT(CTX)")
	// The producer has no authority on the consumer's member.
	files := ca.Issue(certs.Request{Name: "ann"})
	r.a.MQSC("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('ann') AUTHADD(PUT)")
	r.put(r.a.As(ferrytest.Login{Certificate: files.Certificate, Key: files.Key}), "Q", "kept")
	r.g.Await("", []string{"get", "Q"}, "2035", "C.QM2 needs PUT authority")
	r.a.AwaitDepth("Q", 1)
	r.g.MQSC("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('partner') AUTHADD(PUT)")
	r.g.Await("", []string{"get", "Q"}, "kept")
}

func TestNothingIsDrawnThatIsTooLongToBeHandedBack(t *testing.T) {
	r := startGatewayRig(t)
	r.host("Q", "", r.a)
	r.a.MQSC("ALTER CHL(C.QM1) MAXMSGL(40000)")
	r.put(r.a, "Q", strings.Repeat("x", 50_000))
	r.g.Await("", []string{"get", "Q"}, "2218", "both members")
	r.a.AwaitDepth("Q", 1)
}

func TestEachMessageIsGotOnceWhileAReplicatedHostAndConsumersMemberFailOver(t *testing.T) {
	t.Parallel()
	ctx, full := t.Context(), ferrytest.StartCluster(t, 1, 1, "")[0]
	block := ferrytest.ClusterBlock("partial", full)
	host, gateway := ferrytest.NewGroup(t, "QM2", 3).Configure(block).Start(), ferrytest.NewGroup(t, "QM3", 3).Configure(block).Start()
	const count = 60
	host.Nodes[host.AwaitHealthy()].MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED) DEFPSIST(YES)")
	host.Nodes[host.AwaitHealthy()].MustRun(ferrytest.Numbered(0, count), "put", "Q")

	c, seen := gateway.Client(), map[string]int{}
	// A hold whose acknowledgement fails may have been removed or not, so its messages may come once more.
	inDoubt := map[string]bool{}
	consume := func(upTo int) {
		t.Helper()
		testwait.Until(t, func() error {
			hold, err := c.Hold(ctx, "Q", time.Minute, client.GetOptions{Max: 5, Wait: time.Second})
			if err == nil && len(hold.Messages) > 0 {
				err = hold.Ack(ctx)
				for _, m := range hold.Messages {
					if body := string(m.Body); !inDoubt[body] {
						seen[body]++
						inDoubt[body] = err != nil
					}
				}
			}
			if len(seen) < upTo {
				return errors.Join(err, fmt.Errorf("%d of %d have come", len(seen), upTo))
			}
			return nil
		})
	}
	for i, group := range []*ferrytest.Group{host, gateway} {
		consume((i + 1) * count / 3)
		active := group.Nodes[group.AwaitHealthy()]
		if group == gateway { // These are on the holding queue when its instance dies.
			testwait.Until(t, func() error {
				_, err := c.Hold(ctx, "Q", 5*time.Second, client.GetOptions{Max: 5})
				return err
			})
		}
		active.Kill()
	}
	consume(count)
	for body, times := range seen {
		if times != 1 {
			t.Errorf("message %s has come %d times", body, times)
		}
	}
}

func TestAMemberHandsBackBeforeItLeaves(t *testing.T) {
	r := startGatewayRig(t)
	r.host("Q", "", r.a)
	r.put(r.a, "Q", "1", "2", "3")
	hold, err := r.g.Client().Hold(t.Context(), "Q", time.Minute, client.GetOptions{Max: 3})
	must(t, err)
	must(t, hold.Release(t.Context()))
	r.g.MustRun("", "leave", "QM3")
	r.a.AwaitDepth("Q", 3)
}

func TestAMessageThatAReceiverTurnsDownIsNotDrawnForItAgain(t *testing.T) {
	r := startGatewayRig(t)
	r.host("Q", "", r.a)
	r.put(r.a, "Q", "unwanted")
	ctx, receiver := testwait.Context(t), r.receive("Q", nil)
	m, err := receiver.Receive(ctx, nil)
	must(t, err)
	must(t, receiver.ModifyMessage(ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true, UndeliverableHere: true}))
	r.awaitTotal("Q", 1)
	r.put(r.a, "Q", "next")
	r.equal("after the hand-back", r.next(receiver), "next")
	r.equal("for another consumer on the member", r.get("Q", client.GetOptions{Wait: testwait.Timeout}), "unwanted")
}
