package console

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestTheMQSCBoxReadsAScriptAsTheCommandLineDoes(t *testing.T) {
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE QLOCAL(KEEP)")
	n.MustRun("kept", "put", "KEEP")
	b := open(t, n)
	b.see("Doctor")
	b.press("MQSC")
	b.see("Commands for QM1")
	b.keys("# A comment\rDISPLAY QLOCAL(KEEP) +\r# Another\rCURDEPTH\rEXIT\rCLEAR QLOCAL(KEEP)")
	b.press("Run")
	b.see("CURDEPTH(1)")
	b.reach("Commands for")
	b.eval(`document.activeElement.select()`)
	b.keys("PING QMGR")
	b.press("Run")
	b.see("AMQ8415I")
	if shown := b.eval(`document.querySelectorAll("[role=log] pre").length`); shown != "2" || n.Depth("KEEP") != 1 {
		t.Errorf("%s results are shown, and KEEP holds %d", shown, n.Depth("KEEP"))
	}
}

func TestOneCopyOfAPublicationIsDiscardedAlone(t *testing.T) {
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF TOPIC(T) TOPICSTR('t') PMSGDLV(ALLAVAIL)\nDEF SUB(A) TOPICSTR('t') DEST(QA)\nDEF SUB(B) TOPICSTR('t') DEST(QB)\nDEF SUB(C) TOPICSTR('t') DEST(QC)")
	n.MustRun("news", "pub", "t")
	b := open(t, n)
	b.see("Doctor")
	b.press("Dead letters")
	b.see("for QA", "for QB", "for QC")
	b.press("for QB")
	b.see("stored_id")
	b.keys(kb.Tab + kb.Tab + kb.Tab + kb.Enter)
	b.see("Discard this dead letter?")
	b.press("Discard")
	b.see("1 message discarded")
	n.Expect("", "dlq", 0, "for QA", "for QC", "Found 2")
}

func TestARedeliveredMessageIsShownAsSuch(t *testing.T) {
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE QLOCAL(Q)")
	n.MustRun("failed\nseen", "put", "Q")
	hold, err := n.Client().Hold(t.Context(), "Q", 0, client.GetOptions{})
	must(t, err)
	must(t, hold.Release(t.Context()))
	hold, err = n.Client().Hold(t.Context(), "Q", 0, client.GetOptions{Max: 2})
	must(t, err)
	must(t, hold.Settle(t.Context(), 0, 2))
	b := open(t, n)
	b.see("Doctor")
	b.eval(`location.hash = "#/queues/Q"`)
	b.see("backed out 1 time", "redelivered")
}
