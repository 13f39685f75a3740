package portmux

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/certs"
)

const (
	// preambleTimeout bounds the exchange of preamble and verdict, on both sides.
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
	// Peer is who the other end has proved to be. It is nil without TLS.
	Peer *certs.Identity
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
	log    *quietLog
	certs  *certs.Store // Nil without TLS.
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	failed chan error

	mu        sync.RWMutex
	services  map[serviceKey]*Service
	receivers map[string]*DatagramFunc
	dial      DialFunc
	filter    func(to netip.AddrPort) bool
}

// Listen binds address ("host:port") for TCP and UDP. Port 0 picks a free one.
func Listen(address string, logger hclog.Logger) (*Mux, error) {
	return ListenTLS(address, nil, logger)
}

// ListenTLS is Listen with mutual TLS on every stream and encrypted datagrams, unless store is nil.
func ListenTLS(address string, store *certs.Store, logger hclog.Logger) (*Mux, error) {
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
		tcp: tcp, udp: udp, certs: store, failed: make(chan error, 1),
		log:       &quietLog{logger: logger, last: map[string]time.Time{}},
		services:  map[serviceKey]*Service{},
		receivers: map[string]*DatagramFunc{},
		dial:      (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext,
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

// Addr returns the bound address.
func (m *Mux) Addr() *net.TCPAddr { return m.tcp.Addr().(*net.TCPAddr) }

// Failed gives the error that has ended the port for good, if one does.
func (m *Mux) Failed() <-chan error { return m.failed }

// Broken reports whether an error of Accept means that the socket will never accept again.
func Broken(err error) bool {
	return errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EBADF)
}

// Close frees the port. Connections already handed to a service stay open: they are the service's to close.
func (m *Mux) Close() error {
	m.stop()
	err := errors.Join(m.tcp.Close(), m.udp.Close())
	m.tasks.Wait()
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

// register adds value under a free key. Calling remove twice does not disturb a successor.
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

// acceptStreams serves a socket until ctx ends and the socket is closed, or returns why it is broken.
func (m *Mux) acceptStreams(ctx context.Context, socket net.Listener, tasks *sync.WaitGroup) error {
	pending := make(chan struct{}, maxPending)
	for {
		conn, err := socket.Accept()
		if err != nil {
			if ctx.Err() == nil && Broken(err) {
				return err
			}
			if !m.carryOn(ctx, "cannot accept a connection", err) {
				return nil
			}
			continue
		}
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetKeepAliveConfig(keepAlive) // Where the system lacks a setting, its default applies.
		}
		pending <- struct{}{}
		tasks.Go(func() {
			defer func() { <-pending }()
			m.greet(ctx, conn)
		})
	}
}

// carryOn pauses after a socket error, such as running out of descriptors, and reports whether the port is still open.
func (m *Mux) carryOn(ctx context.Context, message string, err error) bool {
	if ctx.Err() == nil {
		m.log.warn(message, "error", err)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(errorPause):
		return true
	}
}

// greet answers the preamble, then hands conn over or closes it.
func (m *Mux) greet(ctx context.Context, socket net.Conn) {
	var (
		preamble Preamble
		service  *Service
		answer   verdict
	)
	ctx, cancel := context.WithTimeout(ctx, preambleTimeout)
	defer cancel()
	from := socket.RemoteAddr().String()
	conn, err := m.secure(ctx, socket, (*certs.Store).Answer)
	if err != nil {
		if !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
			m.log.warn("refused a connection", "from", from, "error", err)
		}
		socket.Close()
		return
	}
	err = within(ctx, conn, func() (err error) {
		if preamble, err = readFrame[Preamble](conn); err != nil {
			return err
		}
		service, answer = m.judge(preamble, conn)
		return writeFrame(conn, answer)
	})
	if err == nil && service != nil {
		conn.Preamble, conn.Version = preamble, answer.Version
		go service.Serve(conn)
		return
	}
	var strange *strangerError
	switch {
	case errors.As(err, &strange):
		who := identify(strange.first)
		m.log.warn("closed a connection that speaks "+who.what+" on the port between queue managers; "+who.cure, "from", from)
	case answer.Cause == WrongVersion:
		m.log.warn("refused a connection: no protocol version in common", "from", from, "detail", answer.Detail)
	case err != nil:
		m.log.logger.Debug("a connection ended before its preamble was answered", "from", from, "error", err)
	}
	conn.Close()
}

// judge picks the service for a preamble, or words the refusal.
func (m *Mux) judge(p Preamble, conn *Conn) (*Service, verdict) {
	m.mu.RLock()
	service := m.services[serviceKey{p.Protocol, p.Cluster}]
	m.mu.RUnlock()
	if service == nil {
		return nil, m.unserved(p)
	}
	lowest, highest := versions(p.MinVersion, p.MaxVersion)
	version := min(highest, service.MaxVersion)
	if version < max(lowest, service.MinVersion) {
		return nil, verdict{Cause: WrongVersion, Detail: fmt.Sprintf(
			"speaks versions %d to %d of the %s protocol, and the caller %d to %d; upgrade the older one",
			service.MinVersion, service.MaxVersion, p.Protocol, lowest, highest)}
	}
	if p.Protocol == Raft && !conn.MayBeFull() {
		return nil, verdict{Cause: NotAdmitted, Detail: "says that " + conn.Impostor("a full repository").Error()}
	}
	if service.Admit != nil {
		if err := service.Admit(p); err != nil {
			return nil, verdict{Cause: NotAdmitted, Detail: err.Error()}
		}
	}
	return service, verdict{Version: version}
}

func (m *Mux) unserved(p Preamble) verdict {
	var clusters []string
	m.mu.RLock()
	for key := range m.services {
		if key.cluster != "" {
			clusters = append(clusters, key.cluster)
		}
	}
	m.mu.RUnlock()
	slices.Sort(clusters)
	clusters = slices.Compact(clusters)
	switch {
	case p.Cluster == "" || slices.Contains(clusters, p.Cluster):
		return verdict{Cause: NotServed, Detail: fmt.Sprintf("does not serve the %.32s protocol at present", p.Protocol)}
	case len(clusters) == 0:
		return verdict{Cause: WrongCluster, Detail: fmt.Sprintf("is not in cluster %.64s; it is in no cluster yet", p.Cluster)}
	}
	return verdict{Cause: WrongCluster, Detail: fmt.Sprintf("is not in cluster %.64s; it is in %.512s", p.Cluster, strings.Join(clusters, ", "))}
}

// within runs exchange, and closes conn to interrupt it if ctx ends first.
func within(ctx context.Context, conn net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err := exchange()
	var strange *strangerError
	if !stop() && !errors.As(err, &strange) {
		return ctx.Err()
	}
	return err
}
