package channel

import (
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestARequesterFetchesFromAServer(t *testing.T) {
	t.Parallel()
	a, b := ends(t, 0, "SVR", "RQSTR CONNAME=NOWHERE,A")
	a.Put("Q@B", text("1"))
	must(t, b.channels.Start("A.B"))
	b.awaitDepth("Q", 1)
	wantRefusal(t, b.channels.Start("A.B"), reason.ChannelInUse, "running")
	wantRefusal(t, a.channels.CheckDelete("A.B"), reason.ChannelInUse, "active")

	c := a.network.start(t, "C", fakefs.New())
	c.Set("RQSTR A.B CONNAME=A")
	must(t, c.channels.Start("A.B"))
	c.awaitError("already sending to B")
	wantRefusal(t, c.channels.CheckDelete("A.B"), reason.ChannelInUse, "active")
	must(t, c.channels.Stop(t.Context(), "A.B", StopOptions{}))
	must(t, c.channels.CheckDelete("A.B"))

	must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{}))
	a.Put("Q@B", text("2"))
	b.awaitError("is stopped on A")
	must(t, a.channels.Start("A.B"))
	b.restartFrom(b.FS.AfterPowerLoss(0))
	a.awaitDepth("B", 0)

	for i, end := range []*node{a, b} {
		b.await(Running)
		must(t, end.channels.Stop(t.Context(), "A.B", StopOptions{Inactive: true}))
		b.await(Inactive)
		a.await(Inactive)
		a.Put("Q@B", text("more"))
		must(t, b.channels.Start("A.B"))
		b.awaitDepth("Q", 3+i)
	}
	b.Holds("Q", "1 2 more more")
}

func TestARequesterThatCallsAgainReplacesItsDeadConnection(t *testing.T) {
	t.Parallel()
	for _, sending := range []string{"SVR", "SDR CONNAME=B"} {
		a, b := ends(t, brief, sending, "RQSTR CONNAME=A")
		must(t, b.channels.Start("A.B"))
		b.await(Running)
		b.mux.SetDialer(hang)
		// The old B stays connected, as after a power cut that the network has not reported.
		again := a.network.start(t, "B", b.FS.AfterPowerLoss(0))
		again.await(Running)
		a.Put("Q@B", text("x"))
		again.awaitDepth("Q", 1)
	}
}

func TestAServerWithAnAddressStartsItself(t *testing.T) {
	t.Parallel()
	for _, receiving := range []string{"RCVR", "RQSTR CONNAME=NOWHERE"} {
		a, b := ends(t, 0, "SVR CONNAME=B", receiving)
		a.Put("Q@B", text("x"))
		must(t, a.channels.Start("A.B"))
		b.awaitDepth("Q", 1)
	}
}

func TestASenderCallsBackOnlyItsOwnAddress(t *testing.T) {
	t.Parallel()
	a, b := ends(t, 0, "SDR CONNAME=NOWHERE", "RQSTR CONNAME=A")
	a.Put("Q@B", text("x"))
	must(t, b.channels.Start("A.B"))
	a.awaitError("NOWHERE")
	b.await(Requesting)
	b.Holds("Q", "")
	a.Set("SDR A.B CONNAME=B")
	b.awaitDepth("Q", 1)
}

func TestARequesterIsToldWhyNothingComes(t *testing.T) {
	t.Parallel()
	a, b := ends(t, 0, "SVR XMITQ=NONE", "RQSTR CONNAME=B")
	must(t, b.channels.Start("A.B"))
	b.awaitError("needs a SVR or a SDR")
	b.Set("RQSTR A.B CONNAME=A")
	b.awaitError("DEFINE QLOCAL('NONE') USAGE(XMITQ)")
	a.awaitError("DEFINE QLOCAL('NONE') USAGE(XMITQ)")
}
