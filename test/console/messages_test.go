package console

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// messagesPut puts messages, and returns their ids.
func messagesPut(t *testing.T, n *ferrytest.Node, queue string, messages ...client.Message) []client.ID {
	t.Helper()
	result, err := n.Client().Put(t.Context(), queue, client.PutOptions{}, messages...)
	must(t, err)
	return result.MessageIDs
}

func messagesOn(t *testing.T, n *ferrytest.Node, queue string) []client.Message {
	t.Helper()
	page, err := n.Client().Browse(t.Context(), queue, client.BrowseOptions{Max: client.MaxBatch})
	must(t, err)
	return page.Messages
}

// messagesAre checks the bodies on a queue.
func messagesAre(t *testing.T, n *ferrytest.Node, queue string, want ...string) {
	t.Helper()
	var got []string
	for _, m := range messagesOn(t, n, queue) {
		got = append(got, string(m.Body))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s has %q, not %q", queue, got, want)
	}
}

func (b browser) messagesFind(kind, text string) {
	b.t.Helper()
	b.choose("Find by", kind)
	b.fill("What to find", text)
	b.press("Find")
}

func TestMessagesAreBrowsedSortedAndFound(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(ORDERS)\nDEF QA(SALES) TARGET(ORDERS)")
	var orders []client.Message
	for i := 1; i <= 60; i++ {
		m := client.Text(fmt.Sprintf(`{"order": %d, "item": "anchor"}`, i))
		m.CorrelationText, m.Properties = fmt.Sprint("customer ", i), client.Properties{"n": client.Long(int64(i))}
		orders = append(orders, m)
	}
	orders[2].Body = []byte("<img src=x onerror=alert(1)>" + strings.Repeat(" long", 1000))
	orders[3] = client.Message{Body: []byte{0, 1, 0xff}}
	ids := messagesPut(t, n, "ORDERS", orders...)
	hold, err := n.Client().Hold(t.Context(), "ORDERS", time.Hour, client.GetOptions{})
	must(t, err)
	must(t, hold.Release(t.Context()))

	b := open(t, n, "#/queues/ORDERS")
	b.see("50 of 60 messages.", "Read at", "backed out 1 time", "<img src=x", "4.9 KiB", "Binary, 3 bytes: 00 01 ff")
	b.look("messages-list")
	b.press("Sort by Size")
	b.see("Only the 50 messages on this page are sorted")
	b.await(`document.querySelector(".message-list tbody tr").innerText.includes("<img") && !document.querySelector("main img")`)
	b.press("Next page")
	b.see("10 of 60 messages.", `"order": 60`)
	b.reload()
	b.see(`"order": 60`)
	b.seeNo(`"order": 50`, "Next page")
	b.back()
	b.see(`"order": 50`)

	urgent := client.Text("urgent")
	urgent.Priority = new(9)
	messagesPut(t, n, "ORDERS", urgent)
	b.see("The queue has changed since")
	b.seeNo("urgent")
	b.press("Read again")
	b.see("urgent", "50 of 61")
	b.seeNo("The queue has changed")

	b.visit("#/queues/SALES")
	id := strings.ToUpper(ids[56].String())
	b.messagesFind("Message id", " ID:"+id[:24]+" "+id[24:])
	b.see("1 message matches.", `"order": 57`)
	b.await(control("Open message 58"))
	b.messagesFind("Correlation id", "customer 7")
	b.await(control("Open message 8"))
	b.messagesFind("Message id", strings.Repeat("0", 48))
	b.see("An id of zeros")
	b.messagesFind("Message id", "ID:nobody's")
	b.see("No waiting message matches.")
	b.messagesFind("Selector", "n >")
	b.await(`document.querySelector("main p.bad:not(:empty)")?.innerText.includes("selector")`)
	b.messagesFind("Selector", "n > 58")
	b.see("2 messages match.")
	b.reload()
	b.press("Open message 61")
	b.see("Place 61 in the queue.", "customer 60", ids[59].String())
}

func TestAListSaysWhichMessagesItDoesNotShow(t *testing.T) {
	parallel(t)
	n, ctx := ferrytest.NewNode(t, "QM1").Start(), t.Context()
	c := n.Client()
	n.MQSC("DEF QL(Q)\nALTER QMGR DEADQ('')")
	b := open(t, n, "#/queues/Q")
	b.see("The queue is empty.")

	unit, err := c.Begin(ctx, time.Hour)
	must(t, err)
	_, err = unit.Put(ctx, "Q", client.PutOptions{}, client.Text("uncommitted"))
	must(t, err)
	b.see("The queue has 1 message, but none can be shown.", "1 is put in a unit of work")
	later := client.Text("later")
	later.DeliverAt = time.Date(2100, time.June, 15, 12, 0, 0, 0, time.UTC)
	messagesPut(t, n, "Q", later, later, client.Text("held"))
	hold, err := c.Hold(ctx, "Q", time.Hour, client.GetOptions{})
	must(t, err)
	b.press("Read again")
	b.see("The queue has 4 messages, but none", "1 is held by a consumer", "2 are not yet due: the first will be at 2100-06-1")
	b.seeNo("The queue is empty")
	b.look("messages-unshown")

	n.MQSC("ALTER QL(Q) BOTHRESH(1)")
	must(t, hold.Release(ctx))
	must(t, unit.Commit(ctx))
	_, err = c.OpenExclusive(ctx, "Q", time.Hour)
	must(t, err)
	b.messagesAwaitOnReading("1 of 4 messages.", "BOTHRESH(1)", "2 are not yet due", "exclusive input")

	n.MQSC("ALTER QL(Q) GET(DISABLED)")
	b.messagesAwaitOnReading("so its messages cannot be browsed either")
	n.MQSC("ALTER QL(Q) GET(ENABLED)")
	b.see("1 of 4 messages.")
}

