//go:build security && linux

package security

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/osuser"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// osUser is the id of an OS user, who needs no account.
type osUser int

const (
	osRoot     osUser = 0
	osOwner    osUser = 64101
	osListed   osUser = 64102
	osStranger osUser = 64103
)

func needOSUsers(t *testing.T) {
	t.Parallel()
	if output, err := exec.Command("env", append(osOwner.wrapper(), "true")...).CombinedOutput(); err != nil {
		t.Fatalf("acting as other OS users needs root and setpriv: %v: %s", err, output)
	}
}

// wrapper lets the command still use the test's files.
func (u osUser) wrapper() []string {
	return []string{"setpriv", fmt.Sprint("--reuid=", u), "--inh-caps=+dac_override", "--ambient-caps=+dac_override"}
}

// runs returns a view of the node whose commands the user runs.
func (u osUser) runs(n *ferrytest.Node) *ferrytest.Node {
	view := n.As(n.Login)
	view.Wrapper = u.wrapper()
	return view
}

func (u osUser) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = syscall.Fchown(int(fd), int(u), -1) })
		return errors.Join(controlErr, err)
	}}
	return dialer.DialContext(ctx, network, address)
}

func (u osUser) get(t *testing.T, n *ferrytest.Node, path string) error {
	web := http.Client{Transport: &http.Transport{DialContext: u.dial, TLSClientConfig: n.ClientConfig().TLS, DisableKeepAlives: true}}
	response, err := web.Get(n.URL() + path)
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return nil
}

// amqp returns a connection that has been admitted.
func (u osUser) amqp(t *testing.T, n *ferrytest.Node, sasl amqp.SASLType) (*amqp.Conn, error) {
	socket, err := u.dial(t.Context(), "tcp", ferrytest.Loopback(n.AMQPPort))
	must(t, err)
	if config := n.ClientConfig().TLS; config != nil {
		config.ServerName = "127.0.0.1"
		socket = tls.Client(socket, config)
	}
	t.Cleanup(func() { socket.Close() })
	conn, err := amqp.NewConn(testwait.Context(t), socket, &amqp.ConnOptions{SASLType: sasl})
	if err != nil {
		return nil, err
	}
	if _, err := conn.NewSession(testwait.Context(t), nil); err != nil {
		<-conn.Done()
		return nil, conn.Err()
	}
	return conn, nil
}

// stream opens a stream of the kind by which queue managers relay administration.
func (u osUser) stream(t *testing.T, address string) (net.Conn, error) {
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	must(t, err)
	defer mux.Close()
	mux.SetDialer(u.dial)
	conn, err := mux.Dial(testwait.Context(t), address, portmux.Preamble{Protocol: portmux.Relay})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { conn.Close() })
	return conn, nil
}

func (u osUser) cure() string { return fmt.Sprintf(`os_users = ["%d"]`, u) }

// isRefusal reports whether err names the cure, which JSON has with escaped quotes.
func (u osUser) isRefusal(err error) bool {
	return err != nil && strings.Contains(strings.ReplaceAll(err.Error(), `\"`, `"`), u.cure())
}

var listsOSUser = fmt.Sprintf("os_users = [%d]\n", osListed)

