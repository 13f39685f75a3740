// Package security tests TLS, logins and authority through real processes.
package security

import (
	"fmt"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	password    = "correct horse"
	deadLetters = ferrytest.DeadLetterQueue
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must

var passwordHash = sync.OnceValue(func() string {
	hash, _ := broker.HashPassword(password)
	return hash
})

// user returns the HCL for a user who logs in with the constant password.
func user(name, settings string) string {
	return fmt.Sprintf("user %q {\n password = %q\n %s\n}\n", name, passwordHash(), settings)
}

// as returns a view of the node whose clients log in as that user.
func as(n *ferrytest.Node, name string) *ferrytest.Node {
	return n.As(ferrytest.Login{User: name, Password: password})
}

// startSecured marks the test as parallel, and starts QM1 with TLS, an administrator, the HCL and the script.
func startSecured(t *testing.T, hcl, script string) (*ferrytest.Node, *ferrytest.CertAuthority) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	n := ca.Enroll(ferrytest.NewNode(t, "QM1"), false)
	n.Configure(ca.HCL + hcl)
	n.Start().MQSC("PING QMGR\n" + script)
	return n, ca
}

func dial(t *testing.T, n *ferrytest.Node) (*amqp.Conn, error) {
	options := &amqp.ConnOptions{TLSConfig: n.ClientConfig().TLS, SASLType: amqp.SASLTypePlain(n.Login.User, n.Login.Password+n.Login.Token)}
	if n.Login.Certificate != "" {
		options.SASLType = amqp.SASLTypeExternal("")
	} else if n.Login.User+n.Login.Token == "" {
		options.SASLType = nil
	}
	conn, err := amqp.Dial(testwait.Context(t), n.AMQPURL(), options)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

// session opens an AMQP session, which shows whether the connection was admitted.
func session(t *testing.T, n *ferrytest.Node) (*amqp.Session, error) {
	conn, err := dial(t, n)
	if err != nil {
		return nil, err
	}
	return conn.NewSession(testwait.Context(t), nil)
}

// startChannel defines a channel from one node to another, and starts it.
func startChannel(from, to *ferrytest.Node, sender, receiver string) (channel string) {
	channel = from.Name + "." + to.Name
	to.MQSC(fmt.Sprintf("DEF CHL(%s) CHLTYPE(RCVR) REPLACE %s", channel, receiver))
	from.MQSC(fmt.Sprintf("DEF QL(%s) USAGE(XMITQ)\nDEF CHL(%s) CHLTYPE(SDR) XMITQ(%[1]s) CONNAME('%[3]s') SHORTTMR(1) SHORTRTY(999) %[4]s\nSTA CHL(%[2]s)",
		to.Name, channel, to.ConnName(), sender))
	return channel
}
