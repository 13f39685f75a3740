package queuemanager

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const migratedScript = `DEFINE QLOCAL(A) MAXDEPTH(9) QSVCINT(70)
DEFINE CHANNEL(R) CHLTYPE(RCVR) SCYEXIT('a(b)') +
   MSGEXIT('c(d)') BATCHSZ(0)
DEFINE CHANNEL(S) CHLTYPE(RCVR)
ALTER CHANNEL(S) XMITQ(A)
DEFINE QLOCAL(A)
DEFINE QALIAS(B) LIKE(A)
DEFINE QLOCAL(X) USAGE(XMITQ)
DEFINE QLOCAL(Y) LIKE(X) CLUSTER(C)
ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) USAGE(XMITQ)
DEFINE QLOCAL(Z) CLUSTER(C)
DELETE QLOCAL(A)
DEFINE QALIAS(A) TARGET(X)
DEFINE LISTENER(N) TRPTYPE(LU62)
STOP LISTENER(N)
ALTER QLOCAL(ELSEWHERE) PUT(DISABLED)
ALTER QMGR DEADQ(X)
DEFINE SERVICE(V) STARTCMD('/bin/v')
START SERVICE(V)
STOP CHANNEL(SYSTEM.AUTO.SVRCONN)
DEFINE CHANNEL(TO.+QMNAME+) CHLTYPE(CLUSRCVR) CLUSTER('+AUTOCL+')
`

func linesOf(findings []mqsc.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, fmt.Sprint(f.Subject, f.Lines))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestCheckPredictsWhatTheQueueManagerDoes(t *testing.T) {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1")
	output, code := node.Run(migratedScript, "mqsc", "--check", "--json")
	var report mqsc.Report
	if err := json.Unmarshal([]byte(output), &report); err != nil || code != 10 {
		t.Fatalf("exit code %d, %v:\n%s", code, err, output)
	}
	for got, want := range map[string]string{
		linesOf(report.Kept):        "QSVCINT[1]",
		linesOf(report.Refused):     "MSGEXIT[2] SCYEXIT[2] STOP CHANNEL[20] TRPTYPE(LU62)[14]",
		linesOf(report.Needed):      "+AUTOCL+[21] LISTENER(N)[15] QLOCAL(ELSEWHERE)[16] START SERVICE(V)[19]",
		fmt.Sprint(report.Commands): "{20 11 1 2 6}",
	} {
		if got != want {
			t.Errorf("got %s, want %s, in\n%s", got, want, output)
		}
	}

	// Except for the commands that start something or need something beforehand, the check gives the very same results.
	script := regexp.MustCompile(`(?m)^(STOP|START|.*ELSEWHERE|.*AUTOCL).*\n`).ReplaceAllString(migratedScript, "")
	outcomes := regexp.MustCompile(`(?m)^ +\d+ :|^AMQ8(405|425|147|150|151|152)|^FRY\d+`)
	predicted, _ := node.Run(script, "mqsc", "--check", "--verbose")
	actual, _ := node.Start().Run(script, "mqsc")
	if !slices.Equal(outcomes.FindAllString(predicted, -1), outcomes.FindAllString(actual, -1)) {
		t.Errorf("the check says\n%s\nand the queue manager\n%s", predicted, actual)
	}
}

func TestCheckSumsUpALongScript(t *testing.T) {
	t.Parallel()
	var script strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&script, "DEFINE QLOCAL(Q%d) MAXDEPTH(9) +\r\n\tQSVCINT(%[1]d) DESCR('x is refused: %[1]d')\r\n", i)
	}
	node := ferrytest.NewNode(t, "QM1")
	want := `Honoured
  DEFINE QLOCAL                        lines 1, 3, 5, 7, 9 and 2495 more
  with DESCR MAXDEPTH

Kept without effect
  Ferry has no events of this kind:
    QSVCINT                            lines 1, 3, 5, 7, 9 and 2495 more

2500 commands: 0 honoured, 2500 with something kept without effect, 0 refused, 0 with a mistake.
`
	if got := node.MustRun(script.String(), "mqsc", "--check"); got != want {
		t.Errorf("the report is\n%s", got)
	}
	if got, code := node.Run(strings.ReplaceAll(script.String(), "MAXDEPTH", "MAXDEPHT"), "mqsc", "--check"); code != 10 || strings.Count(got, "\n") > 6 {
		t.Errorf("exit code %d, with\n%s", code, got)
	}
}
