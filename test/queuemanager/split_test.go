package queuemanager

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// ask sends "METHOD /path" to the node, and returns the answer with its body.
func ask(t *testing.T, n *ferrytest.Node, request, body string) (status int, header http.Header, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, n.URL()+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("Ferry-CSRF", "1")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, response.Header, string(data)
}

func TestTheServerSplitsAScriptAsTheCommandLineDoes(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	type command struct {
		Line int
		Text string
	}
	for _, script := range []string{
		"DISPLAY QMGR\nEXIT\nCLEAR QLOCAL(KEEP)",
		"# A comment +\r\nDISPLAY QLOCAL(*) +\r\n  # Another\r\n\r\n  CURDEPTH\r\n;\r\nPING QMGR\r\n end;\r\nPING QMGR",
		"\uFEFFALTER QMGR DESCR('a -\n # b')\rPING QMGR +",
		"PING QMGR\n" + strings.Repeat("x", 70_000) + "\nPING QMGR",
	} {
		var want []command
		output, code := n.Run(script, "mqsc", "--json")
		for line := range strings.Lines(output) {
			var run struct {
				Line    int
				Command string
			}
			if json.Unmarshal([]byte(line), &run) == nil {
				want = append(want, command{run.Line, run.Command})
			}
		}
		var got struct {
			Commands   []command
			Unreadable string
		}
		_, _, answer := ask(t, n, "POST /v1/mqsc/split", script)
		if err := json.Unmarshal([]byte(answer), &got); err != nil || len(want) == 0 || !slices.Equal(got.Commands, want) || (got.Unreadable != "") != (code == 20) {
			t.Errorf("%.80q is split into %.300s, want %v; %v", script, answer, want, err)
		}
	}
}
