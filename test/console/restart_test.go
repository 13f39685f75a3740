package console

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestTheConsoleOutlastsAHangARestartAndAnUpgrade(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	var upgraded atomic.Bool
	lb := startBalancer(t, n, func(answer *http.Response) error {
		if !upgraded.Load() || answer.Request.URL.Path != "/v1/instances" {
			return nil
		}
		body, err := io.ReadAll(answer.Body)
		answer.Body.Close()
		answer.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`"console":"`), []byte(`"console":"next`), 1)))
		answer.Header.Del("Content-Length")
		return err
	})
	b := openURL(t, lb.URL, "#/")
	b.see("All is well")

	resume := n.Pause()
	defer resume()
	b.see("QM1 has not answered since", "Not current")
	if shown := b.eval(pageText); strings.Contains(shown, "All is well") {
		t.Errorf("a queue manager that hangs is said to be well:\n%s", shown)
	}
	b.look("no-answer")

	n.Kill()
	n.Start().MustRun("DEFINE QLOCAL(AFTER)", "mqsc")
	n.MustRun("a message", "put", "AFTER")
	b.see("All is well")
	b.seeNo("has not answered", "Not current", "another release")
	b.see("AFTER")

	b.visit("#/queues")
	upgraded.Store(true)
	b.see("runs another release")
	b.look("upgraded")
	b.eval(`window.isOld = true`)
	b.press("Reload the console")
	b.await(`!window.isOld && location.hash === "#/queues"`)
}

func TestEachQueueManagerOnAHostHasItsOwnLogin(t *testing.T) {
	parallel(t)
	one, other := startSecure(t, ""), startSecure(t, "")
	first := open(t, one, "#/mqsc")
	first.logInAsAdmin(one)
	second := first
	second.home = other.URL()
	second = second.newTab("#/mqsc")
	second.logInAsReader()
	first.reload()
	first.see("Log out admin")
	first.await(`performance.getEntriesByType("resource").some(e => e.name.includes("/v1/instances"))`)

	one.Kill()
	first.see("QM1 has not answered since")
	one.Start()
	first.see("Password or token", "A login does not outlast a restart")
	first.logInAsAdmin(one)
	first.awaitURL(one.URL() + "/#/mqsc")
	first.seeNo("A login does not outlast")
	second.reload()
	second.see("Log out rob")
}
