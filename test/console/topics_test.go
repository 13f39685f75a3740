package console

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func topicsPublish(t *testing.T, n *ferrytest.Node, topic string, retain bool, bodies ...string) {
	t.Helper()
	var messages []client.Message
	for _, body := range bodies {
		messages = append(messages, client.Text(body))
	}
	_, err := n.Client().Publish(t.Context(), topic, client.PublishOptions{Retain: retain}, messages...)
	must(t, err)
}

// topicsRetained returns the bodies of all retained publications.
func topicsRetained(t *testing.T, n *ferrytest.Node) (bodies string) {
	t.Helper()
	page, err := n.Client().Retained(t.Context(), client.Pattern{Topic: "#"}, "")
	must(t, err)
	for _, m := range page.Messages {
		bodies += string(m.Body)
	}
	return bodies
}

// seeSubscription waits until the row of a subscription has all the texts, with one blank for any space.
func (b browser) seeSubscription(name string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf(`[...document.querySelectorAll("tbody tr")].find(row => row.cells[0].textContent === %q)
			?.innerText.replace(/\s+/g, " ").includes(%q)`, name, text))
	}
}

func TestATopicSearchFindsEverySubscriptionWithItsTrueBacklog(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	script := `DEFINE QLOCAL(AUDIT)
		DEFINE QALIAS(AUDIT.ALIAS) TARGET(AUDIT)
		DEFINE QLOCAL(QM2) USAGE(XMITQ)
		DEFINE TOPIC(PRICES) TOPICSTR('prices')
		DEFINE TOPIC(SECRET) TOPICSTR('prices/secret') WILDCARD(BLOCK)
		DEFINE SUB(EXACT) TOPICSTR('prices/IBM') DEST(AUDIT.ALIAS)
		DEFINE SUB(PLUS) TOPICSTR('prices/+') DEST(FAR) DESTQMGR(QM2)
		DEFINE SUB(BELOW) TOPICOBJ(PRICES) TOPICSTR('#') DESTCLAS(MANAGED)
		DEFINE SUB('<b>all</b>') TOPICSTR('#') DESTCLAS(MANAGED) SELECTOR('amount > 100')
		DEFINE SUB(A.SUBSCRIPTION.WITH.A.NAME.OF.48.CHARACTERS.0001) TOPICSTR('news/world') DEST(NOWHERE)
	`
	for i := range 110 {
		script += fmt.Sprintf("DEFINE SUB(Z%03d) TOPICSTR('other/%[1]d') DEST(AUDIT)\n", i)
	}
	n.MQSC(script)
	topicsPublish(t, n, "prices/IBM", false, "1", "2")
	topicsPublish(t, n, "prices/IBM", true, "3")
	_, err := n.Client().OpenExclusive(t.Context(), "AUDIT", time.Hour)
	must(t, err)

	b := open(t, n, "#/topics")
	b.see("100 of 115 subscriptions", "has no queue")
	b.press("Next page")
	b.see("15 of 115 subscriptions", "Z109")
	b.fill("Search topics", "prices/IBM")
	b.see("4 subscriptions")
	b.reload()
	b.seeSubscription("EXACT", "Gets this topic", "AUDIT through AUDIT.ALIAS 3 1 3")
	b.seeSubscription("PLUS", "Gets this topic", "FAR on QM2 Unknown 3 to be sent Unknown")
	b.seeSubscription("BELOW", "Gets this topic", "Managed queue 3 0")
	b.seeSubscription("<b>all</b>", "if its selector accepts")
	b.look("topics-search")

	b.press("Topic objects")
	b.see("1 topic object", "PRICES")
	b.press("Retained")
	b.see("1 retained publication", "1 byte")
	b.press("Topic tree")
	b.fill("Search topics", "prices/+")
	b.see("2 topics", "prices/secret", "SECRET")
	b.look("topics-tree")
	b.press("Subscriptions")
	b.seeSubscription("EXACT", "Gets some of these topics")
	b.fill("Search topics", "prices/secret/x")
	b.see("No subscription matches")
	b.fill("Search topics", "48.char")
	b.seeSubscription("A.SUBSCRIPTION.WITH.A.NAME.OF.48.CHARACTERS.0001", "Name matches", "Unknown")
	b.look("topics-missing")

	b.fill("Search topics", "plus")
	b.press("PLUS")
	b.see("Subscription PLUS", "FAR on QM2", "DESTQMGR")
	b.look("topics-subscription")
	b.back()
	b.seeSubscription("PLUS", "Name matches")
	b.visit("#/topics/topic-objects/PRICES")
	b.see("Topic object PRICES", "Edit", "Delete")

	n.MQSC("ALTER QLOCAL(AUDIT) MAXDEPTH(3)")
	n.Await("", []string{"doctor"}, "subscription \"EXACT\", AUDIT, is full")

	b.visit("#/topics/subscriptions/SYSTEM.DEFAULT.SUB")
	b.see("Attributes")
	earlier := startBalancer(t, n, func(r *http.Response) error {
		if r.Request.URL.Path != "/v1/subscriptions/EXACT" {
			return nil
		}
		original := r.Body
		r.Header.Del("Content-Length")
		r.Header.Del("Content-Encoding")
		r.Body = io.NopCloser(strings.NewReader(`{"name":"EXACT","topic":"t","durable":true,"queue":"AUDIT.ALIAS","depth":0,"consumers":0,"messages":3}`))
		return original.Close()
	})
	b.do(chromedp.Navigate(earlier.URL + "/#/topics/subscriptions/EXACT"))
	b.see("Unknown", "QM1 runs an earlier release")
	b.seeNo("has its default")
}

