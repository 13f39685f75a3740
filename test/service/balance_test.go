//go:build service

package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// roamer is an AMQP client whose redirects the test follows.
type roamer struct {
	t       *testing.T
	id      string
	open    func(*amqp.Session) error
	conn    *amqp.Conn
	url     string
	options amqp.ConnOptions
}

func consuming(t *testing.T, queue string) func(*amqp.Session) error {
	return func(s *amqp.Session) error {
		_, err := s.NewReceiver(t.Context(), queue, nil)
		return err
	}
}

func sending(t *testing.T, queue string) func(*amqp.Session) error {
	return func(s *amqp.Session) error {
		sender, err := s.NewSender(t.Context(), queue, nil)
		if err != nil {
			return err
		}
		return sender.Send(t.Context(), amqp.NewMessage(nil), nil)
	}
}

func roamerOptions(t *testing.T, login ferrytest.Login, id string) amqp.ConnOptions {
	options := amqp.ConnOptions{ContainerID: id}
	if login.CA == "" {
		return options
	}
	authority, err := os.ReadFile(login.CA)
	must(t, err)
	options.TLSConfig, options.SASLType = &tls.Config{RootCAs: x509.NewCertPool()}, amqp.SASLTypePlain("admin", login.Token)
	options.TLSConfig.RootCAs.AppendCertsFromPEM(authority)
	if login.Certificate != "" {
		certificate, err := tls.LoadX509KeyPair(login.Certificate, login.Key)
		must(t, err)
		options.TLSConfig.Certificates, options.SASLType = []tls.Certificate{certificate}, amqp.SASLTypeExternal("")
	}
	return options
}

func roam(t *testing.T, at *ferrytest.Node, id string, open func(*amqp.Session) error) *roamer {
	r := &roamer{t: t, id: id, open: open, options: roamerOptions(t, at.Login, id)}
	must(t, r.connect(at.AMQPURL()))
	t.Cleanup(func() { _ = r.conn.Close() })
	return r
}

func roamers(t *testing.T, at *ferrytest.Node, n int, application string, open func(*amqp.Session) error) (all []*roamer) {
	for i := range n {
		all = append(all, roam(t, at, fmt.Sprint(application, ":", i), open))
	}
	return all
}

func (r *roamer) connect(url string) error {
	conn, err := amqp.Dial(r.t.Context(), url, &r.options)
	if err != nil {
		return err
	}
	r.conn, r.url = conn, url
	session, err := conn.NewSession(r.t.Context(), nil)
	if err != nil {
		return err
	}
	return r.open(session)
}

func urlOf(fields map[string]any) string {
	return fmt.Sprintf("%s://%s", fields["scheme"], net.JoinHostPort(fmt.Sprint(fields["network-host"]), fmt.Sprint(fields["port"])))
}

// follow reconnects if the connection was redirected, and fails the test if it ended otherwise.
func (r *roamer) follow() {
	select {
	case <-r.conn.Done():
	default:
		return
	}
	ended, _ := errors.AsType[*amqp.ConnError](r.conn.Err())
	if ended == nil || ended.RemoteErr == nil || ended.RemoteErr.Condition != amqp.ErrCondConnectionRedirect {
		r.t.Fatalf("%s ended with %v", r.id, r.conn.Err())
	}
	_ = r.connect(urlOf(ended.RemoteErr.Info)) // A connection that is redirected again meanwhile is followed the next time.
}

// awaitShares follows redirects until the members have those numbers of the roamers, in any order.
func awaitShares(t *testing.T, all []*roamer, members []*ferrytest.Node, want ...int) {
	t.Helper()
	testwait.Until(t, func() error {
		shares := make([]int, len(members))
		for _, r := range all {
			r.follow()
			if i := slices.IndexFunc(members, func(n *ferrytest.Node) bool { return n.AMQPURL() == r.url }); i >= 0 {
				shares[i]++
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(shares)), want) {
			return fmt.Errorf("the members have %v, want %v", shares, want)
		}
		return nil
	})
}

// awaitTold waits until a new connection is told of exactly those addresses.
func awaitTold(t *testing.T, at *ferrytest.Node, id string, want ...string) {
	t.Helper()
	testwait.UntilSlowly(t, func() error {
		conn, err := amqp.Dial(t.Context(), at.AMQPURL(), new(roamerOptions(t, at.Login, id)))
		must(t, err)
		defer conn.Close()
		var told []string
		list, _ := conn.Properties()["failover-server-list"].([]any)
		for _, item := range list {
			told = append(told, urlOf(item.(map[string]any)))
		}
		slices.Sort(told)
		if !slices.Equal(told, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("%s is told of %v, want %v", id, told, want)
		}
		return nil
	})
}

