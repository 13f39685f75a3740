//go:build security

package security

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// farHost leads to loopback, but a client cannot know that without resolving it, and so takes it for another machine.
const farHost = "LOCALHOST"

func TestASecretLeavesTheMachineOnlyOverTLS(t *testing.T) {
	n, _ := startSecured(t, user("ann", `role = "admin"`), "DEF QL(BENCH)")
	var secrets atomic.Int32
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			secrets.Add(1)
		}
		w.WriteHeader(http.StatusTeapot)
	}))
	defer plain.Close()
	far := strings.Replace(plain.Listener.Addr().String(), "127.0.0.1", farHost, 1)
	noCA := func(n *ferrytest.Node, more ...string) *ferrytest.Node {
		return withEnv(n, append(more, "FERRY_CA=", "NO_PROXY=*", "no_proxy=*")...)
	}
	for _, caller := range []*ferrytest.Node{n, as(n, "ann")} {
		for _, command := range []string{"status", "backup -", "trigger-monitor"} {
			noCA(caller).Expect("", command+" --url "+far, 1, "has no TLS", "http://")
		}
		noCA(caller, "FERRY_URL="+far).Expect("", "status", 1, "has no TLS")
	}
	noCA(n).Expect("", "bench --url ann:secret@"+far, 1, "has no TLS", "amqp://")
	if secrets.Load() != 0 {
		t.Error("a secret was sent in the clear")
	}
	noCA(n).Expect("", "status --url http://"+far, 1, "teapot")
	if secrets.Load() == 0 {
		t.Error("http:// did not allow it")
	}

	// SSL_CERT_FILE makes the authority one of the system's, as a public one is.
	secured, public := fmt.Sprint(farHost, ":", n.HTTPPort), "SSL_CERT_FILE="+n.Login.CA
	noCA(n).Expect("", "status --url "+secured, 1, "--ca")
	noCA(n, public).Expect("", "status --url "+secured, 0, "Queue manager QM1")
	noCA(n, public).Expect("", fmt.Sprintf("bench -n 10 --address BENCH --url admin:%s@%s:%d", n.Login.Token, farHost, n.AMQPPort), 0)
}

func TestTheTriggerMonitorTakesTheLoginFlags(t *testing.T) {
	n, _ := startSecured(t, user("ann", `role = "admin"`), "")
	caller := withEnv(n, "FERRY_CA=", "FERRY_TOKEN=", "FERRY_PASSWORD="+password)
	caller.Expect("", "trigger-monitor MISSING --user ann --ca "+n.Login.CA, 1, "waiting for trigger messages", "2085")
}
