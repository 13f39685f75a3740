package reconcile

import (
	"fmt"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

const senderState = "CHANNEL(S) CONNAME(127.0.0.1(9)) XMITQ(X)"

func sender(more string) string {
	return fmt.Sprintf("channel \"S\" {\ntype = \"SDR\"\nconname = \"127.0.0.1:9\"\nxmitq = \"X\"\n%s\n}\n", more)
}

func TestOnlyWhatChangedInTheFileIsApplied(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const file = "queue \"Q\" {\nmax_depth = %d\ndescription = \"file\"\n}"
	n.start(fmt.Sprintf(file, 10))
	n.drifts()
	n.operator("ALTER QLOCAL(Q) DESCR('operator') MAXDEPTH(11) DEFPRTY(3)")
	n.start(fmt.Sprintf(file, 10))
	n.has("QLOCAL(Q) DESCR(operator) DEFPRTY(3) MAXDEPTH(11)")
	n.start(fmt.Sprintf(file, 20))
	n.has("QLOCAL(Q) DESCR(operator) DEFPRTY(3) MAXDEPTH(20)")
	n.drifts("QLOCAL(Q) has DESCR(operator); the file says DESCR(file)")
	n.operator("ALTER QLOCAL(Q) DESCR('file')")
	n.drifts()
}

func TestARemovedAttributeGoesBackToItsDefaultUnlessAltered(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const template = "\nqueue \"SYSTEM.DEFAULT.LOCAL.QUEUE\" { max_depth = 77 }"
	n.start("queue_manager { deadq = \"DLQ\" }\nqueue \"Q\" {\nmax_depth = 10\ndescription = \"file\"\ndefprty = 1\nshare = false\n}\nqueue \"R\" {}" + template)
	n.has("QMGR(QM) DEADQ(DLQ)", "QLOCAL(Q) DESCR(file) DEFPRTY(1) MAXDEPTH(10) NOSHARE", "QLOCAL(R) MAXDEPTH(77)")
	n.operator("ALTER QLOCAL(Q) DEFPRTY(2)")
	n.start(`queue "Q" {}` + template)
	n.has("QLOCAL(Q) DEFPRTY(2) MAXDEPTH(77)")
	n.drifts()
}

func TestAnOperatorsDeleteStopAndSuspendAreKept(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	rest := sender("") + "cluster \"C\" { role = \"full\" }\n"
	n.start(rest + `queue "Q" {}`)
	n.has("QMGR(QM) REPOS(C)", "QLOCAL(Q)", "CHANNEL(C.QM) CLUSTER(C)", senderState+" started")
	n.operator("DELETE QLOCAL(Q)", "STOP CHANNEL(S)", "SUSPEND QMGR CLUSTER(C)")
	n.start(rest + `queue "Q" { max_depth = 1 }`)
	n.has("QMGR(QM) REPOS(C)", "CHANNEL(C.QM) CLUSTER(C)", senderState+" stopped")
	n.drifts("CHANNEL(S) has been stopped; the file has it running", "QLOCAL(Q) is in the file, but has been deleted",
		"the queue manager is suspended from cluster C until RESUME QMGR")
}

func TestStartFollowsTheFile(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(sender("start = false"))
	n.has(senderState)
	n.start(sender(""))
	n.has(senderState + " started")
	n.start(sender("start = false"))
	n.has(senderState + " stopped")
	n.drifts()
	n.operator("START CHANNEL(S)")
	n.start(sender("start = false"))
	n.drifts("CHANNEL(S) has been started; the file says start = false")
}

func TestAnOperatorsChannelIsAdoptedAsItIs(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start("")
	n.operator("DEFINE CHANNEL(S) CHLTYPE(SDR) CONNAME('localhost') XMITQ(X) BATCHSZ(7)", "STOP CHANNEL(S)")
	for _, file := range []string{sender(""), sender(""), ""} {
		n.start(file)
		n.has(senderState + " BATCHSZ(7) stopped")
	}
	n.drifts("CHANNEL(S) is no longer in the file, and was kept because the file did not create it: delete it, or reload with --force")
}

func TestARemovedObjectGoesOnlyIfNothingIsLost(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(sender("") + "queue \"ALTERED\" {}\nqueue \"EMPTY\" { max_depth = 3 }\nqueue \"FULL\" {}")
	n.Put("FULL", qmgrtest.Text("precious"))
	n.operator("ALTER QLOCAL(ALTERED) PUT(DISABLED)")
	n.start("")
	n.has("QLOCAL(ALTERED) PUT(DISABLED)", "QLOCAL(FULL)")
	n.Holds("FULL", "precious")
	n.drifts("QLOCAL(ALTERED) is no longer in the file, and was kept because it differs from what the file made: delete it, or reload with --force",
		"QLOCAL(FULL) is no longer in the file, and was kept because it holds messages")
	n.operator("CLEAR QLOCAL(FULL)")
	n.reload(false, "")
	n.has("QLOCAL(ALTERED) PUT(DISABLED)")
	n.drifts("QLOCAL(ALTERED) is no longer in the file, and was kept because it differs from what the file made: delete it, or reload with --force")
	n.start(`queue "ALTERED" {}`)
	n.drifts()
}

func TestARefusedChangeWaitsForTheNextStart(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(`queue "Q" {}`)
	n.Put("Q", qmgrtest.Text("precious"))
	const file = "queue \"Q\" { type = \"alias\" }\nqueue \"R\" {}"
	n.start(file)
	n.has("QLOCAL(Q)", "QLOCAL(R)")
	n.Holds("Q", "precious")
	n.drifts("Q is a QLOCAL; the file says QALIAS", "QALIAS(Q) at node.hcl:1:7 could not be applied, and is tried at the next reload or start: "+
		"it is a QLOCAL, which must be deleted first and was kept because it holds messages")
	n.operator("CLEAR QLOCAL(Q)")
	n.start(file)
	n.has("QALIAS(Q)", "QLOCAL(R)")
	n.drifts()
}

func TestAScriptsCommandRunsOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	script := []string{"DEFINE QLOCAL(A) REPLACE", "DEFINE QLOCAL(B)", "DEFINE CHANNEL(S) CHLTYPE(SDR) CONNAME('127.0.0.1(9)') XMITQ(X)", "START CHANNEL(S)"}
	n.start("", script...)
	n.operator("ALTER QLOCAL(A) MAXDEPTH(1)", "DELETE QLOCAL(B)", "STOP CHANNEL(S)")
	n.start("", script...)
	n.has("QLOCAL(A) MAXDEPTH(1)", senderState+" stopped")
	n.start("", append(script, "* more", "DEFINE QLOCAL(C)")...)
	n.has("QLOCAL(A) MAXDEPTH(1)", "QLOCAL(C)", senderState+" stopped")
	n.drifts("CHANNEL(S) has been stopped; the script starts it", "QLOCAL(B) is in a script, but has been deleted")
	n.compare("steps", n.reload(true, "", script...), []string{"run DEFINE QLOCAL(B)", "start CHANNEL(S)"})
	n.drifts()
}

