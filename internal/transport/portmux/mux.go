package portmux

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

const (
	// preambleTimeout bounds the exchange of preamble and reply, on both sides.
	preambleTimeout = 10 * time.Second
	// maxPending bounds the connections that have not yet sent their preamble; more wait in the listen queue.
	maxPending = 1024
	// freePortTries bounds the search for a number that is free for both TCP and UDP.
	freePortTries = 20
	errorPause    = 100 * time.Millisecond
)

// keepAlive ends an idle stream whose other end has gone silent, in about 12 s. The other end's kernel answers the
// probes, so one that is only slow is not cut off.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 4 * time.Second, Interval: time.Second, Count: 8}

// Conn is a stream whose preamble was accepted.
type Conn struct {
	net.Conn
	Preamble Preamble
	// Version is the highest version of the protocol that both ends speak.
	Version int
	// Peer is the verified identity of the other end. It is nil without TLS.
	Peer *certs.Identity
	// Security is what its TLS handshake has agreed.
	Security certs.Security
}

// CloseWith returns conn, which is also closed when ctx ends.
func CloseWith(ctx context.Context, conn net.Conn) net.Conn {
	return &ownedConn{Conn: conn, release: context.AfterFunc(ctx, func() { conn.Close() })}
}

type ownedConn struct {
	net.Conn
	release func() bool
}

func (c *ownedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// Service answers one protocol for one cluster.
type Service struct {
	Protocol Protocol
	Cluster  string
	// MinVersion and MaxVersion bound the versions that the service speaks. Zero means 1.
	MinVersion, MaxVersion int
	// Admit, if set, may refuse a stream. Its error continues the sentence "the queue manager at ADDRESS ...".
	Admit func(Preamble) error
	// Serve runs on a goroutine of its own. It owns the connection, which has no deadline, and must close it.
	Serve func(*Conn)
}

type serviceKey struct {
	protocol Protocol
	cluster  string
}

// Mux is a listening port. It is safe for concurrent use.
type Mux struct {
	tcp    *net.TCPListener
	udp    *net.UDPConn
	log    *throttledLog
	certs  *certs.Store // Nil without TLS.
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	failed chan error

	failedTLS atomic.Pointer[func(from string, cause error)]

	// These are nil unless the port checks OS users.
	osUsers   *osuser.Gate
	localKeys *localKeys

	mu        sync.RWMutex
	services  map[serviceKey]*Service
	receivers map[string]*DatagramFunc
	gates     map[string]*Gate // By cluster.
	dial      DialFunc
	filter    func(to netip.AddrPort) bool
}

// Listen binds address ("host:port") for TCP and UDP. Port 0 picks a free one.
func Listen(address string, logger hclog.Logger) (*Mux, error) {
	return ListenTLS(address, nil, logger)
}

// ListenTLS is Listen with mutual TLS on every stream and encrypted datagrams, unless store is nil.
func ListenTLS(address string, store *certs.Store, logger hclog.Logger) (*Mux, error) {
	return newMux(address, store, nil, logger)
}

func newMux(address string, store *certs.Store, osUsers *osuser.Gate, logger hclog.Logger) (*Mux, error) {
	tcp, udp, err := bind(address)
	switch {
	case errors.Is(err, errAddressInUse):
		return nil, fmt.Errorf("cannot listen on %s: the port is in use, perhaps by another queue manager; stop that program or choose another port with --listen: %w", address, err)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("cannot listen on %s: this user may not bind the port; choose one above 1023 with --listen: %w", address, err)
	case err != nil:
		return nil, fmt.Errorf("cannot listen on %s: give --listen as HOST:PORT, with an address of this machine: %w", address, err)
	}
	if logger == nil {
		logger = hclog.NewNullLogger()
	}
	m := &Mux{
		tcp: tcp, udp: udp, certs: store, osUsers: osUsers, failed: make(chan error, 1),
		log:       &throttledLog{logger: logger},
		services:  map[serviceKey]*Service{},
		receivers: map[string]*DatagramFunc{},
		gates:     map[string]*Gate{},
		dial:      (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext,
	}
	if osUsers != nil {
		m.localKeys = newLocalKeys(m)
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.tasks.Go(func() {
		if err := m.acceptStreams(m.ctx, tcp, &m.tasks); err != nil {
			m.failed <- err
		}
	})
	m.tasks.Go(m.readDatagrams)
	return m, nil
}

func bind(address string) (*net.TCPListener, *net.UDPConn, error) {
	want, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, nil, err
	}
	for try := 1; ; try++ {
		tcp, err := net.ListenTCP("tcp", want)
		if err != nil {
			return nil, nil, err
		}
		udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: want.IP, Zone: want.Zone, Port: tcp.Addr().(*net.TCPAddr).Port})
		if err == nil {
			return tcp, udp, nil
		}
		tcp.Close()
		if want.Port != 0 || try == freePortTries {
			return nil, nil, err
		}
	}
}

func (m *Mux) Addr() *net.TCPAddr { return m.tcp.Addr().(*net.TCPAddr) }

// Failed delivers the error that has permanently broken the port, if that happens.
func (m *Mux) Failed() <-chan error { return m.failed }

// Broken reports whether an error of Accept means that the socket will never accept again.
func Broken(err error) bool {
	return errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EBADF)
}

// Close frees the port. Connections already handed to a service stay open until the service closes them.
func (m *Mux) Close() error {
	m.stop()
	err := errors.Join(m.tcp.Close(), m.udp.Close())
	m.tasks.Wait()
	if m.localKeys != nil {
		m.localKeys.fetches.Stop()
	}
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// Handle routes streams to s until remove is called. A stream that was being accepted at that moment may still be served.
func (m *Mux) Handle(s Service) (remove func(), err error) {
	s.MinVersion, s.MaxVersion = versions(s.MinVersion, s.MaxVersion)
	remove, ok := register(m, m.services, serviceKey{s.Protocol, s.Cluster}, &s)
	if !ok {
		return nil, fmt.Errorf("protocol %s of cluster %q is already served on %s", s.Protocol, s.Cluster, m.Addr())
	}
	return remove, nil
}

// register adds value under key, unless the key is in use. Calling remove again does not remove a later value.
func register[K comparable, V any](m *Mux, table map[K]*V, key K, value *V) (remove func(), ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if table[key] != nil {
		return nil, false
	}
	table[key] = value
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if table[key] == value {
			delete(table, key)
		}
	}, true
}
