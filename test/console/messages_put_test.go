package console

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func (b browser) messagesSend(text string) {
	b.t.Helper()
	b.fill("Message text", text)
	b.press("Put message")
}

func (b browser) messagesChooseFile(content []byte) {
	b.t.Helper()
	file := filepath.Join(b.t.TempDir(), "body.png")
	must(b.t, os.WriteFile(file, content, 0o600))
	b.choose("Body from", "A file")
	b.await(control("File to send"))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
}

// messagesAllBytes returns bytes of every value.
func messagesAllBytes(length int) []byte {
	content := make([]byte, length)
	for i := range content {
		content[i] = byte(i)
	}
	return content
}

func TestAMessageIsPutOnceWhateverHappensToTheAnswer(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)")
	const inDoubt = "It is not known whether the message that you sent"
	b := open(t, n, "#/queues/Q?tab=put")
	b.fill("Message text", "one")
	b.doubleClick("Put message")
	b.see("The message was put to Q.", "Last message id")
	b.press("Put message")
	b.see("Type the message's text")
	messagesAre(t, n, "Q", "one")

	slow := b.holdAnswers("POST", "/messages")
	b.messagesSend("one")
	slow.await()
	b.await(`document.querySelector("main form[aria-busy=true]")`)
	b.press("Put message")
	slow.release()
	b.see("Last message id")
	messagesAre(t, n, "Q", "one", "one")

	b.press("Descriptor fields and properties")
	b.fill("Expires after", "2h")
	b.loseAnswer("POST", "/messages")
	b.messagesSend("lost")
	b.see(inDoubt)
	b.look("messages-in-doubt")
	b.press("Messages")
	b.see("3 messages.")
	address := b.eval("location.hash")
	b.press("Put")
	b.press("Put message")
	b.see("had arrived, so the message is as it was sent then")
	messagesAre(t, n, "Q", "one", "one", "lost")

	// A new tab has nothing but the address, as after a failover. The tab that has the answer is not misled by that.
	other := b.newTab(address)
	other.press("Put")
	other.see(inDoubt)
	other.visit("#/queues")
	other.visit("#/queues/Q?tab=put")
	other.see(inDoubt)
	other.await(`location.hash.includes("unanswered=")`)
	other.messagesSend("lost")
	other.see("had arrived")
	b.visit(address)
	b.press("Put")
	b.loseAnswer("POST", "/messages")
	b.messagesSend("lost")
	b.see(inDoubt)
	messagesAre(t, n, "Q", "one", "one", "lost", "lost")

	b.visit("#/queues/Q?tab=put")
	b.reload()
	b.see(inDoubt)
	b.messagesSend("edited")
	b.see("The earlier message was put after all.")
	b.seeNo(inDoubt)
	messagesAre(t, n, "Q", "one", "one", "lost", "lost")
	b.press("Put message")
	b.see("Last message id")

	n.MQSC("ALTER QL(Q) PUT(DISABLED)")
	b.loseAnswer("POST", "/messages")
	b.messagesSend("refused at first")
	b.see(inDoubt)
	b.press("Put message")
	b.see(inDoubt, "PUT(ENABLED)")
	n.MQSC("ALTER QL(Q) PUT(ENABLED)")
	b.press("Put message")
	b.see("had not arrived, and this one has")

	b.choose("Body from", "No body")
	b.press("Put message")
	n.AwaitDepth("Q", 7)
	messagesAre(t, n, "Q", "one", "one", "lost", "lost", "edited", "refused at first", "")
}

func TestAFileIsPutWithItsDescriptorAndProperties(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q) MAXMSGL(2000)")
	b := open(t, n, "#/queues/Q?tab=put")
	b.messagesChooseFile(messagesAllBytes(2001))
	b.press("Put message")
	b.see("body.png has 2,001 bytes, and the MAXMSGL of queue Q allows 2,000 bytes.")

	content := messagesAllBytes(1000)
	b.messagesChooseFile(content)
	b.press("Descriptor fields and properties")
	b.choose("Priority", "7")
	b.choose("Persistence", "Not persistent")
	b.choose("Message type", "Request")
	b.fill("Expires after", "1d")
	b.fill("Correlation id", "order 17")
	b.fill("Reply-to queue", "REPLIES")
	b.fill("Format", "SCAN")
	b.fill("Group id", "g")
	b.toggle("Last in its group")
	b.toggle("Expiry")
	b.press("Add a property")
	b.fill("Property 1", "serial")
	b.choose("Type of property 1", "short")
	b.fill("Value of property 1", "9007199254740993")
	b.press("Put message")
	b.see("is not of type short")
	b.choose("Type of property 1", "long")
	b.press("Messages") // The form keeps its file and its fields meanwhile.
	b.see("The queue is empty.")
	b.seeNo("Descriptor fields")
	b.press("Put")
	b.look("messages-put")
	b.press("Put message")
	b.see("The message was put to Q.")

	m := messagesOn(t, n, "Q")[0]
	lifetime := m.ExpiresAt.Sub(m.PutTime).Round(time.Hour)
	if !bytes.Equal(m.Body, content) || *m.Priority != 7 || m.Persistence != client.NonPersistent || m.Type != client.TypeRequest ||
		lifetime != 24*time.Hour || m.CorrelationText != "order 17" || m.ReplyToQueue != "REPLIES" || m.Format != "SCAN" ||
		m.GroupID != (client.ID{'g'}) || m.Flags != 0x18 || len(m.ReportOptions) != 1 || m.ReportOptions[0] != "expiry" ||
		!maps.Equal(m.Properties, client.Properties{"serial": client.Long(9007199254740993)}) {
		t.Errorf("the message has %d bytes, and %+v", len(m.Body), m.Descriptor)
	}

	b.choose("Body from", "Typed text")
	b.fill("Delivery delay", "2d")
	b.messagesSend("later")
	b.see("would expire before")
	b.fill("Delivery delay", "1h")
	b.press("Put message")
	b.see("Last message id")
	if q, err := n.Client().Queue(t.Context(), "Q"); err != nil || q.Status.NotDue != 1 || q.Status.Depth != 2 {
		t.Errorf("the status is %+v: %v", q.Status, err)
	}
}