func TestOnlyTheRetainedPublicationThatWasShownIsCleared(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('prices/#') DEST(Q)\nDEFINE TOPIC(P) TOPICSTR('prices') DEFPRTY(7)")
	b := open(t, n, "#/topics")
	b.press("Publish or watch")
	b.fill("Topic", "prices/IBM")
	b.press("Open")
	b.see("There is none.")
	b.await(`/DEFPRTY\s+7/.test(` + pageText + `)`)
	b.fill("Message text", "<i>142.50</i>")
	b.toggle("Retain it")
	b.loseAnswer("POST", "/v1/publish")
	b.press("Publish")
	b.see("It is not known whether")
	b.press("Publish")
	b.see("once, not twice", "Clear the retained publication")
	if depth, retained := n.Depth("Q"), topicsRetained(t, n); depth != 1 || retained != "<i>142.50</i>" {
		t.Fatalf("%d were delivered, and %q is retained", depth, retained)
	}
	b.look("topics-topic")

	b.press("Clear the retained publication")
	b.see("This cannot be undone")
	topicsPublish(t, n, "prices/IBM", true, "143.00")
	b.press("Clear it")
	b.see("has replaced that one")
	b.press("Cancel")
	b.see("143.00")
	b.press("Clear the retained publication")
	b.loseAnswer("DELETE", "/v1/retained")
	b.press("Clear it")
	b.see("it is not known whether this was done")
	if retained := topicsRetained(t, n); retained != "" {
		t.Errorf("%q is still retained", retained)
	}
	topicsPublish(t, n, "prices/IBM", true, "144.00")
	b.press("Clear it")
	b.see("has replaced that one")
	if retained := topicsRetained(t, n); retained != "144.00" {
		t.Errorf("after the repeat, %q is retained", retained)
	}
}