// messagesAwaitOnReading reads the list again until it has the texts.
func (b browser) messagesAwaitOnReading(texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`["%s"].every(text => document.body.innerText.includes(text)) || %s?.click()`, strings.Join(texts, `", "`), control("Read again")))
}

func TestOnlyTheChosenMessagesAreMovedAndRemoved(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)\nDEF QL(OTHER)")
	var copies []client.Message
	for _, body := range []string{"a", "b", "c", "d", "e", "f"} {
		m := client.Text(body)
		m.MessageID = client.ID{1}
		copies = append(copies, m)
	}
	messagesPut(t, n, "Q", copies...)
	b := open(t, n, "#/queues/Q")
	b.toggle("Select message 1")
	b.toggle("Select message 3")
	b.press("Move…")
	b.fill("To queue", "NOWHERE")
	b.press("Move")
	b.await(`document.querySelector("dialog .failure").innerText.includes("NOWHERE")`)
	b.look("messages-move")
	b.fill("To queue", "OTHER")
	b.loseAnswer("POST", "/move")
	b.press("Move")
	b.see("it is not known whether this was done. It is safe to try again.")
	b.press("Move")
	b.see("2 messages were moved to OTHER.", "4 messages.", "0 selected")
	messagesAre(t, n, "OTHER", "a", "c")

	b.press("Open message 2")
	b.press("Remove…")
	b.press("Remove")
	b.see("1 message was removed from Q.", "3 messages.")
	messagesAre(t, n, "Q", "b", "e", "f")

	b.toggle("Select all that are shown")
	messagesPut(t, n, "Q", client.Text("unseen"))
	hold, err := n.Client().Hold(t.Context(), "Q", time.Hour, client.GetOptions{})
	must(t, err)
	b.press("Remove…")
	b.loseAnswer("DELETE", messagesOn(t, n, "Q")[1].StoredID)
	b.press("Remove")
	b.see("1 message was removed from Q. No answer has come")
	b.press("Remove")
	b.see("is held by a consumer, a unit of work or a channel")
	must(t, hold.Release(t.Context()))
	b.press("Remove")
	b.see("2 messages were removed from Q. 1 message had already left Q.")
	messagesAre(t, n, "Q", "unseen")

	b.visit("#/messages/OTHER/" + messagesOn(t, n, "Q")[0].StoredID)
	b.see("This message is not on OTHER any more.")
}

func TestMessagesAreOfferedAsFarAsTheUserHasRights(t *testing.T) {
	parallel(t)
	n := startSecure(t, "")
	n.MQSC("DEF QL(Q)\nSET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(PUT,GET,BROWSE,INQ,DSP)")
	messagesPut(t, n, "Q", client.Text("confidential"))
	b := open(t, n, "#/queues/Q?tab=messages")
	b.logInAsReader()
	b.see("You do not have the right to browse Q.")
	n.MQSC("SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('rob') AUTHADD(BROWSE)")
	b.reload()
	b.see("confidential")
	inList := b.offers("Select") || b.offers("Remove…")
	b.press("Open message 1")
	b.see("First in the queue.", "confidential")
	if inList || b.offers("Move…") || b.offers("Remove…") {
		t.Error("a reader is offered a change")
	}

	b.press("Log out rob")
	b.logIn("app", password)
	b.visit("#/queues/Q?tab=put")
	b.messagesSend("from app")
	b.see("The message was put to Q.")
	b.visit("#/queues/Q")
	b.toggle("Select message 1")
	b.press("Remove…")
	b.press("Remove")
	b.see("1 message was removed")
	messagesAre(t, n, "Q", "from app")

	n.MQSC("DEF QL(H)\nSET AUTHREC PROFILE(H) OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(BROWSE)")
	messagesPut(t, n, "H", client.Text("first"))
	b.visit("#/queues/H")
	b.see("You may not display this queue", "first")
	since := b.eval(`(performance.clearResourceTimings(), performance.now())`)
	messagesPut(t, n, "H", client.Text("second"))
	b.press("Read again")
	b.see("2 messages.")
	if b.eval(`performance.getEntriesByType("resource").some(r => r.startTime > `+since+` && /queues\/H(\?|$)/.test(r.name))`) != "false" {
		t.Error("the list keeps asking for what was refused, and so fills the audit log")
	}

	// One user's key means nothing in another's put, so no other is told that a repeat is safe.
	b.visit("#/queues/Q?tab=put")
	b.loseAnswer("POST", "/messages")
	b.messagesSend("unanswered")
	b.see("It is safe to press Put again")
	address := b.eval("location.hash")
	b.press("Log out app")
	b.logInAsAdmin(n)
	b.visit(address)
	b.see("the message that another user sent", "look for it before you put it again")
	b.messagesSend("from admin")
	b.see("Last message id")
	b.seeNo("had not arrived", "It is not known")
	messagesAre(t, n, "Q", "from app", "unanswered", "from admin")
}

