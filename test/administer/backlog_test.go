//go:build administer

package administer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

// backlogFindings returns what the doctor says of each transmission queue, leaving out what it says only because of age.
func backlogFindings(t *testing.T, n *ferrytest.Node) map[string]string {
	diagnosis, err := n.Client().Doctor(t.Context(), client.DoctorOptions{Age: time.Hour})
	must(t, err)
	found := map[string]string{}
	for _, finding := range diagnosis.Findings {
		if finding.Kind == "backlog" {
			found[finding.Subject] = finding.Text
		}
	}
	return found
}

func TestDoctorReportsEveryBacklogThatNothingWillMove(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	const triggered = "TRIGGER INITQ(SYSTEM.CHANNEL.INITQ) "
	sender := "CHLTYPE(SDR) CONNAME('" + ferrytest.ConnName(ferrytest.FreePort(t)) + "')"
	cases := []struct{ name, queue, channel, want string }{
		{"NEVER", "", sender, "channel TO.NEVER has not been started: START CHANNEL('TO.NEVER')"},
		{"SERVER", "", "CHLTYPE(SVR)", "START its requester"},
		{"NOBODY", "", "", "no channel serves it"},
		{"NOGET", "GET(DISABLED)", sender, "ALTER QLOCAL('NOGET') GET(ENABLED)"},
		{"NOINITQ", "TRIGGER", sender, "it names no INITQ"},
		{"NOTYPE", triggered + "TRIGTYPE(NONE)", sender, "TRIGTYPE(NONE)"},
		{"NOPROCESS", triggered + "PROCESS(NOPE)", sender, "its PROCESS, NOPE, is not defined"},
		{"MISTYPED", triggered + "TRIGDATA(TYPO)", sender, `its trigger names "TYPO"`},
		{"PRIORITY", triggered + "TRIGMPRI(9)", sender, "TRIGMPRI(9)"},
		{"NOMONITOR", "TRIGGER INITQ(SYSTEM.DEFAULT.INITIATION.QUEUE)", sender, "no trigger monitor reads its INITQ"},
		{"NOCALL", triggered, "CHLTYPE(SVR)", "START its requester"},
		{"GATHERS", triggered + "TRIGTYPE(DEPTH) TRIGDPTH(5)", sender, ""},
	}
	for _, c := range cases {
		script := fmt.Sprintf("DEF QL(%s) USAGE(XMITQ) %s\n", c.name, c.queue)
		if c.channel != "" {
			script += fmt.Sprintf("DEF CHL(TO.%[1]s) %[2]s XMITQ(%[1]s)", c.name, c.channel)
		}
		n.MQSC(script)
		n.MustRun("m", "put", "Q", "--qmgr", c.name)
	}
	for _, when := range []string{"at once", "after a restart"} {
		found := backlogFindings(t, n)
		for _, c := range cases {
			if got := found[c.name]; !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("%s, of %s: got %q, want %q", when, c.name, got, c.want)
			}
		}
		n.Stop()
		n.Start()
	}
	n.Await("", []string{"doctor", "--age=1s"}, "1 message towards TRIGDPTH(5)")
}

func TestDoctorLeavesAChannelThatIsAboutToRun(t *testing.T) {
	t.Parallel()
	n, partner := ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM2").Start()
	partner.MQSC("DEF QL(Q)\nDEF CHL(TO.QM2) CHLTYPE(RCVR)")
	n.MQSC(fmt.Sprintf(`DEF QL(QM2) USAGE(XMITQ) TRIGGER INITQ(SYSTEM.CHANNEL.INITQ) TRIGDATA(TO.QM2)
		DEF CHL(TO.QM2) CHLTYPE(SDR) XMITQ(QM2) CONNAME('%[1]s')
		DEF CHL(SPARE) CHLTYPE(SDR) XMITQ(QM2) CONNAME('%[1]s')
		STOP CHL(SPARE)`, partner.ConnName()))
	c := n.Client()
	for range 20 {
		_, err := c.Put(t.Context(), "Q", client.PutOptions{QMgr: "QM2"}, client.Text("m"))
		must(t, err)
		if found := backlogFindings(t, n); len(found) > 0 {
			t.Fatalf("the doctor reports %v", found)
		}
	}
	partner.AwaitDepth("Q", 20)
}
