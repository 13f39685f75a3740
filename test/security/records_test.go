//go:build security

package security

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAnApplicationsTextCannotForgeALine(t *testing.T) {
	t.Parallel()
	const forged = "x\nFORGED\x1b[2J"
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(IN)")
	n.MustRun("one", "put", "IN")
	ctx := testwait.Context(t)
	conn, err := amqp.Dial(ctx, n.AMQPURL(), &amqp.ConnOptions{ContainerID: forged})
	must(t, err)
	defer conn.Close()
	s, err := conn.NewSession(ctx, nil)
	must(t, err)
	receiver, err := s.NewReceiver(ctx, "IN", &amqp.ReceiverOptions{Name: forged})
	must(t, err)
	m, err := receiver.Receive(ctx, nil)
	must(t, err)
	must(t, receiver.RejectMessage(ctx, m, &amqp.Error{Condition: forged, Description: forged}))
	n.AwaitDepth(deadLetters, 1)

	outputs := map[string]string{"log": n.Log()}
	for _, command := range []string{"dlq", "status", "doctor", "dump", "browse --explain " + deadLetters} {
		outputs[command], _ = n.Run("", strings.Fields(command)...)
	}
	id, _, _ := strings.Cut(outputs["dlq"], " ")
	outputs["trace"] = n.MustRun("", "trace", id)
	outputs["mqsc"], _ = n.Run("DIS CONN(*) TYPE(ALL) ALL\nDIS QS(IN) TYPE(HANDLE) ALL", "mqsc")
	for name, output := range outputs {
		if strings.Contains(output, "\nFORGED") || strings.Contains(output, "\x1b") {
			t.Errorf("%s has the text unescaped:\n%s", name, output)
		}
	}
	if !strings.Contains(outputs["dlq"], `x\nFORGED\x1b[2J`) {
		t.Errorf("dlq lacks the escaped text:\n%s", outputs["dlq"])
	}
}

func TestAnAuditLogThatCannotBeWrittenIsReported(t *testing.T) {
	t.Parallel()
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(FIRST)")
	path := filepath.Join(n.Dir, "audit.log")
	must(t, os.Remove(path))
	must(t, os.Mkdir(path, 0o700))

	n.MQSC("DEF QL(SECOND)\nDEF QL(THIRD)")
	n.AwaitLog(`DEFINE QLOCAL(THIRD)\",`)
	n.Expect("", "status", 0, "the audit log cannot be written", "lacks 2 records")
	n.Await("", []string{"doctor"}, "the audit log cannot be written")
	expectMetric(t, n, `ferry_security_warnings{subject="audit"} 1`)

	must(t, os.Remove(path))
	n.MQSC("DEF QL(FOURTH)")
	if status := n.MustRun("", "status"); strings.Contains(status, "audit") {
		t.Errorf("the warning stays:\n%s", status)
	}
	expectMetric(t, n, `ferry_security_warnings{subject="audit"} 0`)
	if content, err := os.ReadFile(path); !strings.Contains(string(content), "FOURTH") {
		t.Errorf("the audit log holds %q: %v", content, err)
	}
}

func expectMetric(t *testing.T, n *ferrytest.Node, sample string) {
	t.Helper()
	response, err := http.Get(n.URL() + "/metrics")
	must(t, err)
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); !strings.Contains(string(page), sample+"\n") {
		t.Errorf("the metrics lack %s: %v", sample, err)
	}
}
