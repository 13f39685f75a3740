package queuemanager

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// startWithQueue marks the test as parallel, and starts QM1, whose queue Q has the attributes. ASIDE can be its BOQNAME.
func startWithQueue(t *testing.T, attributes string) *ferrytest.Node {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(ASIDE)\nDEF QL(Q) " + attributes)
	return n
}

func putToQ(t *testing.T, n *ferrytest.Node, messages ...client.Message) {
	t.Helper()
	_, err := n.Client().Put(t.Context(), "Q", client.PutOptions{}, messages...)
	must(t, err)
}

// awaitBackoutCounts waits until Q shows its messages as given: each one's backout count, with an r if it is redelivered.
func awaitBackoutCounts(t *testing.T, n *ferrytest.Node, want string) {
	t.Helper()
	testwait.Until(t, func() error {
		page, err := n.Client().Browse(t.Context(), "Q", client.BrowseOptions{})
		if err != nil {
			return err
		}
		var counts []string
		for _, m := range page.Messages {
			counts = append(counts, fmt.Sprint(m.BackoutCount, map[bool]string{true: "r"}[m.Redelivered]))
		}
		if got := strings.Join(counts, " "); got != want {
			return fmt.Errorf("Q shows %q, want %q", got, want)
		}
		return nil
	})
}

// httpRequest sends "METHOD /path" to the node, and returns the answer with its body.
func httpRequest(t *testing.T, n *ferrytest.Node, request, body string) (status int, header http.Header, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, n.URL()+path, strings.NewReader(body))
	must(t, err)
	r.Header.Set("Ferry-CSRF", "1")
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, response.Header, string(data)
}

// wantMQSCOutput runs a script, which may fail, and checks that its output has all the texts.
func wantMQSCOutput(t *testing.T, node *ferrytest.Node, script string, wanted ...string) string {
	t.Helper()
	output, _ := node.Run(script, "mqsc")
	for _, want := range wanted {
		if !strings.Contains(output, want) {
			t.Errorf("%s is missing from:\n%s", want, output)
		}
	}
	return output
}

func numbered(count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprint(i)
	}
	return bodies
}