const spreadQueue = "DEFINE QLOCAL(WORK) CLUSTER(C) DEFBIND(NOTFIXED)\n"

func TestListedApplicationsAreEvenedOut(t *testing.T) {
	t.Parallel()
	members := ferrytest.StartCluster(t, 3, 1, "")
	first := members[0]
	for _, member := range members {
		member.MQSC(spreadQueue)
	}
	listed, unlisted := roamers(t, first, 6, "billing", consuming(t, "WORK")), roamers(t, first, 2, "audit", consuming(t, "WORK"))
	awaitTold(t, first, "billing:new")

	members[2].MQSC("ALTER CLUSTER(C) BALANCE('bill*')")
	awaitShares(t, listed, members, 2, 2, 2)
	awaitTold(t, first, "billing:new", members[1].AMQPURL(), members[2].AMQPURL())
	awaitTold(t, first, "audit:new")
	members[1].AwaitMQSC("DISPLAY APSTATUS('*ll*')", "APPLNAME(billing)", "COUNT(6)", "MOVCOUNT(6)", "BALANCED(YES)", "CLUSTER(C)")
	members[1].AwaitMQSC("DISPLAY APSTATUS('billing') TYPE(QMGR) WHERE(QMNAME EQ QM3)", "COUNT(2)", "BALSTATE(OK)", "ACTIVE(YES)")
	first.AwaitMQSC("DISPLAY APSTATUS('audit')", "COUNT(2)", "BALANCED(NOTAPPLIC)")

	members[1].MQSC("SUSPEND QMGR CLUSTER(C)")
	awaitShares(t, listed, []*ferrytest.Node{first, members[2]}, 3, 3)
	members[1].MQSC("RESUME QMGR CLUSTER(C)")
	awaitShares(t, listed, members, 2, 2, 2)

	members[2].Stop()
	awaitShares(t, listed, members[:2], 3, 3)
	members[2].Start()
	awaitShares(t, listed, members, 2, 2, 2)
	awaitShares(t, unlisted, members[:1], 2)

	must(t, members[1].Client().SetBalancing(t.Context(), "C", client.Balancing{Applications: []string{"b", "a"}}))
	first.Await("", []string{"dump"}, "* ALTER CLUSTER('C') BALANCE('a', 'b')")
	first.Expect("ALTER CLUSTER(C)", "mqsc", 10, "needs BALANCE")
	members[1].MQSC("ALTER CLUSTER(C) BALANCE(' ')")
	first.AwaitMQSC("DISPLAY CLUSTER(*)", "CLUSTER(C)", "BALANCE( )")
	awaitTold(t, first, "billing:new")
	first.Expect("ALTER CLUSTER(C) BALANCE('ID:*')", "mqsc", 10, "before the first colon")
}