func TestWhichOSUsersAreServed(t *testing.T) {
	needOSUsers(t)
	for _, c := range []struct {
		name, hcl    string
		tls          bool
		ways         string // Those that are tried.
		openToAnyone string
	}{
		{name: "no users", ways: "probes http ibm amqp sasl port listener", openToAnyone: "probes"},
		{name: "insecure", hcl: "insecure = true", ways: "probes http ibm amqp sasl port listener", openToAnyone: "probes http ibm amqp sasl port listener"},
		{name: "TLS and no users", tls: true, ways: "probes http ibm amqp sasl", openToAnyone: "probes"},
		{name: "users and no TLS", hcl: user("ann", `role = "admin"`), ways: "probes login port listener", openToAnyone: "probes login"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n, extra := ferrytest.NewNode(t, "QM1"), ferrytest.FreePort(t)
			if c.tls {
				ca := ferrytest.NewCertAuthority(t)
				ca.Enroll(n, false).Login.Token = ""
				c.hcl = fmt.Sprintf("tls { directory = %q }", ca.Dir)
			} else if strings.Contains(c.ways, "login") {
				n.Login = ferrytest.Login{User: "ann", Password: password}
			}
			n.Configure(listsOSUser + c.hcl)
			n.Wrapper = osOwner.wrapper()
			n.Start().MQSC(fmt.Sprintf("DEF LISTENER(L) TRPTYPE(TCP) IPADDR('127.0.0.1') PORT(%d)\nSTART LISTENER(L)", extra))
			errorOf := func(_ any, err error) error { return err }
			for _, u := range []osUser{osRoot, osOwner, osListed, osStranger} {
				ways := map[string]func() error{
					"probes":   func() error { return errors.Join(u.get(t, n, "/healthz"), u.get(t, n, "/readyz")) },
					"http":     func() error { return u.get(t, n, "/v1/queues") },
					"ibm":      func() error { return u.get(t, n, "/ibmmq/rest/v1/admin/qmgr") },
					"amqp":     func() error { return errorOf(u.amqp(t, n, nil)) },
					"sasl":     func() error { return errorOf(u.amqp(t, n, amqp.SASLTypePlain("root", "any"))) },
					"login":    func() error { return errorOf(u.amqp(t, n, amqp.SASLTypePlain("ann", password))) },
					"port":     func() error { return errorOf(u.stream(t, n.Address())) },
					"listener": func() error { return errorOf(u.stream(t, ferrytest.Loopback(extra))) },
				}
				for way := range strings.FieldsSeq(c.ways) {
					served := u != osStranger || strings.Contains(c.openToAnyone, way)
					if err := ways[way](); served && err != nil || !served && !u.isRefusal(err) {
						t.Errorf("user %d by %s, who is served: %t, got %v", u, way, served, err)
					}
				}
			}
		})
	}
}

func TestAnotherOSUserGetsNoMessages(t *testing.T) {
	needOSUsers(t)
	n := ferrytest.StartCluster(t, 1, 1, `queue "PAYROLL" { default_persistent = true }`)[0]
	n.MustRun("salaries", "put", "PAYROLL")
	for _, command := range []string{"backup -", "get PAYROLL", "status"} {
		if output := osStranger.runs(n).Expect("", command, 1, osStranger.cure()); strings.Contains(output, "salaries") {
			t.Error(output)
		}
	}
	n.AwaitLog("os_users")

	backup := filepath.Join(n.Dir, "..", "backup")
	n.MustRun("", "backup", backup)
	n.Stop()
	// The data directory may have been made beforehand, with any mode, so all that is directly in it must be private.
	paths, err := filepath.Glob(filepath.Join(n.Dir, "*"))
	must(t, err)
	for _, path := range append(paths, n.Dir, backup) {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
	}
}

func TestAStandbyChecksOSUsers(t *testing.T) {
	needOSUsers(t)
	group := ferrytest.NewGroup(t, "QM1", 3).Configure(listsOSUser).Start()
	for _, n := range group.Nodes {
		must(t, errors.Join(osStranger.get(t, n, "/healthz"), osListed.get(t, n, "/v1/replication")))
		_, byAMQP := osStranger.amqp(t, n, amqp.SASLTypeAnonymous())
		_, byPort := osStranger.stream(t, n.Address())
		for _, err := range []error{osStranger.get(t, n, "/v1/replication"), byAMQP, byPort} {
			if !osStranger.isRefusal(err) {
				t.Errorf("%s: %v", n.URL(), err)
			}
		}
	}
}

func TestAReloadChangesTheOSUsers(t *testing.T) {
	needOSUsers(t)
	n := ferrytest.NewNode(t, "QM1")
	n.Configure(listsOSUser + `queue "Q" {}`)
	n.Start()
	own, err := osRoot.amqp(t, n, nil)
	must(t, err)
	application, err := osListed.amqp(t, n, nil)
	must(t, err)
	partner, err := osListed.stream(t, n.Address())
	must(t, err)
	c, err := client.New(client.Config{URL: n.URL(), HTTPClient: &http.Client{Transport: &http.Transport{DialContext: osListed.dial}}})
	must(t, err)
	ended := make(chan error, 3)
	go func() {
		_, err := c.Get(t.Context(), "Q", client.GetOptions{Wait: testwait.Timeout})
		ended <- err
	}()
	n.AwaitMQSC("DIS QS(Q) IPPROCS", "IPPROCS(1)")

	n.Configure(osStranger.cure() + "\n" + `queue "Q" {}`)
	n.MustRun("", "reload")
	go func() { <-application.Done(); ended <- application.Err() }()
	go func() { _, err := partner.Read(make([]byte, 1)); ended <- err }()
	for range cap(ended) {
		select {
		case err := <-ended:
			if err == nil {
				t.Error("a call of the removed user has succeeded")
			}
		case <-testwait.Context(t).Done():
			t.Fatal("a connection of the removed user goes on")
		}
	}
	if err := osListed.get(t, n, "/v1/queues"); !osListed.isRefusal(err) {
		t.Errorf("the removed user: %v", err)
	}
	_, err = own.NewSession(testwait.Context(t), nil)
	must(t, errors.Join(err, osStranger.get(t, n, "/v1/queues")))
}

