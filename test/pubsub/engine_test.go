package pubsub

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestBothWildcardSchemes(t *testing.T) {
	n := startNode(t, "DEF TOPIC(SECRET) TOPICSTR('Tokyo') WILDCARD(BLOCK)")
	const ibm, citi, hsbc = "NewYork/InformationTechnology/IBM", "NewYork/Banks/Citi", "London/Banks/HSBC"
	const all = ibm + " " + citi + " " + hsbc + " ABC*D ABCxD"
	cases := [][3]string{
		{"*", "CHAR", all}, {"London/*", "CHAR", hsbc}, {"NewYork/Banks/*", "CHAR", citi}, {"*/*/IBM", "CHAR", ibm},
		{"ABC%*D", "CHAR", "ABC*D"}, {"ABC?D", "CHAR", "ABC*D ABCxD"},
		{"#", "TOPIC", all}, {"+/Banks/+", "TOPIC", citi + " " + hsbc}, {"Tokyo/#", "TOPIC", "Tokyo/Banks/MUFG"},
	}
	for i, c := range cases {
		subscribe(n, fmt.Sprint("S", i), c[0], "WSCHEMA("+c[1]+")")
	}
	publish(t, n, all+" Tokyo/Banks/MUFG")
	for i, c := range cases {
		wantMessages(t, n, fmt.Sprint("S", i), c[2])
	}
}

func TestTopicsInheritAndAliasesPublish(t *testing.T) {
	n := startNode(t, `DEF TOPIC(PRICES) TOPICSTR('prices') DEFPRTY(7) DEFPSIST(YES) DURSUB(NO)
DEF TOPIC(FRUIT) TOPICSTR('prices/fruit') DURSUB(YES)
DEF TOPIC(CLOSED) TOPICSTR('prices/closed') PUB(DISABLED) SUB(DISABLED)
DEF QA(TO.FRUIT) TARGTYPE(TOPIC) TARGET(FRUIT)
DEF QL(Q)
DEF SUB(S) TOPICOBJ(FRUIT) TOPICSTR('#') DEST(Q) DESTCORL(ABCD)`)
	n.MustRun("by alias", "put", "TO.FRUIT")
	_, err := n.Client().Publish(t.Context(), "prices/fruit/pear", client.PublishOptions{}, client.Message{Descriptor: client.Descriptor{Persistence: client.PersistenceAsQueue}})
	must(t, err)
	got, err := n.Client().Get(t.Context(), "Q", client.GetOptions{Max: 9})
	must(t, err)
	if len(got) != 2 || got[0].Topic != "prices/fruit/pear" || *got[0].Priority != 7 || got[0].Persistence != client.Persistent ||
		got[1].Topic != "prices/fruit" || got[1].CorrelationID != (client.ID{0xAB, 0xCD}) {
		t.Errorf("%+v", got)
	}
	n.Expect("x", "pub prices/closed/a", 1, "2051")
	n.Expect("", "sub prices/closed/a", 1, "2503")
	n.Expect("", "sub prices/nuts --durable D", 1, "2436")
	n.Expect("", "get TO.FRUIT", 1, "subscribe to it")
	n.Expect("", "route TO.FRUIT", 0, "published on prices/fruit")
	n.MQSC("ALTER QMGR PSMODE(DISABLED)")
	n.Expect("x", "pub a", 1, "2531")
}

func TestAllDurableSubscribersOrNone(t *testing.T) {
	n := startNode(t, "DEF TOPIC(T) TOPICSTR('t')")
	subscribe(n, "ROOMY", "t")
	subscribe(n, "SMALL", "t")
	n.MQSC("ALTER QL(SMALL) MAXDEPTH(1)")
	n.Expect("1\n2\n", "pub t", 1, `subscription "SMALL" must get`, "2502", "Published 1 message")
	n.MustRun("3", "pub", "t", "--non-persistent")
	n.MQSC("ALTER TOPIC(T) PMSGDLV(ALLAVAIL) USEDLQ(NO)")
	n.MustRun("4", "pub", "t")
	wantMessages(t, n, "ROOMY", "1 3 4")
	wantMessages(t, n, "SMALL", "1")
	wantMessages(t, n, deadLetters, "3")
	n.AwaitMQSC("DIS PUBSUB", "MISSED(1)")
}