func TestADrainSaysWhichConsumersRemain(t *testing.T) {
	t.Parallel()
	members := ferrytest.StartCluster(t, 2, 1, "")
	first := members[0]
	for _, member := range members {
		member.MQSC(spreadQueue + "DEFINE QLOCAL(SINK) CLUSTER(C) DEFBIND(NOTFIXED)\nDEFINE QLOCAL(OWN)\nDEFINE QLOCAL(BOUND) CLUSTER(C)\nDEFINE QLOCAL(SOLE) CLUSTER(C) NOSHARE")
	}
	first.MQSC("DEFINE QLOCAL(UNOFFERED) CLUSTER(C)\nDEFINE QLOCAL(OFFERED) CLUSTER(C) DEFBIND(NOTFIXED)")
	receiving := func(queue string, options amqp.ReceiverOptions) func(*amqp.Session) error {
		return func(s *amqp.Session) error {
			_, err := s.NewReceiver(t.Context(), queue, &options)
			return err
		}
	}
	staying := []*roamer{
		roam(t, first, "other", consuming(t, "WORK")),
		roam(t, first, "app-local", consuming(t, "OWN")),
		roam(t, first, "app-sole", consuming(t, "SOLE")),
		roam(t, first, "app-unoffered", consuming(t, "UNOFFERED")),
		roam(t, first, "app-temporary", receiving("", amqp.ReceiverOptions{DynamicAddress: true})),
		roam(t, first, "app-topic", receiving("news", amqp.ReceiverOptions{SourceCapabilities: []string{"topic"}})),
		roam(t, first, "app-settled", receiving("WORK", amqp.ReceiverOptions{RequestedSenderSettleMode: amqp.SenderSettleModeSettled.Ptr()})),
		roam(t, first, "app-bound", sending(t, "BOUND")),
	}
	moving := []*roamer{roam(t, first, "app-offered", consuming(t, "OFFERED")), roam(t, first, "app-sender", sending(t, "SINK"))}
	first.MQSC("ALTER CLUSTER(C) BALANCE('app*')")
	awaitTold(t, first, "app", members[1].AMQPURL())

	output := first.Expect("", "drain", 0, "safe to stop", "a consumer of WORK remains", "no cluster lists its application", "OWN, which is not in cluster C",
		"SOLE open for exclusive input", "no host offers", "has made the queue", "subscribed to a topic", "would lose those")
	if strings.Contains(output, `remains (application "app-offered"`) {
		t.Errorf("a consumer that can move remains:\n%s", output)
	}
	awaitShares(t, moving, members[1:], 2)
	awaitShares(t, staying, members[:1], len(staying))
	first.MustRun("x", "put", "OFFERED")
	first.AwaitDepth("OFFERED", 0) // The consumer that has moved still gets the messages of the only instance.
	first.AwaitMQSC("DISPLAY APSTATUS('app-bound') TYPE(LOCAL)", "MOVABLE(NO)", "IMMREASN(LOCAL)", "DEFBIND(OPEN)")
}

func TestAMoveStrandsNoReply(t *testing.T) {
	t.Parallel()
	members := ferrytest.StartCluster(t, 2, 1, "")
	first := members[0]
	for _, member := range members {
		member.MQSC(spreadQueue + "DEFINE QLOCAL(REPLIES) CLUSTER(C) DEFBIND(NOTFIXED)\nDEFINE QLOCAL(NAMED) CLUSTER(C) DEFBIND(NOTFIXED)")
	}
	first.MQSC("DEFINE QLOCAL(SINGLE) CLUSTER(C) DEFBIND(NOTFIXED)\nDEFINE QLOCAL(OWN)")
	first.AwaitMQSC("DISPLAY QCLUSTER(REPLIES)", "CLUSQMGR(QM2)")
	requesting := func(replyTo string) func(*amqp.Session) error {
		return func(s *amqp.Session) error {
			sender, err := s.NewSender(t.Context(), "WORK", nil)
			if err != nil {
				return err
			}
			return sender.Send(t.Context(), &amqp.Message{Properties: &amqp.MessageProperties{ReplyTo: &replyTo}, Value: "x"}, nil)
		}
	}
	must(t, sending(t, "NAMED@QM1")(first.AMQPSession()))
	staying := []*roamer{
		roam(t, first, "app-requester", requesting("REPLIES")),
		roam(t, first, "app-own", requesting("OWN")),
		roam(t, first, "app-listener", func(s *amqp.Session) error {
			receiver, err := s.NewReceiver(t.Context(), "NAMED", nil)
			if err != nil {
				return err
			}
			m, err := receiver.Receive(testwait.Context(t), nil)
			if err != nil {
				return err
			}
			return receiver.AcceptMessage(t.Context(), m)
		}),
	}
	moving := []*roamer{roam(t, first, "app-single", requesting("SINGLE")), roam(t, first, "app-forwarder", requesting("REPLIES@QM1"))}
	first.MQSC("ALTER CLUSTER(C) BALANCE('app*')\nSUSPEND QMGR CLUSTER(C)")
	awaitShares(t, moving, members[1:], len(moving))
	first.AwaitMQSC("DISPLAY APSTATUS('app-requester') TYPE(LOCAL)", "IMMREASN(REPLY)", "instance of REPLIES")
	first.AwaitMQSC("DISPLAY APSTATUS('app-own') TYPE(LOCAL)", "IMMREASN(LOCAL)", "OWN, which is not in cluster C")
	first.AwaitMQSC("DISPLAY APSTATUS('app-listener') TYPE(LOCAL)", "CONNS(1)")
	awaitShares(t, staying, members[:1], len(staying))
}