func TestMessagesOnAnotherMemberArePutReadMovedAndRemoved(t *testing.T) {
	parallel(t)
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 2, usersHCL(t))
	here, there := nodes[0], nodes[1]
	there.MQSC("DEF QL(Q) CLUSTER(C)\nDEF QL(OTHER)\nDEF SUB(S) TOPICSTR('news') DEST(OTHER)")
	b := open(t, here, "#/queues/Q?on=QM2&tab=put")
	b.logInAsAdmin(here)
	b.loseAnswer("POST", "/messages")
	b.messagesSend("relayed")
	b.see("It is not known whether the message")
	b.press("Put message")
	b.see("had arrived")
	messagesAre(t, there, "Q", "relayed")
	if user := messagesOn(t, there, "Q")[0].UserID; user != "admin" {
		t.Errorf("the relayed message is from %q", user)
	}
	testwait.Until(t, func() error {
		if audit, _ := os.ReadFile(filepath.Join(there.Dir, "audit.log")); !strings.Contains(string(audit), "POST /v1/queues/Q/messages") {
			return fmt.Errorf("the relayed put is not audited:\n%s", audit)
		}
		return nil
	})

	content := messagesAllBytes(300_000) // It is more than any other relayed request may have.
	b.messagesChooseFile(content)
	b.press("Put message")
	b.see("The message was put to Q.")
	messagesAre(t, there, "Q", "relayed", string(content))

	b.visit("#/queues/Q?tab=messages")
	b.see("do not offer its messages to other members", "Browse on QM2 (2 messages)")
	b.look("messages-hosts")
	b.press("Browse on QM2")
	b.see("2 messages.", "relayed")
	b.back()
	there.MQSC("ALTER QL(Q) CLWLGET(YES)")
	here.Await("", []string{"browse", "Q"}, "relayed")
	b.reload()
	b.see("2 messages.", "Open a message to read, move or remove it")
	b.look("messages-cluster")
	b.press("Open message 2")
	b.see("1 message matches.")
	b.press("Open message 2")
	b.see("Place 2 in the queue.")
	b.messagesExpectDownload(content)
	b.press("Remove…")
	b.press("Remove")
	b.see("1 message was removed from Q.")
	b.toggle("Select message 1")
	b.press("Move…")
	b.fill("To queue", "OTHER")
	b.press("Move")
	b.see("This member's instance is empty.")

	here.MQSC("DEF QL(Q) CLUSTER(C)")
	messagesPut(t, there, "Q", client.Text("somewhere"))
	b.visit("#/queues/Q?tab=messages")
	b.see("This member's instance is empty.", "Browse on QM2 (1 message)")
	b.look("messages-instance")
	b.messagesFind("Selector", "JMSPriority >= 0")
	b.see("No waiting message on this member matches.")
	b.press("Browse on QM2")
	b.see("1 message matches.", "somewhere")
	b.visit("#/queues/Q?tab=messages")
	b.see("This member's instance is empty.")
	b.toggle("Show the messages of all instances")
	b.messagesAwaitOnReading("somewhere", "Open a message to read")
	there.MQSC("ALTER QL(Q) CLWLGET(NO)")
	b.messagesAwaitOnReading("The messages on QM2 are missing")
	b.press("Browse them on QM2")
	b.see("somewhere", "1 message.")

	messagesCheckWhosePutsAreRelayed(t, here, there)
}

func messagesCheckWhosePutsAreRelayed(t *testing.T, here, there *ferrytest.Node) {
	relayedBy := func(n *ferrytest.Node) *client.Client {
		config := n.ClientConfig()
		config.Member = "QM2"
		relayed, err := client.New(config)
		must(t, err)
		return relayed
	}
	for _, user := range []string{"rob", "app"} {
		there.MQSC("SET AUTHREC PROFILE(OTHER) OBJTYPE(QUEUE) PRINCIPAL('" + user + "') AUTHADD(PUT)")
		relayed := relayedBy(here.As(ferrytest.Login{User: user, Password: password}))
		_, err := relayed.Put(t.Context(), "OTHER", client.PutOptions{}, client.Text(user))
		if err == nil || !strings.Contains(err.Error(), "a change relayed") {
			t.Errorf("a relayed put by %s, who is no administrator, gives %v", user, err)
		}
	}
	_, err := relayedBy(here).Publish(t.Context(), "news", client.PublishOptions{}, client.Text("published"))
	must(t, err)
	messagesAre(t, there, "OTHER", "relayed", "published")
}
