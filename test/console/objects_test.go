package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// objectsHave fails the test unless an object's attributes have the values, which are given as JSON.
func objectsHave[T any](t *testing.T, kind client.Objects[T], name, values string) {
	t.Helper()
	found, err := kind.Get(t.Context(), name)
	must(t, err)
	text, err := json.Marshal(found)
	must(t, err)
	var got struct{ Attributes map[string]any }
	var want map[string]any
	must(t, errors.Join(json.Unmarshal(text, &got), json.Unmarshal([]byte(values), &want)))
	for attribute, value := range want {
		if fmt.Sprint(got.Attributes[attribute]) != fmt.Sprint(value) {
			t.Fatalf("%s has %s = %v, not %v", name, attribute, got.Attributes[attribute], value)
		}
	}
}

func objectsLack[T any](t *testing.T, kind client.Objects[T], name string) {
	t.Helper()
	var refusal *client.Error
	if _, err := kind.Get(t.Context(), name); !errors.As(err, &refusal) || refusal.Status != 404 {
		t.Fatalf("reading %s: %v", name, err)
	}
}

func (b browser) objectsAwaitAddress(address string) {
	b.t.Helper()
	b.await(fmt.Sprintf("location.hash === %q", address))
}

func TestObjectsAQueueIsCreatedWithoutLosingWhatWasTyped(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(777) DEFPRTY(3)\nDEFINE QLOCAL(TAKEN) BOQNAME(OTHER)")
	queues := n.Client().Resources().Queues
	b := open(t, n, "#/objects")
	b.press("New queue")
	if got := b.valueOf("MAXDEPTH"); got != "777" {
		t.Errorf("a new queue starts with MAXDEPTH(%s)", got)
	}
	b.fill("Name required", "TAKEN")
	b.press("Create")
	b.see("TAKEN exists already, and has not been changed.") // It differs only where the form is blank.
	b.fill("DESCR", "<img src=x>")
	b.fill("MAXDEPTH", "many")
	b.fill("Find an attribute", "bothresh")
	b.keys(kb.Enter) // It must not create the queue.
	b.fill("BOTHRESH", "5")

	b.choose("Type", "alias")
	b.fill("TARGET", "ELSEWHERE")
	b.choose("Type", "local")
	b.reload()
	b.see("what you typed earlier", "MAXDEPTH(MANY)", "BOTHRESH(5)")
	b.press("Channels")
	b.see("The queue has not been saved.")
	b.back()
	b.fill("Find an attribute", "")
	b.press("Create")
	b.see("TAKEN exists already, and has not been changed.")
	objectsHave(t, queues, "TAKEN", `{"max_depth": 777, "description": ""}`)

	const name = "A.NAME.OF.48.CHARACTERS/WITH_A_SLASH.AND.100%.XY"
	b.fill("Name required", name)
	b.press("Create")
	b.see("MAXDEPTH takes a whole number")
	b.await(control("MAXDEPTH") + `.ariaInvalid === "true"`)
	b.look("objects-new")
	b.press("Undo MAXDEPTH")
	b.loseAnswer("PUT", "/queues/")
	b.press("Create")
	b.see("it is not known whether this was done")
	b.press("Create")
	b.see("is there already, just as you have described it")
	b.await(`location.hash.startsWith("#/queues/A.NAME")`)
	objectsHave(t, queues, name, `{"max_depth": 777, "default_priority": 3, "backout_threshold": 5, "description": "<img src=x>"}`)

	b.press("Copy")
	b.fill("Name required", "COPY")
	b.press("Without effect in Ferry")
	b.choose("SCOPE", "CELL")
	b.doubleClick("Create")
	b.see("Saved, with a warning", "cell directory")
	b.objectsAwaitAddress("#/queues/COPY")
	objectsHave(t, queues, "COPY", `{"backout_threshold": 5, "scope": "CELL"}`)
	b.visit("#/objects/queues")
	b.see("3 queues", "<img src=x>", "BOTHRESH(5)")
	b.look("objects-list")
}