func TestNoConnectionIsSentToAMemberThatCannotServeIt(t *testing.T) {
	t.Parallel()
	members := ferrytest.StartCluster(t, 2, 1, "")
	first, second := members[0], members[1]
	first.MQSC(spreadQueue)
	closed := ferrytest.NewNode(t, "QM3")
	closed.Configure(ferrytest.ClusterBlock("partial", first))
	closed.Args = []string{"--name", closed.Name, "--data", closed.Dir, "--listen", closed.Address(), "--http", ferrytest.Loopback(closed.HTTPPort), "--amqp", "off"}
	closed.Start()

	all := roamers(t, first, 2, "app", consuming(t, "WORK"))
	second.MQSC("STOP CHANNEL(SYSTEM.DEF.AMQP)")
	first.MQSC("ALTER CLUSTER(C) BALANCE('app')")
	first.AwaitMQSC("DISPLAY APSTATUS('app') TYPE(LOCAL)", "IMMREASN(NOTARGET)", "is stopped")
	first.AwaitMQSC("DISPLAY APSTATUS('app')", "BALANCED(NO)")
	awaitTold(t, first, "app:new", second.AMQPURL())
	awaitShares(t, all, members, 0, 2)

	second.MQSC("START CHANNEL(SYSTEM.DEF.AMQP)")
	awaitShares(t, all, members, 1, 1)
}

// Qpid JMS would stop reconnecting for good if it tried that member.
func TestAClientIsNotToldOfAMemberThatWouldRefuseItsLogin(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	members := ca.StartCluster(3, 1, `user "ann" { role = "application" }`)
	files := ca.Issue(certs.Request{Name: "ann"})
	ann := members[0].As(ferrytest.Login{Certificate: files.Certificate, Key: files.Key})
	members[0].MQSC("ALTER CLUSTER(C) BALANCE('app')")
	awaitTold(t, ann, "app:1", members[1].AMQPURL(), members[2].AMQPURL())
	members[2].MQSC("SET CHLAUTH(SYSTEM.DEF.AMQP) TYPE(ADDRESSMAP) ADDRESS('127.0.0.1') USERSRC(NOACCESS)")
	awaitTold(t, ann, "app:1", members[1].AMQPURL())
	awaitTold(t, members[0], "app:1", members[1].AMQPURL(), members[2].AMQPURL()) // The rule does not bind an administrator on loopback.
}

func TestConnectionsMoveWithTLSAndUsers(t *testing.T) {
	t.Parallel()
	members := ferrytest.NewCertAuthority(t).StartCluster(3, 1, "")
	first := members[0]
	members[2].MQSC("DEFINE QLOCAL(WORK)") // It has the name of the cluster's queue, and is another queue.
	first.MQSC(spreadQueue + "ALTER CLUSTER(C) BALANCE('app')")
	awaitShares(t, roamers(t, first, 6, "app", consuming(t, "WORK")), members[:2], 3, 3)
}

func TestTheFileListsApplicationsAndAdvertisesAnAddress(t *testing.T) {
	t.Parallel()
	first := ferrytest.StartCluster(t, 1, 1, "")[0]
	second := ferrytest.NewNode(t, "QM2")
	second.Configure(fmt.Sprintf(`amqp_advertise = "localhost:%d"`+"\n", second.AMQPPort) +
		strings.Replace(ferrytest.ClusterBlock("partial", first), "{", "{\n balance = [\"app\"]", 1))
	second.Start()
	awaitTold(t, first, "app:1", fmt.Sprint("amqp://localhost:", second.AMQPPort))
}

func TestAReplicatedMemberIsListedWithAllItsInstances(t *testing.T) {
	t.Parallel()
	first := ferrytest.StartCluster(t, 1, 1, "")[0]
	group := ferrytest.NewGroup(t, "QM2", 3).Configure(ferrytest.ClusterBlock("partial", first)).Start()
	active := group.Nodes[group.AwaitHealthy()]
	first.MQSC(spreadQueue + "ALTER CLUSTER(C) BALANCE('app')")
	awaitTold(t, first, "app:new", group.Nodes[0].AMQPURL(), group.Nodes[1].AMQPURL(), group.Nodes[2].AMQPURL())
	awaitShares(t, roamers(t, first, 2, "app", consuming(t, "WORK")), []*ferrytest.Node{first, active}, 1, 1)
}