func TestAnEditedDefinitionIsFollowedByItsAlterations(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	for _, depth := range []int{1, 2, 1} {
		n.start("", fmt.Sprintf("DEFINE QLOCAL(A) MAXDEPTH(%d) REPLACE", depth), "ALTER QLOCAL(A) DEFPRTY(4)")
		n.has(fmt.Sprintf("QLOCAL(A) DEFPRTY(4) MAXDEPTH(%d)", depth))
	}
}

func TestAFailedCommandIsReportedAndNotRepeated(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	script := []string{"ALTER QLOCAL(LATER) MAXDEPTH(1)", "DEFINE QLOCAL(LATER)"}
	for range 2 {
		n.start("", script...)
		n.has("QLOCAL(LATER)")
		n.drifts(`ALTER QLOCAL(LATER) at s.mqsc:1:1 failed when it ran: there is no queue "LATER"`)
	}
	n.start("", script[1])
	n.drifts()
}

func TestTheNextStartFinishesAfterAPowerLossAtAnyStep(t *testing.T) {
	t.Parallel()
	const before = "queue \"ALTERS\" {\nmax_depth = 1\ndefprty = 1\n}\nqueue \"GOES\" {}\nqueue \"TURNS\" {}"
	after := sender("") + "queue \"ALTERS\" { max_depth = 2 }\nqueue \"NEW\" { put = false }\nqueue \"TURNS\" { type = \"alias\" }"
	script := []string{"DEFINE QLOCAL(S1)", "DEFINE QLOCAL(S2)", "DELETE QLOCAL(S1)", "ALTER QLOCAL(S2) DEFPRTY(2)"}

	whole := newNode(t, fakefs.New())
	whole.start(before, script[0])
	config := whole.open(after, script...)
	var mu sync.Mutex
	var disks []*fakefs.FS
	whole.fs.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Sync {
			mu.Lock()
			defer mu.Unlock()
			disks = append(disks, whole.fs.AfterPowerLoss(0))
		}
		return nil
	})
	whole.apply(config)
	whole.stop()
	if len(disks) < 20 {
		t.Fatalf("only %d syncs were seen", len(disks))
	}
	for _, disk := range disks {
		n := newNode(t, disk)
		n.start(after, script...)
		n.has("QLOCAL(ALTERS) MAXDEPTH(2)", "QLOCAL(NEW) PUT(DISABLED)", "QLOCAL(S2) DEFPRTY(2)", "QALIAS(TURNS)", senderState+" started")
		n.drifts()
		n.start("")
		n.has("QLOCAL(S2) DEFPRTY(2)")
		n.stop()
	}
}
