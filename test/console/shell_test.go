package console

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// importing is a script for one of the modules that the page has loaded.
func importing(name string) string {
	return `(await import(new URL("` + name + `", document.querySelector("script").src)))`
}

func TestAFailureLeavesNothingUntrueOnThePage(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEFINE CHANNEL(TO.PARIS) CHLTYPE(RCVR)")
	var changesFail atomic.Bool
	lb := startBalancer(t, n, func(answer *http.Response) error {
		if r := answer.Request; r.URL.Query().Get("search") == "ROME" || r.Method != http.MethodGet && changesFail.Load() {
			return errors.New("the answer is lost")
		}
		return nil
	})
	b := openURL(t, lb.URL, "#/channels")

	// The answer to one search does not stand in for that to another.
	b.see("TO.PARIS")
	b.fill("Search", "ROME")
	b.seeNo("TO.PARIS")
	b.fill("Search", "")
	b.see("TO.PARIS")

	// A proxy's error does not say whether a change was made.
	changesFail.Store(true)
	failure := b.eval(importing("api/client.js") + `.call("POST", "mqsc", {body: "DEFINE QLOCAL(Q)"}).catch(error => error.message)`)
	if !strings.Contains(failure, "it is not known whether this was done") {
		t.Errorf("the failure is %q", failure)
	}

	b.eval(`(({showToast}) => [..."abcdef"].forEach(text => showToast("Outcome " + text, text === "a")))(` + importing("ui/toasts.js") + `)`)
	b.see("Outcome a")

	b.eval(`window.reportError = () => {}, Number.prototype.toLocaleString = () => { throw new Error("out of order") }`)
	b.see("A fault in the console", "out of order")
	b.seeNo("TO.PARIS")
}
