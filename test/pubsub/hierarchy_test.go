package pubsub

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// startHierarchy marks the test as parallel, and starts three queue managers, each the parent of the next.
func startHierarchy(t *testing.T) (root, middle, leaf *ferrytest.Node) {
	t.Parallel()
	root, middle, leaf = ferrytest.NewNode(t, "ROOT").Start(), ferrytest.NewNode(t, "MIDDLE").Start(), ferrytest.NewNode(t, "LEAF").Start()
	connect(root, middle)
	connect(middle, leaf)
	setParent(middle, leaf)
	setParent(root, middle)
	return root, middle, leaf
}

func TestKillingTheMiddleBrokerUnderLoadLosesAndDoublesNothing(t *testing.T) {
	root, middle, leaf := startHierarchy(t)
	all := []*ferrytest.Node{root, middle, leaf}
	for _, n := range all {
		subscribe(n, "DOWN", "down")
		subscribe(n, "UP", "up")
	}
	awaitProxies(t, root, "MIDDLE:down MIDDLE:up")
	awaitProxies(t, middle, "LEAF:down LEAF:up ROOT:down ROOT:up")
	awaitProxies(t, leaf, "MIDDLE:down MIDDLE:up")

	stop, sent := make(chan struct{}), make([]int, 2)
	var publishing sync.WaitGroup
	for i, publisher := range []*ferrytest.Node{root, leaf} {
		publishing.Go(func() {
			for c := publisher.Client(); ; sent[i]++ {
				select {
				case <-stop:
					return
				default:
				}
				if _, err := c.Publish(t.Context(), []string{"down", "up"}[i], client.PublishOptions{}, client.Text(fmt.Sprint(sent[i]))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 3 {
		down, up := leaf.Depth("DOWN"), root.Depth("UP")
		testwait.Until(t, func() error {
			if leaf.Depth("DOWN") < down+100 || root.Depth("UP") < up+100 {
				return fmt.Errorf("nothing flows after %d and %d", down, up)
			}
			return nil
		})
		middle.Kill()
		middle.Start()
	}
	close(stop)
	publishing.Wait()
	for _, n := range all {
		wantMessages(t, n, "DOWN", ferrytest.Numbered(0, sent[0]))
		wantMessages(t, n, "UP", ferrytest.Numbered(0, sent[1]))
	}
}

func TestScopeRetentionAndLeaving(t *testing.T) {
	root, middle, leaf := startHierarchy(t)
	if shown := middle.MQSC("DIS PUBSUB TYPE(ALL)"); !strings.Contains(shown, "TYPE(PARENT)") || !strings.Contains(shown, "QMNAME(LEAF)") {
		t.Error(shown)
	}
	root.MQSC("DEFINE TOPIC(HOME) TOPICSTR('t/home') PUBSCOPE(QMGR)")
	root.MustRun("kept", "pub", "t/kept", "--retain")
	subscribe(leaf, "S", "t/#")
	subscribe(middle, "LOCAL", "t/#", "SUBSCOPE(QMGR)")
	wantMessages(t, leaf, "S", "kept")
	publish(t, root, "t/home t/away")
	wantMessages(t, leaf, "S", "t/away")
	wantMessages(t, middle, "LOCAL", "")
	leaf.Expect("", "pub t/kept --clear", 0)
	awaitRetained(t, root, 0)

	leaf.MQSC("ALTER QMGR PARENT(' ')")
	awaitProxies(t, root, "")
	middle.Expect("DIS PUBSUB TYPE(CHILD)", "mqsc", 10)
	setParent(middle, leaf)
	awaitProxies(t, root, "MIDDLE:t/#")
	root.MQSC("RESET QMGR TYPE(PUBSUB) CHILD(MIDDLE)")
	middle.AwaitMQSC("DIS PUBSUB TYPE(PARENT)", "STATUS(REFUSED)")
	awaitProxies(t, root, "")
	middle.MQSC("REFRESH QMGR TYPE(PROXYSUB)")
	awaitProxies(t, root, "MIDDLE:t/#")
}

func TestACycleIsRefused(t *testing.T) {
	root, _, leaf := startHierarchy(t)
	root.Expect("ALTER QMGR PARENT(ROOT)", "mqsc", 10, "its own PARENT")
	leaf.AwaitLog("joined a hierarchy")
	root.MQSC("ALTER QMGR PARENT(LEAF)")
	root.AwaitMQSC("DIS PUBSUB TYPE(PARENT)", "STATUS(ERROR)", "no route")
	connect(root, leaf)
	root.AwaitMQSC("DIS PUBSUB TYPE(PARENT)", "STATUS(REFUSED)", "ROOT > MIDDLE > LEAF > ROOT")
	root.Expect("", "doctor", 10, "cycle")
	subscribe(leaf, "S", "t")
	awaitProxies(t, root, "MIDDLE:t")
	publish(t, root, "t")
	wantMessages(t, leaf, "S", "t")
}

func TestAParentThatHasLostItsDataLearnsOfItsChildAgain(t *testing.T) {
	t.Parallel()
	parent, child := ferrytest.NewNode(t, "PARENT").Start(), ferrytest.NewNode(t, "CHILD").Start()
	connect(parent, child)
	setParent(parent, child)
	subscribe(child, "S", "a")
	awaitProxies(t, parent, "CHILD:a")
	dump := parent.MustRun("", "dump", "--brief")
	parent.Stop()
	must(t, os.RemoveAll(parent.Dir))
	parent.Start().MQSC(dump)
	subscribe(child, "T", "b")
	awaitProxies(t, parent, "CHILD:a CHILD:b")
}

func TestALoopOfSubscriptionsEndsInADeadLetter(t *testing.T) {
	t.Parallel()
	x, y := ferrytest.NewNode(t, "X").Start(), ferrytest.NewNode(t, "Y").Start()
	connect(x, y)
	setParent(x, y)
	y.MQSC("DEFINE TOPIC(T) TOPICSTR('t')\nDEFINE QALIAS(AL) TARGTYPE(TOPIC) TARGET(T)")
	x.MQSC("DEFINE SUB(LOOP) TOPICSTR('t') DEST(AL) DESTQMGR(Y)")
	awaitProxies(t, y, "X:t")
	publish(t, x, "t")
	y.Await("", []string{"dlq"}, "subscriptions form a loop", "Found 1")
}