func TestAWatchIsBoundedHarmlessAndSaysWhenItMissesPublications(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE TOPIC(P) TOPICSTR('prices') NPMSGDLV(ALL) PMSGDLV(ALL)\nALTER QMODEL(SYSTEM.NDURABLE.MODEL.QUEUE) MAXDEPTH(1)")
	b := open(t, n, "#/topics/topic/prices%2F%23")
	b.fill("Selector", "JMSPriority >")
	b.press("Start watching")
	b.see("stopped")
	b.await(`document.querySelector("[role=alert]:not(:empty)")?.innerText.includes("selector")`)
	b.fill("Selector", "JMSPriority < 9")
	b.press("Start watching")
	b.see("0 publications")
	urgent := client.Text("unwanted")
	urgent.Priority = new(9)
	_, err := n.Client().Publish(t.Context(), "prices/IBM", client.PublishOptions{}, urgent)
	must(t, err)
	b.loseAnswer("POST", "/v1/watch")
	topicsPublish(t, n, "prices/IBM", false, "<b>first</b>"+strings.Repeat(" and more", 40)+" to the end")
	b.see("1 publication", "<b>first</b>")
	b.seeNo("unwanted", "may be missing", "to the end")
	b.press("Read")
	b.see("Publication on prices/IBM", "to the end")

	b.press("Pause")
	topicsPublish(t, n, "prices/HP", false, "second")
	b.see("1 new since the pause")
	b.seeNo("second")
	b.press("Resume")
	b.see("second")
	b.look("topics-watch")

	b.press("Clear the list")
	held := b.holdAnswers("POST", "/v1/watch")
	held.await()
	topicsPublish(t, n, "prices/flood", false, strings.Fields(ferrytest.Numbered(0, 1000))...)
	held.release()
	b.see("1,000 publications, 800 skipped", "The latest 200 are shown")
	if subscriptions, err := n.Client().Subscriptions(t.Context(), ""); err != nil || len(subscriptions) > 0 {
		t.Errorf("the watch has made %v: %v", subscriptions, err)
	}

	n.Kill()
	b.see("The watch is interrupted")
	n.Start()
	b.see("may be missing")
	topicsPublish(t, n, "prices/IBM", false, "after the restart")
	b.see("after the restart")
	b.reload()
	b.see("0 publications")
	if selector := b.valueOf("Selector"); selector != "JMSPriority < 9" {
		t.Errorf("after a reload the selector is %q", selector)
	}
}

func TestTopicsOfAnotherMemberForAnAdministratorAndAReader(t *testing.T) {
	parallel(t)
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, usersHCL(t))
	qm1, qm2 := nodes[0], nodes[1]
	qm1.MQSC("DEFINE TOPIC(P) TOPICSTR('prices') CLUSTER(C)\nDEFINE QLOCAL(HOSTED) CLUSTER(C)\nALTER QMGR CONFIGEV(ENABLED)")
	qm2.MQSC("DEFINE QALIAS(A) TARGET(HOSTED)\nDEFINE SUB(FAR) TOPICSTR('prices/I*') WSCHEMA(CHAR) DEST(A)")
	qm1.AwaitMQSC("DISPLAY SUB(*) SUBTYPE(PROXY)", "prices/I*")
	qm1.MQSC("DEFINE QLOCAL(BOTH) CLUSTER(C)")
	qm2.MQSC("DEFINE QLOCAL(BOTH) CLUSTER(C)\nDEFINE SUB(NEAR) TOPICSTR('prices/I*') WSCHEMA(CHAR) DEST(BOTH)")
	qm2.AwaitMQSC("DISPLAY TCLUSTER(P)", "CLUSQMGR(QM1)")

	b := open(t, qm1, "#/topics?search=prices%2FIBM")
	b.logInAsAdmin(qm1)
	b.see("Subscriptions of other queue managers", "QM2 prices/I* Gets this topic")
	b.visit("#/topics/topic/prices%2FIBM?on=QM2&watch=yes")
	b.seeSubscription("FAR", "HOSTED on QM1 through A Unknown")
	b.seeSubscription("NEAR", "BOTH a cluster queue 0 here")
	b.see("0 publications")
	topicsPublish(t, qm1, "prices/IBM", true, "from QM1")
	b.see("1 publication", "from QM1", "what is published on QM2")
	b.press("Clear the retained publication")
	b.press("Clear it")
	b.see("is cleared", "There is none.")
	qm1.AwaitMQSC("DISPLAY TPSTATUS('prices/IBM')", "RETAINED(NO)")

	topicsPublish(t, qm1, "prices/IBM", true, "not for readers")
	b.press("Log out admin")
	b.logInAsReader()
	b.visit("#/topics/topic/prices%2FIBM?watch=yes")
	b.see("A reader may not watch", "A reader may not publish", "A reader may not read or clear it", "QM2 prices/I*")
	b.seeNo("not for readers", "Start watching", "Clear the retained")
	b.look("topics-reader")
	b.visit("#/topics/topic/%24SYS%2FFerry%2FEvents%2F%23?watch=yes")
	b.await(`document.querySelector("main .badge.good")?.textContent === "live"`)
	qm1.MQSC("DEFINE QLOCAL(ANNOUNCED)")
	b.see("ANNOUNCED")
}
