package qmgr_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

func addressingRig(t *testing.T) *qmgrtest.Rig {
	r := qmgrtest.New(t, "A", "QLOCAL Q CLUSTER=X DEFBIND=NOTFIXED", "QLOCAL BOUND CLUSTER=X", "QLOCAL OUT USAGE=XMITQ", "QALIAS ALIAS TARGET=Q",
		"QREMOTE ANY", "QREMOTE HERE RNAME=Q RQMNAME=A", "QREMOTE FAR RNAME=Q RQMNAME=OUT", "QREMOTE FREE RNAME=Q", "QALIAS AWAY TARGET=ELSEWHERE")
	inCluster(r, "A", "B")
	return r
}

// wantAddressed checks the only message on a queue, as it is after a restart.
func wantAddressed(t *testing.T, r *qmgrtest.Rig, queue string, want bool) {
	t.Helper()
	if stored := r.AfterPowerLoss().Messages(queue); len(stored) != 1 || stored[0].Addressed() != want {
		t.Errorf("%s holds %+v, and should hold one message whose Addressed is %t", queue, stored, want)
	}
}

func isReply(m *message.Message) { m.CorrelationID = message.ID{1} }

func TestAPutRecordsWhetherAQueueManagerWasNamed(t *testing.T) {
	t.Parallel()
	toB := route.BacklogName("B")
	for _, c := range []struct {
		to, storedOn string
		addressed    bool
	}{
		{"Q", "Q", false}, {"ALIAS", "Q", false}, {"Q@ANY", "Q", false}, {"FREE@A", "Q", false}, {"ELSEWHERE", toB, false}, {"AWAY@A", toB, false},
		{"Q@A", "Q", true}, {"ALIAS@A", "Q", true}, {"HERE", "Q", true}, {"FAR", "OUT", true}, {"Q@OUT", "OUT", true},
	} {
		t.Run(c.to, func(t *testing.T) {
			r := addressingRig(t)
			r.Put(c.to, qmgrtest.Text("m", isReply))
			wantAddressed(t, r, c.storedOn, c.addressed)
		})
	}
}

func TestAnArrivingMessageKeepsHowItWasAddressed(t *testing.T) {
	t.Parallel()
	const older = message.AddressingUnknown
	unbound := func(m *message.Message) { m.Transmission.Unbound = true }
	for name, c := range map[string]struct {
		to         string
		addressing message.Addressing
		edit       func(*message.Message)
		addressed  bool
	}{
		"named":                     {"Q@A", message.ToQMgr, nil, true},
		"chosen":                    {"Q@A", message.ToQueue, isReply, false},
		"through a blank alias":     {"Q@ANY", message.ToQMgr, nil, false},
		"to a remote definition":    {"HERE@A", message.ToQueue, nil, true},
		"named by an older Ferry":   {"Q@A", older, nil, true},
		"chosen by an older Ferry":  {"Q@A", older, unbound, false},
		"drained by an older Ferry": {"Q@A", older, func(m *message.Message) { m.Moves = 1 }, false},
		"bound by an older Ferry":   {"BOUND@A", older, nil, false},
		"an older Ferry's reply":    {"BOUND@A", older, isReply, true},
	} {
		t.Run(name, func(t *testing.T) {
			r, m := addressingRig(t), qmgrtest.Text("m")
			queue, manager, _ := strings.Cut(c.to, "@")
			m.Addressing, m.Transmission = c.addressing, &message.Transmission{Queue: queue, QMgr: manager}
			if c.edit != nil {
				c.edit(m)
			}
			unit, request := r.Begin(), route.Request{Address: route.Address{Queue: queue, QMgr: manager}, FromCluster: true}
			qmgrtest.Must(t, errors.Join(unit.Forward(t.Context(), request, m), unit.Commit()))
			wantAddressed(t, r, strings.Replace(queue, "HERE", "Q", 1), c.addressed)
		})
	}
}

func TestAReportIsAddressedToItsReplyToQueueManager(t *testing.T) {
	t.Parallel()
	r := addressingRig(t)
	r.Put("BOUND", qmgrtest.Text("m", func(m *message.Message) { m.Report, m.ReplyToQueue = message.ReportArrival, "Q" }))
	wantAddressed(t, r, "Q", true)
}

func TestADrainMovesAnAddressedMessageAndFreesIt(t *testing.T) {
	t.Parallel()
	r := addressingRig(t)
	r.Put("Q@A", qmgrtest.Text("m", isReply))
	_, err := moveAll(t, qmgr.NewMover(r.Manager, "Q", route.Move{FromDraining: true}))
	qmgrtest.Must(t, err)
	wantAddressed(t, r, route.BacklogName("B"), false)
}
