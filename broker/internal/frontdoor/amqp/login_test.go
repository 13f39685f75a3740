package amqp

import (
	"slices"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/session"
	codec "github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

func TestALoginEndsHoweverFarItsConnectionHasCome(t *testing.T) {
	t.Parallel()
	with := func(token string) auth.Policy {
		return auth.Policy{Users: []auth.User{{Name: "ann", Role: auth.Admin, Tokens: []string{auth.HashToken(token)}}}}
	}
	for _, opened := range []bool{false, true} {
		authority := auth.ForStandby(auth.Config{Policy: with("old"), Logger: hclog.NewNullLogger()})
		p := serve(t, Config{Auth: authority}).connect()
		out, frame := codec.BeginFrame([]byte(codec.ProtocolSASL), codec.FrameSASL, 0)
		p.write(frame.End((&codec.SASLInit{Mechanism: "PLAIN", InitialResponse: []byte("\x00ann\x00old")}).Append(out)))
		_, err := p.frames.ReadProtocolHeader()
		must(t, err)
		var outcome codec.SASLOutcome
		p.expect(new(codec.SASLMechanisms))
		p.expect(&outcome)
		if outcome.Code != codec.SASLOK {
			t.Fatalf("the login gives %v", outcome.Code)
		}
		if !opened {
			authority.SetPolicy(with("new"))
		}
		p.write([]byte(codec.ProtocolAMQP))
		p.send(&codec.Open{MaxFrameSize: 4096})
		_, err = p.frames.ReadProtocolHeader()
		must(t, err)
		p.expect(new(codec.Open))
		authority.SetPolicy(with("new"))
		p.wantClose(codec.CondUnauthorizedAccess, "log in again")
	}
}

func TestStopConnEndsTheConnectionAndReturnsItsMessages(t *testing.T) {
	r := newRig(t)
	r.fill("a")
	conn, amqpSession := r.dial(nil)
	receiver, err := amqpSession.NewReceiver(r.ctx, "Q", nil)
	must(t, err)
	r.receive(receiver, "a", 0)
	listed := r.connections.List()
	if len(listed) != 1 || !slices.Equal(listed[0].Handles, []session.HandleStatus{{Queue: "Q", Resolved: "Q", Mode: session.ForInput, Gets: 1}}) {
		t.Fatalf("the list is %+v", listed)
	}
	must(t, r.connections.Stop(listed[0].ID))
	<-conn.Done()
	wantCondition(t, conn.Err(), "amqp:connection:forced", "an administrator stopped")
	r.eventuallyHolds("Q", "a")
}
