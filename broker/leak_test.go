package broker_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// goroutines returns the stacks by their first words, which hold an id that is never used again.
func goroutines() map[string]string {
	buffer, all := make([]byte, 16<<20), map[string]string{}
	for stack := range strings.SplitSeq(string(buffer[:runtime.Stack(buffer, true)]), "\n\n") {
		id, _, _ := strings.Cut(stack, " [")
		all[id] = stack
	}
	return all
}

// secureSite starts brokers that have TLS and a user.
type secureSite struct {
	t       *testing.T
	hcl     string
	tlsDir  string
	token   string
	ca      string
	brokers []*broker.Broker
	clients []*http.Transport
}

func newSecureSite(t *testing.T, names ...string) *secureSite {
	token, hash := broker.NewToken()
	s := &secureSite{t: t, tlsDir: filepath.Join(t.TempDir(), "tls"), token: token}
	s.hcl = fmt.Sprintf("http = \"127.0.0.1:0\"\namqp = \"127.0.0.1:0\"\ndata = \"data\"\ntls { directory = %q }\nuser \"admin\" {\n role = \"admin\"\n tokens = [%q]\n}\n", s.tlsDir, hash)
	s.check(certs.Init(s.tlsDir))
	for _, name := range names {
		s.ca = must(certs.Issue(s.tlsDir, certs.Request{Name: name, QMgr: true, Full: true, Lifetime: time.Hour})).CA
	}
	t.Cleanup(s.close)
	return s
}

func (s *secureSite) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *secureSite) start(name string, port int, hcl string) (*broker.Broker, *client.Client) {
	path := filepath.Join(s.t.TempDir(), "node.hcl")
	s.check(os.WriteFile(path, fmt.Appendf(nil, "name = %q\nlisten = \"127.0.0.1:%d\"\n%s%s", name, port, s.hcl, hcl), 0o600))
	config, _, err := broker.ReadConfig(path)
	s.check(err)
	var b *broker.Broker
	pprof.Do(s.t.Context(), pprof.Labels("broker", strconv.Itoa(len(s.brokers))), func(context.Context) { b, err = broker.Start(config) })
	s.check(err)
	transport := &http.Transport{TLSClientConfig: must(client.LoadTLS(s.ca, "", ""))}
	s.brokers, s.clients = append(s.brokers, b), append(s.clients, transport)
	return b, must(client.New(client.Config{URL: "https://" + b.HTTPAddr(), Token: s.token, HTTPClient: &http.Client{Transport: transport}, RetryFor: testwait.Timeout}))
}

// closeOne wants all that a broker has started to end, although its partners and clients keep their connections.
func (s *secureSite) closeOne(place int) {
	s.check(s.brokers[place].Close())
	testwait.Until(s.t, func() error {
		var profile strings.Builder
		s.check(pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, fmt.Sprintf(`"broker":"%d"`, place)) {
				return fmt.Errorf("broker %d has left:\n%s", place, stack)
			}
		}
		return nil
	})
}

func (s *secureSite) close() {
	for _, b := range s.brokers {
		if err := b.Close(); err != nil {
			s.t.Error(err)
		}
	}
	for _, transport := range s.clients {
		transport.CloseIdleConnections()
	}
}

// It is not parallel, since it counts the goroutines of the whole process.
func TestClosedBrokersLeaveNoGoroutine(t *testing.T) {
	before, ctx := goroutines(), t.Context()
	s := newSecureSite(t, "QM1", "QM2")
	ports := []int{ferrytest.FreePort(t), ferrytest.FreePort(t), ferrytest.FreePort(t), ferrytest.FreePort(t)}
	cluster := fmt.Sprintf("cluster \"C\" {\n role = \"full\"\n seeds = \"127.0.0.1:%d\"\n}\n", ports[3])
	cluster += "repository { probe_interval = \"200ms\" }\n" // A probe of a closed member runs to its time-out.
	plain, plainClient := s.start("QM2", ports[3], cluster+`queue "FAR" { cluster = "C" }`)
	var c *client.Client
	for i := range 3 {
		_, c = s.start("QM1", ports[i], cluster+fmt.Sprintf(
			"replication {\n instance = %q\n instances = { a = \"127.0.0.1:%d\", b = \"127.0.0.1:%d\", c = \"127.0.0.1:%d\" }\n}\n",
			ferrytest.InstanceName(i), ports[0], ports[1], ports[2]))
	}
	must(c.InitReplication(ctx, false))
	put := func() {
		testwait.Until(t, func() error {
			_, err := c.Put(ctx, "FAR", client.PutOptions{}, client.Text("x"))
			return err
		})
		if got := must(plainClient.Get(ctx, "FAR", client.GetOptions{Wait: testwait.Timeout})); len(got) == 0 {
			t.Fatal("no message has come")
		}
	}
	put()
	testwait.Until(t, func() error {
		_, err := c.SwitchOver(ctx, "a")
		return err
	})
	put()
	must(plainClient.MQSC(ctx, fmt.Sprintf("DEF SUB(S) TOPICSTR('t') DEST(FAR)\nDEF LISTENER(L) TRPTYPE(TCP) IPADDR('127.0.0.1') PORT(%d)\nSTART LISTENER(L)", ferrytest.FreePort(t))))
	must(plainClient.Doctor(ctx, client.DoctorOptions{}))
	must(plainClient.Reload(ctx))
	must(plainClient.Begin(ctx, time.Hour))
	connection := must(amqp.Dial(ctx, "amqps://"+plain.AMQPAddr(), &amqp.ConnOptions{
		TLSConfig: must(client.LoadTLS(s.ca, "", "")), SASLType: amqp.SASLTypePlain("admin", s.token),
	}))
	must(must(connection.NewSession(ctx, nil)).NewReceiver(ctx, "FAR", nil))

	for place := range s.brokers {
		s.closeOne(place)
	}
	s.close()
	_ = connection.Close() // The broker has ended it.
	awaitNoneBut(t, before)
}

func TestABrokerThatCannotStartLeavesNoGoroutine(t *testing.T) {
	config := broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", AMQP: "127.0.0.1:0"}
	before, first := goroutines(), must(broker.Start(config))
	samePort := config
	samePort.AMQP = first.AMQPAddr()
	for _, clash := range []broker.Config{config, samePort} {
		if _, err := broker.Start(clash); err == nil {
			t.Fatalf("%+v starts beside another", clash)
		}
	}
	if err := first.Close(); err != nil {
		t.Error(err)
	}
	awaitNoneBut(t, before)
}

func awaitNoneBut(t *testing.T, before map[string]string) {
	t.Helper()
	testwait.Until(t, func() error {
		var left []string
		for id, stack := range goroutines() {
			if before[id] == "" {
				left = append(left, stack)
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("%d goroutines are left:\n%s", len(left), strings.Join(left, "\n\n"))
		}
		return nil
	})
}