func TestPublishingJoinsAUnitOfWork(t *testing.T) {
	n := startNode(t, "ALTER QMGR MAXUMSGS(2)")
	for _, name := range []string{"A", "B", "C"} {
		subscribe(n, name, "t")
	}
	for _, outcome := range []string{"undone", "done"} {
		unit, err := n.Client().Begin(t.Context(), 0)
		must(t, err)
		_, err = unit.Publish(t.Context(), "t", client.PublishOptions{Retain: true}, client.Text("first"), client.Text(outcome))
		must(t, err)
		wantMessages(t, n, "A", "")
		awaitRetained(t, n, 0)
		if outcome == "done" {
			must(t, unit.Commit(t.Context()))
		} else {
			must(t, unit.Backout(t.Context()))
		}
	}
	wantMessages(t, n, "C", "first done")
}

func TestASubscriptionMadeBeforeTheCommitGetsTheRetainedPublication(t *testing.T) {
	n := startNode(t, "")
	unit, err := n.Client().Begin(t.Context(), 0)
	must(t, err)
	_, err = unit.Publish(t.Context(), "t", client.PublishOptions{Retain: true}, client.Text("late"))
	must(t, err)
	subscribe(n, "S", "t")
	must(t, unit.Commit(t.Context()))
	wantMessages(t, n, "S", "late")
}

func TestDurableSubscriptionsAndRetainedPublicationsSurviveACrash(t *testing.T) {
	n := startNode(t, "")
	n.MustRun("", "sub", "p/+", "--durable", "my audit", "--wait", "0s", "--selector", "kind = 'a'")
	n.MustRun("old\nnew\n", "pub", "p/x", "--retain", "-p", "kind=a")
	n.MustRun("other", "pub", "p/y", "--retain", "--non-persistent")
	n.MustRun("gone", "pub", "p/z", "--retain")
	n.MQSC("CLEAR TOPICSTR('p/z') CLTRTYPE(RETAINED)")
	n.Background("sub", "volatile")
	n.AwaitMQSC("DIS SUB(*) DURABLE(NO)", "SUB(AMQ.")
	n.Kill()

	n.Start().Expect("DIS QL(SYSTEM.MANAGED.NDURABLE.*)", "mqsc", 10)
	n.Expect("", "sub --wait 0s --topics p/#", 0, "p/x\tnew\np/y\tother\n")
	if got := n.MustRun("", "sub", "--wait", "0s", "--new-only", "#"); got != "Subscribed to #.\n" {
		t.Errorf("got %q", got)
	}
	if got := n.MustRun("", "sub", "--durable", "my audit", "--wait", "0s"); !strings.HasSuffix(got, "\nold\nnew\n") {
		t.Errorf("got %q", got)
	}
	n.Expect("", "pub p/+ --clear", 0)
	n.MustRun("", "sub", "--durable", "my audit", "--delete")
	n.Kill()
	awaitRetained(t, n.Start(), 0)
	n.Expect("DIS QL(SYSTEM.MANAGED.*)", "mqsc", 10)
}

func TestASubscriptionExpires(t *testing.T) {
	n := startNode(t, "DEF SUB(BRIEF) TOPICSTR('t') DESTCLAS(MANAGED) EXPIRY(2)")
	n.AwaitLog("deleted an expired subscription")
	n.Expect("DIS SUB(BRIEF)", "mqsc", 10)
}

