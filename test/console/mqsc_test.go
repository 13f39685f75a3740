package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// warnsOfLeaving is a script for whether the browser would ask before it closes or reloads the tab.
const warnsOfLeaving = `!dispatchEvent(new Event("beforeunload", {cancelable: true}))`

func TestTheMQSCBoxReadsAScriptAsTheCommandLineDoes(t *testing.T) {
	parallel(t)
	n := startSecure(t, "queue \"KEEP\" {}\n")
	n.MustRun("kept", "put", "KEEP")
	b := open(t, n, "#/mqsc")
	b.logInAsAdmin(n)
	b.fill("Commands for QM1", "# A comment\nDISPLAY QLOCAL(KEEP) +\n# Another\nCURDEPTH\nDISPLAY NONSENSE\nEXIT\nCLEAR QLOCAL(KEEP)")
	b.doubleClick("Run")
	b.see("CURDEPTH(1)", "line 5", "Ran 2 commands on QM1, of which 1 failed")
	b.look("mqsc")
	if shown := b.eval(`document.querySelectorAll("[role=log] pre").length`); shown != "2" {
		t.Errorf("%s results are shown", shown)
	}

	b.press("Log out")
	b.logInAsReader()
	b.press("MQSC")
	b.fill("Commands for QM1", "CLEAR QLOCAL(KEEP)")
	b.press("Run")
	b.see("Not authorized")
	b.seeNo("CURDEPTH(1)")
	n.AwaitDepth("KEEP", 1)
}

func TestAScriptFinishesOnItsOwnMemberAfterTheUserHasLeft(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	var script strings.Builder
	for i := range 400 {
		fmt.Fprintf(&script, "DEFINE QLOCAL(LONG.%03d)\n", i)
	}
	b := open(t, nodes[0], "#/mqsc?on=QM2")
	b.fill("Commands for QM2", script.String())
	held := b.holdAnswers("POST", "mqsc?line=20")
	b.press("Run")
	held.await()
	b.see("Running: 19 of 400 commands on QM2")
	b.choose("Queue manager", "QM1")
	b.press("Run")
	b.see("A script is still running")
	b.press("Events")
	b.await(warnsOfLeaving)
	held.release()
	b.see("MQSC ran 400 commands on QM2.")
	b.await("!" + warnsOfLeaving)
	if defined := strings.Count(nodes[1].MQSC("DISPLAY QLOCAL(LONG.*)"), "QUEUE(LONG."); defined != 400 {
		t.Errorf("QM2 has %d of the queues", defined)
	}
}

func TestAScriptStopsAtALostAnswerAndCanGoOn(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	b := open(t, n, "#/mqsc")
	b.fill("Commands for QM1", "DEFINE QLOCAL(A)\nDEFINE QLOCAL(B)\nDEFINE QLOCAL(C)\nDEFINE QLOCAL(D)")
	b.loseAnswer("POST", "mqsc?line=2")
	b.press("Run")
	b.see("2 commands did not run. Line 2: No answer has come from QM1, so it is not known whether this was done.")
	n.Expect("DISPLAY QLOCAL(C)", "mqsc", 10)
	held := b.holdAnswers("POST", "mqsc?line=3")
	b.press("Go on from line 3")
	held.await()
	b.press("Stop")
	held.release()
	b.see("1 command did not run. You have stopped it.")
	n.Expect("DISPLAY QLOCAL(D)", "mqsc", 10)
	b.press("Go on from line 4")
	b.see("Ran 4 commands on QM1, with the outcome of 1 unknown")
	n.MQSC("DISPLAY QLOCAL(B)\nDISPLAY QLOCAL(C)\nDISPLAY QLOCAL(D)")
}