func TestObjectsAnEditKeepsOtherChangesAndSurvivesALostAnswer(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1")
	n.Configure(`queue "ORDERS" { max_depth = 100 }`)
	queues := n.Start().Client().Resources().Queues
	n.MQSC("DEFINE QLOCAL(ORDERS.OUT)")
	b := open(t, n, "#/objects/queues/ORDERS")
	b.see("The configuration file has this object.")
	b.fill("MAXDEPTH", "200")
	n.MQSC("ALTER QLOCAL(ORDERS) MAXDEPTH(150) DESCR('theirs')")
	b.see("MAXDEPTH was changed from 100 to 150. Saving replaces that", "DESCR was changed from blank to theirs. Saving keeps that.")
	b.press("Save")
	b.see("so this is not saved yet")
	objectsHave(t, queues, "ORDERS", `{"max_depth": 150}`)
	b.look("objects-edit")
	held := b.holdAnswers("PUT", "/queues/ORDERS")
	b.press("Save")
	held.await()
	b.await(`document.querySelector("main form").ariaBusy === "true"`)
	held.release()
	b.see("ORDERS has been saved.")
	objectsHave(t, queues, "ORDERS", `{"max_depth": 200, "description": "theirs"}`)

	b.press("Edit")
	b.fill("MAXDEPTH", "300")
	b.loseAnswer("PUT", "/queues/ORDERS")
	b.press("Save")
	b.see("it is not known whether this was done")
	b.press("Save")
	b.see("ORDERS has the values that you gave.")

	// The first try has worked, and the user goes back to the old value.
	b.press("Edit")
	b.fill("MAXDEPTH", "400")
	b.loseAnswer("PUT", "/queues/ORDERS")
	b.press("Save")
	b.see("it is not known whether this was done")
	b.fill("MAXDEPTH", "300")
	b.toggle("Gets GET")
	b.press("Save")
	b.objectsAwaitAddress("#/queues/ORDERS")
	objectsHave(t, queues, "ORDERS", `{"max_depth": 300, "get": false}`)

	b.press("Allow gets")
	b.see("ORDERS allows gets.")
	b.press("Inhibit puts")
	b.see("ORDERS refuses puts.")
	objectsHave(t, queues, "ORDERS", `{"put": false, "get": true, "max_depth": 300}`)

	n.MustRun("one", "put", "ORDERS.OUT")
	b.visit("#/objects/queues/ORDERS.OUT")
	b.choose("USAGE", "XMITQ")
	b.press("Save")
	b.toggle("Force the change")
	objectsHave(t, queues, "ORDERS.OUT", `{"usage": "NORMAL"}`)
	b.press("Save")
	b.see("ORDERS.OUT has been saved.")
	objectsHave(t, queues, "ORDERS.OUT", `{"usage": "XMITQ"}`)
	b.press("Delete")
	b.see("holds 1 message", "has yet to reach another queue manager")
	b.press("Cancel")

	b.visit("#/objects/queues/ORDERS")
	b.fill("MAXDEPTH", "5")
	n.MQSC("DELETE QLOCAL(ORDERS)\nDEFINE QALIAS(ORDERS)")
	b.see("defined again with another type")
	b.press("Save")
	b.see("does not fit the type")
	b.press("Discard changes")
	b.fill("DESCR", "too late")
	n.MQSC("DELETE QALIAS(ORDERS)")
	b.press("Save")
	b.see("ORDERS has been deleted meanwhile", "DESCR(too late)")
	objectsLack(t, queues, "ORDERS")
}

func TestObjectsMessagesAreDiscardedOnlyByChoice(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE QLOCAL(FULL)\nDEFINE SUB(WATCH) TOPICSTR('prices') DESTCLAS(MANAGED)")
	resources := n.Client().Resources()
	b := open(t, n, "#/objects/queues/FULL")
	b.fill("DESCR", "Not to outlast the queue")

	// Messages arrive that the dialog does not know of.
	held := b.holdAnswers("GET", "/queues/FULL")
	b.press("Delete")
	b.see("FULL is empty.")
	n.MustRun("one\ntwo", "put", "FULL")
	b.press("Delete")
	held.release()
	b.see("FULL is not deleted, since that would discard messages.", "FULL holds 2 messages.")
	b.fill("Type FULL", "FULL")
	b.press("Delete")
	b.see("choose to discard its messages")
	b.toggle("Discard its messages")
	b.fill("Type FULL", "FULLY")
	b.press("Delete")
	b.see("Type FULL to confirm.")
	b.look("objects-delete")
	n.AwaitDepth("FULL", 2)
	b.fill("Type FULL", "FULL")
	b.loseAnswer("DELETE", "/queues/FULL")
	b.press("Delete")
	b.see("it is not known whether this was done")
	b.press("Delete")
	b.see("The queue FULL no longer exists.")
	b.objectsAwaitAddress("#/queues")
	objectsLack(t, resources.Queues, "FULL")
	b.await(`!JSON.stringify(sessionStorage).includes("outlast")`)

	// The answer is lost, and the repeat finds a new queue that is just like the old one.
	n.MQSC("DEFINE QLOCAL(AGAIN)")
	n.MustRun("old", "put", "AGAIN")
	b.visit("#/objects/queues/AGAIN")
	b.press("Delete")
	b.toggle("Discard its messages")
	b.fill("Type AGAIN", "AGAIN")
	held = b.holdAnswers("GET", "/queues/AGAIN")
	b.loseAnswer("DELETE", "/queues/AGAIN")
	b.press("Delete")
	b.see("it is not known whether this was done")
	n.MQSC("DEFINE QLOCAL(AGAIN)")
	n.MustRun("new", "put", "AGAIN")
	b.press("Delete")
	held.release()
	b.see("AGAIN has been changed or defined again, and is not deleted.")
	n.AwaitDepth("AGAIN", 1)

	b.visit("#/objects/subscriptions/WATCH")
	b.see("TOPICSTR")
	held = b.holdAnswers("GET", "/subscriptions/WATCH")
	b.press("Delete")
	b.see("Its queue is empty")
	n.MustRun("1.5", "pub", "prices")
	b.press("Delete")
	held.release()
	b.see("WATCH is not deleted, since that would discard messages.", "holds 1 publication")
	b.toggle("Discard its messages")
	b.fill("Type WATCH", "WATCH")
	b.keys(kb.Enter)
	b.objectsAwaitAddress("#/objects/subscriptions")
	objectsLack(t, resources.Subscriptions, "WATCH")
}

func TestObjectsAreOnlyShownToAReaderAndComeAPageAtATime(t *testing.T) {
	parallel(t)
	var hcl strings.Builder
	for i := range 250 {
		fmt.Fprintf(&hcl, "queue \"Q.%03d\" { max_depth = %d }\n", i, i+1)
	}
	b := open(t, startSecure(t, hcl.String()), "#/objects/queues")
	b.logInAsReader()
	b.see("100 of 250 queues")
	b.seeNo("New queue")
	b.fill("Search queues", "Q.24*")
	b.see("10 queues")
	b.press("Q.242")
	b.see("Only an administrator can change", "243", "Triggering")
	b.look("objects-reader")
	for _, label := range []string{"Save", "Copy", "Inhibit", "Delete", "MAXDEPTH"} {
		if b.offers(label) {
			t.Errorf("a reader is offered %s", label)
		}
	}
	b.visit("#/objects/queues?new=yes")
	b.see("Only an administrator can create queues")
}
