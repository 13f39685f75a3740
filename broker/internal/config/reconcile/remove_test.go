package reconcile

import (
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// notes checks the notes of the last reload's steps.
func (n *node) notes(want ...string) {
	n.t.Helper()
	var notes []string
	for _, step := range n.applied.Steps {
		if step.Note != "" {
			notes = append(notes, step.Subject+": "+step.Note)
		}
	}
	n.compare("notes", notes, want)
}

func TestAStartDeletesNothingThatWasKept(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(`queue "Q" {}`)
	input, err := n.OpenInput("Q", qmgr.InputOptions{})
	qmgrtest.Must(t, err)
	n.reload(false, "")
	input.Close()
	for range 2 {
		n.start("")
		n.has("QLOCAL(Q)")
		n.drifts(keptBecause("QLOCAL(Q)", errAwaitsReload.Error()))
	}
	n.reloads(false, "", "delete QLOCAL(Q)")
}

func TestABlockThatReturnsIsAsNew(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const file = "queue \"DELETED\" {}\nqueue \"STAYED\" {}"
	n.start(file)
	n.Put("DELETED", qmgrtest.Text("precious"))
	n.Put("STAYED", qmgrtest.Text("precious"))
	n.reload(false, "")
	n.operator("DELETE QLOCAL(DELETED) PURGE", "CLEAR QLOCAL(STAYED)")
	n.reloads(false, file, "create QLOCAL(DELETED)")
	n.start("")
	n.has()
}

func TestAStartOnlyTakesAClusterQueueOutOfItsCluster(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const cluster, queue = "cluster \"C\" {}\n", `queue "Q" { cluster = "C" }`
	n.start(cluster + queue)
	n.start(cluster)
	n.has("QLOCAL(Q)", "CHANNEL(C.QM) CLUSTER(C)")
	n.drifts(keptBecause("QLOCAL(Q)", errOnTheirWay.Error()))
	n.start(cluster + queue)
	n.has("QLOCAL(Q) CLUSTER(C)", "CHANNEL(C.QM) CLUSTER(C)")
	n.operator("ALTER QLOCAL(Q) CLUSTER(' ')")
	n.reloads(false, cluster, "delete QLOCAL(Q)")
}

func TestASenderStaysWhileOnlyItCanSendItsMessages(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const queues = "queue \"X\" { usage = \"XMITQ\" }\nqueue \"R\" {\ntype = \"remote\"\nrname = \"R\"\nrqmname = \"X\"\n}\n"
	n.start(queues + sender(""))
	n.Put("R", qmgrtest.Text("precious"))
	n.reloads(true, queues, "cannot delete CHANNEL(S): no other channel would send the messages on its transmission queue X: let it send them, or move them")
	if started, stopped := n.config.Channels.ControlState("S"); !started || stopped {
		t.Error("the sender has been stopped")
	}
	n.reloads(false, queues+"channel \"T\" {\ntype = \"SDR\"\nconname = \"127.0.0.1:9\"\nxmitq = \"X\"\nstart = false\n}", "delete CHANNEL(S)", "create CHANNEL(T)")
}

func TestAMembershipByNamelistStaysUntilTheMemberHasLeft(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const receiver = "queue_manager { reposnl = \"L\" }\nchannel \"R\" {\ntype = \"CLUSRCVR\"\nclusnl = \"L\"\n}\n"
	n.start(receiver + `namelist "L" { names = ["C", "D"] }`)
	n.reloads(false, receiver+`namelist "L" { names = ["C"] }`, "change NAMELIST(L)")
	n.notes("NAMELIST(L): the queue manager drops out of cluster D, without moving its messages as ferry leave does")
	for _, file := range []string{receiver, ""} {
		n.reloads(true, file, "cannot leave cluster C: "+n.applied.stillAMember("C"))
		if !n.applied.isMember("C") || object.ReposNamelist.Of(n.Catalog.QMgrDefinition()) != "L" {
			t.Fatalf("the state is %q", n.state())
		}
	}
}

func TestADeletionSaysWhatStillNamesTheObject(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const rest = "queue_manager { deadq = \"DLQ\" }\nqueue \"A\" {\ntype = \"alias\"\ntarget = \"T\"\n}\n"
	n.start(rest + "queue \"DLQ\" {}\nqueue \"T\" {}\ntopic \"T\" { topicstr = \"t\" }\nqueue \"B\" {}\nqueue \"Q\" { boqname = \"B\" }")
	n.reload(false, rest+`queue "Q" {}`)
	n.notes("QLOCAL(DLQ): QMGR(QM) still names it in DEADQ", "QLOCAL(T): QALIAS(A) still names it in TARGET")
}

func TestAScriptTakesOverAnObjectInAStep(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(`queue "Q" {}`, "ALTER QLOCAL(Q)")
	n.compare("steps", n.reload(false, "", "ALTER QLOCAL(Q)"), []string{"forget QLOCAL(Q)"})
	n.reloads(true, "")
	n.compare("unknown", n.applied.Unknown(), []string{"QLOCAL(Q)"})
}

func TestARuleThatBlocksSaysThatItCoversAdministrators(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start("")
	n.reload(false, rule("NOACCESS"), "SET CHLAUTH('*') TYPE(BLOCKUSER) USERLIST('eve')", "SET CHLAUTH(T) TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(CHANNEL)")
	for i, blocks := range []bool{true, true, false} {
		if step := n.applied.Steps[i]; (step.Note != "") != blocks {
			t.Errorf("%s has the note %q", step, step.Note)
		}
	}
}