func TestSharedSubscribersDivideThePublications(t *testing.T) {
	n := startNode(t, "")
	c, options := n.Client(), client.SubscribeOptions{Name: "pool", Shared: true}
	first, firstLease, err := c.Subscribe(t.Context(), client.Pattern{Topic: "t"}, options)
	must(t, err)
	second, secondLease, err := c.Subscribe(t.Context(), client.Pattern{Topic: "t"}, options)
	must(t, err)
	_, _, err = c.Subscribe(t.Context(), client.Pattern{Topic: "other"}, options)
	wantReason(t, err, 2429)
	wantReason(t, c.Unsubscribe(t.Context(), "pool"), 2429)
	must(t, firstLease.Release(t.Context()))
	publish(t, n, "t")
	if pool, err := c.Subscription(t.Context(), "pool"); err != nil || pool.Queue != first.Queue || pool.Consumers != 1 || pool.Depth != 1 {
		t.Errorf("it is described as %+v, %v", pool, err)
	}
	wantMessages(t, n, second.Queue, "t")
	wantMessages(t, n, first.Queue, "")
	must(t, secondLease.Release(t.Context()))
	wantReason(t, c.Unsubscribe(t.Context(), "pool"), 2428)
	_, err = c.Subscription(t.Context(), "pool")
	wantReason(t, err, 2428)
}

func TestASubscriptionFeedsARemoteQueue(t *testing.T) {
	a, b := startNode(t, ""), ferrytest.NewNode(t, "QM2").Start()
	connect(a, b)
	b.MQSC("DEF QL(FAR)")
	a.MQSC("DEF SUB(S) TOPICSTR('t/#') DEST(FAR) DESTQMGR(QM2)")
	publish(t, a, "t/1 t/2")
	b.Await("", []string{"browse", "FAR", "--json"}, `"topic":"t/2"`)
	wantMessages(t, b, "FAR", "t/1 t/2")
}

func bytesOnDisk(t *testing.T, n *ferrytest.Node, marker string) (count int) {
	must(t, filepath.WalkDir(n.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			count += strings.Count(string(data), marker)
		}
		return err
	}))
	return count
}

func TestTheBodyIsWrittenOnceAndLastsUntilTheLastSubscriberHasIt(t *testing.T) {
	n := startNode(t, "")
	for i := range 5 {
		subscribe(n, fmt.Sprint("S", i), "t")
	}
	n.MustRun("a-body-to-look-for", "pub", "t")
	n.MustRun("for-nobody", "pub", "u")
	if copies, dropped := bytesOnDisk(t, n, "a-body-to-look-for"), bytesOnDisk(t, n, "for-nobody"); copies != 1 || dropped != 0 {
		t.Errorf("the disk has the body %d times, and the unwanted one %d times", copies, dropped)
	}
	for i, end := range []func(){n.Kill, n.Stop, n.Kill, n.Stop, n.Kill} {
		end()
		wantMessages(t, n.Start(), fmt.Sprint("S", i), "a-body-to-look-for")
	}
}

func TestAFileDefinesTopicsAndKeepsASubscriptionThatHoldsMessages(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1")
	n.Configure("subscription \"all news\" {\n topic = \"NEWS\"\n topic_string = \"#\"\n}\ntopic \"NEWS\" { topic_string = \"news\" }")
	publish(t, n.Start(), "news/today")
	n.Stop()
	n.Configure(`queue "Q" {}`)
	n.Start().AwaitLog("it holds messages")
	if got := n.MustRun("", "sub", "--durable", "all news", "--wait", "0s"); !strings.HasSuffix(got, "news/today\n") {
		t.Errorf("got %q", got)
	}
}

func TestSubscriptionsThatCannotWorkAsAskedSaySo(t *testing.T) {
	n := startNode(t, "DEF QL(SMALL) MAXDEPTH(1)")
	n.Expect("", "sub a --durable SYSTEM.DEFAULT.SUB", 1, "holds the defaults of subscriptions")
	n.MustRun("1", "pub", "r/1", "--retain")
	n.MustRun("2", "pub", "r/2", "--retain")
	n.Expect("DEF SUB(A) TOPICSTR('r/#') DEST(SMALL)", "mqsc", 0, "has missed retained publications")
	n.Expect("DEF SUB(B) TOPICSTR('x') DEST(SMALL) DESTCLAS(MANAGED)", "mqsc", 0, "ignores DEST")
}
