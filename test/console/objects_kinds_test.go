package console

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// objectsCreate fills in a new object's fields, which are given as pairs of label and text, and creates it.
func (b browser) objectsCreate(name string, fields ...string) {
	b.t.Helper()
	b.fill("Name required", name)
	for pair := range slices.Chunk(fields, 2) {
		b.fill(pair[0], pair[1])
	}
	b.press("Create")
	b.see(name + " has been created.")
}

func TestObjectsOfEveryKindHaveForms(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1")
	n.Configure(`allow_program { command = ["/bin/sleep", "*"] }`)
	n.Start()
	n.MQSC("DEFINE QLOCAL(OUT) USAGE(XMITQ)\nDEFINE QLOCAL(IN)")
	resources := n.Client().Resources()

	b := open(t, n, "#/objects/channels?new=yes")
	b.fill("Find an attribute", "comp")
	b.fill("COMPMSG", "lz4fast\nnone")
	b.fill("Find an attribute", "password")
	b.fill("PASSWORD", "hush-hush")
	b.await(`!JSON.stringify(sessionStorage).includes("hush") && !document.body.innerText.includes("hush")`)
	b.look("objects-channel")
	b.objectsCreate("TO.QM2", "CONNAME", "127.0.0.1(1)", "XMITQ", "OUT")
	b.press("Close")
	b.press("Copy")
	b.objectsCreate("TO.QM3")
	objectsHave(t, resources.Channels, "TO.QM3", `{"type": "SDR", "password": "********", "message_compression": ["LZ4FAST", "NONE"]}`)
	b.visit("#/objects/channels/TO.QM3?find=password")
	b.press("Remove PASSWORD")
	b.press("Save")
	b.see("TO.QM3 has been saved.")
	objectsHave(t, resources.Channels, "TO.QM3", `{"password": ""}`)

	b.visit("#/objects/topic-objects?new=yes")
	b.objectsCreate("PRICES", "TOPICSTR", "prices")
	b.press("Inhibit publications")
	b.see("PRICES refuses publications.")
	objectsHave(t, resources.TopicObjects, "PRICES", `{"topic_string": "prices", "publish": "DISABLED"}`)
	b.await(`document.getElementById("attribute-topic_string").disabled`)
	b.look("objects-topic")

	b.visit("#/objects/subscriptions?new=yes")
	b.objectsCreate("all <b>/prices?", "TOPICSTR", "prices/#", "Destination DEST", "IN")
	objectsHave(t, resources.Subscriptions, "all <b>/prices?", `{"topic_string": "prices/#", "destination": "IN"}`)
	b.visit("#/objects/namelists?new=yes")
	b.objectsCreate("BOTH", "NAMES", "A, B\nC")
	objectsHave(t, resources.Namelists, "BOTH", `{"names": ["A", "B", "C"]}`)

	b.visit("#/objects/listeners?new=yes")
	b.objectsCreate("EXTRA", "PORT", fmt.Sprint(ferrytest.FreePort(t)), "IPADDR", "127.0.0.1")
	b.press("Start")
	n.AwaitMQSC("DISPLAY LSSTATUS(EXTRA)", "STATUS(RUNNING)")
	b.see("running")
	b.press("Stop")
	b.see("stopped")
	b.press("Listeners")
	b.see("EXTRA")
	b.look("objects-listeners")

	b.visit("#/objects/services?new=yes")
	b.choose("SERVTYPE", "SERVER")
	b.objectsCreate("IDLER", "STARTCMD", "/bin/sleep", "STARTARG", "3600")
	b.press("Start")
	n.AwaitMQSC("DISPLAY SVSTATUS(IDLER)", "STATUS(RUNNING)")
	b.see("running")

	b.press("Queue manager")
	b.fill("DESCR", "The first")
	b.press("Save")
	b.see("QM1 has been saved.")
	n.AwaitMQSC("DISPLAY QMGR DESCR", "DESCR(The first)")
	b.look("objects-qmgr")

	for _, kind := range []string{"processes", "client-channels", "comminfos", "authinfos", "services"} {
		b.visit("#/objects/" + kind + "?system=yes")
		b.press("SYSTEM.DEF")
		b.fill("DESCR", "Edited")
		b.press("Save")
		b.seeNo("Discard changes")
		b.visit("#/objects/" + kind + "?system=yes")
		b.see("Edited")
	}
	b.press("Shared queues")
	b.see("QM1 is in no cluster")
}

func TestObjectsAreSharedThroughAnotherMember(t *testing.T) {
	parallel(t)
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	shared, queues := nodes[0].Client().ClusterResources("C"), nodes[1].Client().Resources().Queues
	b := open(t, nodes[0], "#/objects/shared-queues?on=QM2")
	b.press("New shared queue")
	b.objectsCreate("ORDERS", "HOSTS", "QM2", "MAXDEPTH", "50")
	b.see("hosted", "Caught up")
	b.look("objects-shared")
	objectsHave(t, queues, "ORDERS", `{"max_depth": 50, "cluster": "C"}`)
	objectsLack(t, nodes[0].Client().Resources().Queues, "ORDERS")

	b.visit("#/queues/ORDERS?on=QM2")
	b.press("Edit the shared definition")
	b.fill("HOSTS", "QM*")
	b.press("Save")
	b.see("ORDERS has been saved.")
	nodes[0].AwaitMQSC("DISPLAY QLOCAL(ORDERS) MAXDEPTH", "MAXDEPTH(50)")
	nodes[1].MustRun("kept", "put", "ORDERS")
	b.press("Inhibit puts")
	nodes[0].AwaitMQSC("DISPLAY QLOCAL(ORDERS) PUT", "PUT(DISABLED)")

	b.see("Allow puts")
	b.press("Delete")
	b.fill("Type ORDERS", "ORDERS")
	b.loseAnswer("DELETE", "/queues/ORDERS")
	b.press("Delete")
	b.see("it is not known whether this was done", "It has gone already.")
	b.press("Delete")
	b.see("no longer exists.", "left over")
	b.look("objects-shared-list")
	nodes[1].AwaitDepth("ORDERS", 1)
	b.press("ORDERS")
	b.press("Purge")
	b.toggle("Discard the messages")
	b.fill("Type ORDERS", "ORDERS")
	b.press("Delete")
	testwait.Until(t, func() error {
		if _, err := queues.Get(t.Context(), "ORDERS"); err == nil {
			return errors.New("QM2 still has ORDERS")
		}
		return nil
	})

	nodes[1].MQSC("DEFINE QLOCAL(OWN)")
	nodes[1].MustRun("kept", "put", "OWN")
	b.visit("#/objects/shared-queues?new=yes")
	b.toggle("Let each host adopt")
	b.objectsCreate("OWN", "MAXDEPTH", "60")
	nodes[1].AwaitMQSC("DISPLAY QLOCAL(OWN) MAXDEPTH", "MAXDEPTH(60)")
	nodes[1].AwaitDepth("OWN", 1)

	b.visit("#/objects/shared-topics?new=yes")
	b.objectsCreate("PRICES", "TOPICSTR", "prices")
	objectsHave(t, shared.SharedTopics, "PRICES", `{"topic_string": "prices", "cluster": "C"}`)

	b.visit("#/objects/queues?new=yes&on=QM2")
	b.objectsCreate("THERE")
	b.objectsAwaitAddress("#/queues/THERE?on=QM2")
	objectsHave(t, queues, "THERE", `{"put": true}`)
	objectsLack(t, nodes[0].Client().Resources().Queues, "THERE")
}