func TestMessagesAreNotSentToAnotherOSUsersPort(t *testing.T) {
	needOSUsers(t)
	from, to := ferrytest.NewNode(t, "FROM"), ferrytest.NewNode(t, "TO")
	from.Configure(`queue "Q" {}`)
	to.Configure(`queue "Q" {}`)
	to.Wrapper = osStranger.wrapper()
	channel := startChannel(from.Start(), to.Start(), "", "")
	from.MustRun("salaries", "put", "Q", "--qmgr", "TO")
	from.AwaitMQSC("DIS CHS("+channel+") ALL", "RETRYING", "os_users")
	if from.Depth("TO") != 1 || to.Depth("Q") != 0 {
		t.Error("the message has left")
	}
	from.Configure(osStranger.cure() + "\n" + `queue "Q" {}`)
	from.MustRun("", "reload")
	to.AwaitDepth("Q", 1)
}

// A connection to an interface's second address comes from its first, and a socket that is bound to the interface is
// not found by its addresses alone. Neither may pass for another machine.
func TestASecondLocalAddressIsNotTakenForAnotherMachine(t *testing.T) {
	needOSUsers(t)
	runtime.LockOSThread() // The thread ends with the test, and its network namespace with it.
	must(t, syscall.Unshare(syscall.CLONE_NEWNET))
	ip := exec.Command("ip", "-batch", "-")
	ip.Stdin = strings.NewReader(`link set lo up
		link add name v0 up type veth peer name v1
		address add 192.0.2.1/24 dev v0
		address add 192.0.2.2/24 dev v0
	`)
	if output, err := ip.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	bound := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = syscall.BindToDevice(int(fd), "v0") })
		return errors.Join(controlErr, err)
	}}
	listener, err := bound.Listen(t.Context(), "tcp4", "192.0.2.2:0")
	must(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp4", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if osuser.NewGate(nil).AdmitDialled(ctx, conn) == nil {
		t.Error("a listener whose OS user is unknown is admitted")
	}
}

func TestAProgramCannotReadTheNodesEnvironment(t *testing.T) {
	needOSUsers(t)
	n := ferrytest.NewNode(t, "QM1")
	n.Wrapper, n.Env = osOwner.wrapper(), []string{"PGPASSWORD=the secret"}
	n.Configure(`allow_program { command = ["/bin/cat", "*"] }`)
	n.Start().MQSC(fmt.Sprintf("DEF SERVICE(S) STARTCMD('/bin/cat') STARTARG('/proc/%d/environ') STDOUT('out') STDERR('out')\nSTART SERVICE(S)", n.PID()))
	n.AwaitLog("a program has ended")
	output, err := os.ReadFile(filepath.Join(n.Dir, "errors", "out"))
	must(t, err)
	if len(output) == 0 || strings.Contains(string(output), "the secret") {
		t.Errorf("the program has printed the secret, or no complaint, in %d bytes", len(output))
	}
	osOwner.runs(n).MustRun("", "status")
}

// In a user namespace, every user whom it does not map appears as nobody.
func TestAnUnmappedOSUserIsNotTakenForNobody(t *testing.T) {
	needOSUsers(t)
	n := ferrytest.NewNode(t, "QM1")
	n.Wrapper = []string{"unshare", "--map-root-user"}
	n.Configure("os_users = [65534]")
	if err := osStranger.get(t, n.Start(), "/v1/queues"); err == nil || !strings.Contains(err.Error(), "user namespace") {
		t.Errorf("got %v", err)
	}
}
