package queuemanager

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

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
		_, _, answer := httpRequest(t, n, "POST /v1/mqsc/split", script)
		if err := json.Unmarshal([]byte(answer), &got); err != nil || len(want) == 0 || !slices.Equal(got.Commands, want) || (got.Unreadable != "") != (code == 20) {
			t.Errorf("%.80q is split into %.300s, want %v; %v", script, answer, want, err)
		}
	}
}
