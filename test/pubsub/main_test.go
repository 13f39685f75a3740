// Package pubsub tests publish/subscribe through real processes.
package pubsub

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const deadLetters = ferrytest.DeadLetterQueue

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

func wantReason(t *testing.T, err error, want int) {
	t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Reason != want {
		t.Fatalf("got %v, want reason %d", err, want)
	}
}

// startNode marks the test as parallel, starts QM1 and runs the script on it.
func startNode(t *testing.T, script string) *ferrytest.Node {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("PING QMGR\n" + script)
	return n
}

// subscribe defines a queue, and a subscription of the same name that feeds it from a pattern.
func subscribe(n *ferrytest.Node, name, pattern string, attributes ...string) {
	n.MQSC(fmt.Sprintf("DEF QL(%s) MAXDEPTH(999999)\nDEF SUB(%[1]s) DEST(%[1]s) TOPICSTR('%s') %s", name, pattern, strings.Join(attributes, " ")))
}

// publish sends each topic as its own body.
func publish(t *testing.T, n *ferrytest.Node, topics string) {
	t.Helper()
	for _, topic := range strings.Fields(topics) {
		_, err := n.Client().Publish(t.Context(), topic, client.PublishOptions{}, client.Text(topic))
		must(t, err)
	}
}

// wantMessages empties a queue, waiting for as many messages as there are words, and compares their bodies with the words.
func wantMessages(t *testing.T, n *ferrytest.Node, queue, words string) {
	t.Helper()
	var got []string
	testwait.Until(t, func() error {
		messages, err := n.Client().Get(t.Context(), queue, client.GetOptions{Max: client.MaxBatch})
		for _, m := range messages {
			got = append(got, string(m.Body))
		}
		if err == nil && (len(got) < len(strings.Fields(words)) || len(messages) > 0) {
			err = fmt.Errorf("%s on %s has had %.200q, not %.200q", queue, n.Name, got, words)
		}
		return err
	})
	if strings.Join(got, " ") != strings.Join(strings.Fields(words), " ") {
		t.Fatalf("%s on %s had %.300q, not %.300q", queue, n.Name, strings.Join(got, " "), words)
	}
}

// awaitProxies waits until a queue manager has exactly these proxies, each as QMGR:pattern.
func awaitProxies(t *testing.T, n *ferrytest.Node, proxies string) {
	t.Helper()
	testwait.Until(t, func() error {
		result, err := n.Client().MQSC(t.Context(), "DISPLAY SUB(*) SUBTYPE(PROXY) DESTQMGR TOPICSTR")
		var got []string
		for _, row := range result.Objects {
			got = append(got, fmt.Sprint(row["destqmgr"], ":", row["topicstr"]))
		}
		if err == nil && strings.Join(got, " ") != proxies {
			err = fmt.Errorf("%s has the proxies %q, not %q", n.Name, got, proxies)
		}
		return err
	})
}

func awaitRetained(t *testing.T, n *ferrytest.Node, count int) {
	t.Helper()
	testwait.Until(t, func() error {
		page, err := n.Client().Retained(t.Context(), client.Pattern{}, "")
		if err == nil && len(page.Messages) != count {
			err = fmt.Errorf("%s retains %d, not %d", n.Name, len(page.Messages), count)
		}
		return err
	})
}

// connect runs channels both ways between two queue managers.
func connect(a, b *ferrytest.Node) {
	const script = "DEF QL(%[2]s) USAGE(XMITQ) MAXDEPTH(999999)\nDEF CHL(%[2]s.%[1]s) CHLTYPE(RCVR)\n" +
		"DEF CHL(%[1]s.%[2]s) CHLTYPE(SDR) XMITQ(%[2]s) CONNAME('%[3]s') SHORTTMR(1) SHORTRTY(999)\n"
	a.MQSC(fmt.Sprintf(script, a.Name, b.Name, b.ConnName()))
	b.MQSC(fmt.Sprintf(script+"STA CHL(%[1]s.%[2]s)", b.Name, a.Name, a.ConnName()))
	a.MQSC(fmt.Sprintf("STA CHL(%s.%s)", a.Name, b.Name))
}

func setParent(parent, child *ferrytest.Node) {
	child.MQSC("ALTER QMGR PARENT(" + parent.Name + ")")
	child.AwaitMQSC("DIS PUBSUB TYPE(PARENT)", "STATUS(ACTIVE)")
}
