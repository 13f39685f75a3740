package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// door describes a front door: a protocol by which applications connect.
type door struct {
	name string // In messages.
	// setting is the door's key in the file and in the log, its flag after "--", and the scheme of its URLs without TLS.
	setting        string
	defaultAddress string
	// inConfig points to the door's field of a Config, and inFile reads the same setting from a file.
	inConfig func(*Config) *string
	inFile   func(*config.File) string
	// advertised, if set, reads the address by which clients reach it. That may be blank.
	advertised func(Config) string
	// An optional door can be set to "off". Unless it is given an address, it follows the rules of Config.AMQP.
	optional bool
	logsURL  bool // The log line of a start shows its URL, and not only its address.

	// wrap, if set, wraps its listener below any TLS.
	wrap func(net.Listener) net.Listener
	// serve serves an active queue manager on the listener, and adds what stops that to the queue manager's closers.
	serve func(*Broker, *activeQMgr, net.Listener) error
	// standBy takes the place of serve on a replicated instance. It answers on the listener for as long as the process
	// lasts, and returns the function to call each time that the queue manager becomes active here.
	standBy func(*Broker, net.Listener) (activate func(*activeQMgr) error)
}

// frontDoors lists every door. They bind and close in this order, and start in the reverse, so that a client that
// finds the HTTP API ready finds the other doors ready too.
func frontDoors() []door {
	return []door{{
		name: "HTTP", setting: "http", defaultAddress: DefaultHTTP, logsURL: true,
		inConfig: func(c *Config) *string { return &c.HTTP }, inFile: func(f *config.File) string { return f.HTTP },
		wrap: func(l net.Listener) net.Listener { return web.Listen(l, web.MaxConnections) }, serve: serveHTTP, standBy: standByHTTP,
	}, {
		name: "AMQP", setting: "amqp", defaultAddress: DefaultAMQP, optional: true,
		inConfig: func(c *Config) *string { return &c.AMQP }, inFile: func(f *config.File) string { return f.AMQP },
		advertised: func(c Config) string { return c.AMQPAdvertise }, serve: serveAMQP, standBy: standByAMQP,
	}}
}

const off = "off"

// address returns what the door is to bind, or false if it is off.
func (d door) address(c Config) (address string, on bool) {
	given := *d.inConfig(&c)
	if d.optional && given == "" && strings.HasSuffix(c.Listen, ":0") {
		return "127.0.0.1:0", true
	}
	return cmp.Or(given, d.defaultAddress), !d.optional || given != off
}

// boundDoor is a door with its port. If it is off, it has no listener and its addresses are blank.
type boundDoor struct {
	door
	listener net.Listener
	addr     string // As it was bound.
	url      string // Of addr.
	// publicURL is where other instances and members send clients, and localURL where programs on this machine connect.
	publicURL, localURL string
	activate            func(*activeQMgr) error // Calls serve, or is what standBy returned.
}

type doors []*boundDoor

func (b *Broker) bindDoors() error {
	for _, d := range frontDoors() {
		bound := &boundDoor{door: d}
		b.doors = append(b.doors, bound)
		address, on := d.address(b.settings.Config)
		if !on {
			continue
		}
		err := bound.bind(b, address)
		// Several queue managers on one machine, each with its own Listen, need not all be given a port for this door.
		if err != nil && d.optional && *d.inConfig(&b.settings.Config) == "" && b.settings.Listen != DefaultListen {
			b.settings.Logger.Warn("this queue manager takes no "+d.name+" clients", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *boundDoor) bind(b *Broker, address string) error {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve %s: %w; stop what is using the port, or choose another address with --%s", d.name, err, d.setting)
	}
	d.listener = &port{Listener: tcp, broker: b, protocol: d.name}
	if d.wrap != nil {
		d.listener = d.wrap(d.listener)
	}
	scheme := d.setting + "://"
	if b.certs != nil {
		d.listener, scheme = b.certs.FrontDoor(d.listener), d.setting+"s://"
	}
	b.closers.add(func() { _ = d.listener.Close() }) // Its server may have closed it already.
	d.activate = func(a *activeQMgr) error { return d.serve(b, a, d.listener) }

	bound := tcp.Addr().(*net.TCPAddr)
	d.addr = bound.String()
	d.url, d.localURL = scheme+d.addr, scheme+d.addr
	host, _, _ := net.SplitHostPort(address)
	if bound.IP.IsUnspecified() {
		host, _, _ = net.SplitHostPort(b.settings.Advertise)
		d.localURL = scheme + "127.0.0.1:" + strconv.Itoa(bound.Port)
	}
	d.publicURL = scheme + net.JoinHostPort(host, strconv.Itoa(bound.Port))
	if d.advertised != nil && d.advertised(b.settings.Config) != "" {
		d.publicURL = scheme + d.advertised(b.settings.Config)
	}
	return nil
}

func (all doors) find(setting string) *boundDoor {
	return all[slices.IndexFunc(all, func(d *boundDoor) bool { return d.setting == setting })]
}

func (all doors) serve(a *activeQMgr) error {
	for _, d := range slices.Backward(all) {
		if d.listener == nil {
			continue
		}
		if err := d.activate(a); err != nil {
			return err
		}
	}
	return nil
}

// logFields adds each door's place, and then the data directory, to the fields of a start's log line.
func (b *Broker) logFields(place func(*boundDoor) string, fields ...any) []any {
	fields = append(fields, "listen", b.Addr())
	for _, d := range b.doors {
		fields = append(fields, d.setting, cmp.Or(place(d), off))
	}
	return append(fields, "data", b.settings.DataDir)
}

func (d *boundDoor) loggedAddress() string {
	if d.logsURL {
		return d.url
	}
	return d.addr
}

// port is a door's listener. Its Accept retries until it has a connection, or none can come any more. Unless the port
// was closed, the broker then fails too, since one that seemed to run but took no clients would never be restarted.
type port struct {
	net.Listener
	broker   *Broker
	protocol string
}

func (p *port) Accept() (net.Conn, error) {
	const pause = 100 * time.Millisecond
	for warned := false; ; warned = true {
		conn, err := p.Listener.Accept()
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, net.ErrClosed):
			return nil, net.ErrClosed
		case portmux.Broken(err):
			p.broker.failPort(p.protocol, p.Addr(), err)
			return nil, net.ErrClosed
		case !warned: // Such as a lack of descriptors or memory.
			p.broker.settings.Logger.Warn("cannot accept a connection, and will keep trying", "protocol", p.protocol, "error", err)
		}
		time.Sleep(pause)
	}
}

// watchMux fails the broker if the port between queue managers can accept no more connections.
func (b *Broker) watchMux(ctx context.Context) {
	select {
	case err := <-b.mux.Failed():
		b.failPort("other queue managers", b.mux.Addr(), err)
	case <-ctx.Done():
	}
}

func (b *Broker) failPort(protocol string, address net.Addr, cause error) {
	b.fail(fmt.Errorf("the port for %s, %s, accepts no more connections: %w; start the queue manager again", protocol, address, cause))
}
