package channel

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/wake"
)

// placeWait is how long a client that is over MAXINST or MAXINSTC waits for a place. A client that closes a connection and
// opens the next may be quicker than the cleaning up after the first.
const placeWait = 500 * time.Millisecond

// Client is an application that has logged in at a front door.
type Client struct {
	Door        auth.Door
	Address     string // As host:port.
	User        string
	Application string
	Security    certs.Security
	// End ends its connection or request. It must not block.
	End func(cause error)
	// AfterStop, if set, ends what the door's clients have left open between requests. STOP CHANNEL calls it.
	AfterStop func()
}

// Instance is a client's place on the channel that governs its door. The methods of a nil Instance set no limits.
type Instance struct {
	Client
	set     *clientSet
	host    netip.Addr
	started time.Time
	root    topicRoot // It is fixed, so a change of TPROOT ends the instance.
	limits  atomic.Pointer[clientLimits]
	left    chan struct{}
	doing   liveSubstate
}

// clientLimits is what a channel's definition and state ask of its clients.
type clientLimits struct {
	def     object.Definition // The zero Definition if the file names a channel that is not defined.
	channel string
	stopped bool
	root    topicRoot
	length  int // MAXMSGL. Zero sets no limit.
}

// topicRoot is a channel's TPROOT, with its topic string.
type topicRoot struct {
	object, text string
	missing      bool
}

// clientSet lists the instances. They are counted by door, since a reload can give a door another channel.
type clientSet struct {
	mu        sync.Mutex
	instances map[*Instance]struct{}
	doors     map[string]*doorClients // By the door's name.
	vacated   wake.Broadcast
}

type doorClients struct {
	door      auth.Door
	afterStop func()
	count     int
	byHost    map[netip.Addr]int
}

// Doors returns the channels that govern applications.
func (m *Manager) Doors() object.Doors { return m.auth.Doors() }

func (m *Manager) limitsOf(door auth.Door) *clientLimits {
	name := m.auth.ChannelOf(door)
	def, _ := m.qm.Catalog.Definition(object.Channels, name)
	limits := &clientLimits{def: def, channel: name, stopped: m.controls.of(name).Stopped, length: object.MaxMsgLength.Of(def)}
	if root := object.TopicRoot.Of(def); root != "" && root != object.BaseTopic {
		topic, found := m.qm.Catalog.Definition(object.Topics, root)
		limits.root = topicRoot{root, object.TopicString.Of(topic), !found}
	}
	return limits
}

func (m *Manager) stoppedError(channel string) error {
	return reason.Errorf(reason.ChannelNotAvailable, "channel %[1]s is stopped, so %[2]s serves no applications through it: START CHANNEL('%[1]s')", channel, m.qm.Name())
}

// CheckAdministration refuses a request other than messaging while the door's channel is stopped. It lets in those who may
// start the channel, so that nobody can lock themselves out, and readers, so that monitoring goes on.
func (m *Manager) CheckAdministration(door auth.Door, p *auth.Principal) error {
	name := m.auth.ChannelOf(door)
	if !m.controls.of(name).Stopped || p.CanDisplayAll() || p.Has(auth.Control, auth.KindOf(object.Channel), name) {
		return nil
	}
	return m.stoppedError(name)
}

// Join makes a client an instance of its door's channel, unless that is stopped or full. The client must Leave afterwards.
func (m *Manager) Join(ctx context.Context, c Client) (*Instance, error) {
	in := &Instance{Client: c, set: &m.clients, host: auth.AddressOf(c.Address), started: time.Now(), left: make(chan struct{})}
	in.doing.set(Receiving)
	for {
		vacated, err := m.tryJoin(in)
		if err == nil {
			return in, nil
		} else if vacated == nil {
			return nil, err
		}
		select {
		case <-vacated:
		case <-time.After(placeWait - time.Since(in.started)):
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryJoin reads the limits under the set's lock, so that a change either precedes that or finds the instance listed.
// If the channel is full, vacated is closed when an instance leaves.
func (m *Manager) tryJoin(in *Instance) (vacated <-chan struct{}, _ error) {
	set := &m.clients
	set.mu.Lock()
	defer set.mu.Unlock()
	limits := m.limitsOf(in.Door)
	if limits.stopped {
		return nil, m.stoppedError(limits.channel)
	}
	var all, fromHost int
	for _, d := range set.doors {
		if m.auth.ChannelOf(d.door) == limits.channel {
			all, fromHost = all+d.count, fromHost+d.byHost[in.host]
		}
	}
	if most := object.MaxInstances.Of(limits.def); all >= most && object.MaxInstances.IsNumber(limits.def) {
		return set.vacated.Next(), reason.Errorf(reason.ChannelNotAvailable,
			"channel %s is full at MAXINST(%d): try again when other clients have finished, or raise MAXINST", limits.channel, most)
	}
	if most := object.MaxClientInstances.Of(limits.def); fromHost >= most && object.MaxClientInstances.IsNumber(limits.def) {
		return set.vacated.Next(), reason.Errorf(reason.ChannelNotAvailable,
			"channel %s is full for %s at MAXINSTC(%d): try again when other clients there have finished, or raise MAXINSTC", limits.channel, in.host, most)
	}
	d := set.doors[in.Door.Name]
	if d == nil {
		d = &doorClients{door: in.Door, afterStop: in.AfterStop, byHost: make(map[netip.Addr]int)}
		set.doors[in.Door.Name] = d
	}
	d.count++
	d.byHost[in.host]++
	in.root = limits.root
	in.limits.Store(limits)
	set.instances[in] = struct{}{}
	return nil, nil
}

// Leave gives up the instance's place. It may be repeated.
func (in *Instance) Leave() {
	if in == nil {
		return
	}
	set := in.set
	set.mu.Lock()
	defer set.mu.Unlock()
	if _, listed := set.instances[in]; !listed {
		return
	}
	delete(set.instances, in)
	d := set.doors[in.Door.Name]
	d.count--
	d.byHost[in.host]--
	if d.byHost[in.host] == 0 {
		delete(d.byHost, in.host)
	}
	close(in.left)
	set.vacated.Notify()
}

// SetSubstate records what the instance is doing for its client. It takes no lock.
func (in *Instance) SetSubstate(s Substate) {
	if in != nil {
		in.doing.set(s)
	}
}

// SetApplication is for a client that names itself after it has joined.
func (in *Instance) SetApplication(name string) {
	if in != nil {
		in.set.mu.Lock()
		defer in.set.mu.Unlock()
		in.Application = name
	}
}

// MaxLength returns the channel's name and its MAXMSGL, or zero if it has none of its own. It takes no lock.
func (in *Instance) MaxLength() (channel string, limit int) {
	if in == nil {
		return "", 0
	}
	limits := in.limits.Load()
	return limits.channel, limits.length
}

// TopicRoot returns the topic string of the channel's TPROOT.
func (in *Instance) TopicRoot() (string, error) {
	switch {
	case in == nil:
		return "", nil
	case in.root.missing:
		return "", reason.Errorf(reason.UnknownObjectName, "the TPROOT of channel %s is %s, which is not defined here: define that topic, or alter TPROOT",
			in.limits.Load().channel, in.root.object)
	}
	return in.root.text, nil
}

// TemporaryModel returns the channel's TMPMODEL, which is blank if it has none.
func (in *Instance) TemporaryModel() string {
	if in == nil {
		return ""
	}
	return object.TemporaryModel.Of(in.limits.Load().def)
}

// reviewClients gives the instances their channels' current limits, and ends those that cannot go on. As in IBM MQ, a
// lower MAXINST ends none.
func (m *Manager) reviewClients() {
	set := &m.clients
	set.mu.Lock()
	defer set.mu.Unlock()
	byDoor := make(map[string]*clientLimits)
	for name, d := range set.doors {
		byDoor[name] = m.limitsOf(d.door)
	}
	for in := range set.instances {
		limits := byDoor[in.Door.Name]
		in.limits.Store(limits)
		if limits.stopped {
			in.End(m.stoppedError(limits.channel))
		} else if limits.root.text != in.root.text || limits.root.missing != in.root.missing {
			in.End(reason.Errorf(reason.ChannelNotAvailable, "the TPROOT of channel %s has changed: connect again", limits.channel))
		}
	}
}

// clientsOf returns a channel's instances, and the AfterStop of each of its doors.
func (m *Manager) clientsOf(channel string) (instances []*Instance, afterStop []func()) {
	set := &m.clients
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, d := range set.doors {
		if d.afterStop != nil && m.auth.ChannelOf(d.door) == channel {
			afterStop = append(afterStop, d.afterStop)
		}
	}
	elsewhere := func(in *Instance) bool { return m.auth.ChannelOf(in.Door) != channel }
	return slices.DeleteFunc(slices.Collect(maps.Keys(set.instances)), elsewhere), afterStop
}

// endClients ends a channel's instances, and waits for them to give their messages back. A client that does not read what
// it is sent can hold that up, and is then not waited for: its session refuses every operation already.
func (m *Manager) endClients(ctx context.Context, channel string, cause error) {
	instances, afterStop := m.clientsOf(channel)
	for _, in := range instances {
		in.End(cause)
	}
	ctx, cancel := context.WithTimeout(ctx, m.quiesce)
	defer cancel()
	for _, in := range instances {
		select {
		case <-in.left:
		case <-ctx.Done():
		}
	}
	for _, f := range afterStop {
		f()
	}
}

// stopClients is Stop for a channel that serves clients.
func (m *Manager) stopClients(ctx context.Context, def object.Definition, options StopOptions) error {
	name := def.Name()
	if err := m.Doors().CheckStop(def); err != nil {
		return err
	}
	if m.controls.of(name).Stopped && !options.Inactive {
		return reason.Errorf(reason.ChannelNotActive, "channel %s is stopped already", name)
	}
	if err := m.controls.change(name, func(c *controlState) { c.Stopped = !options.Inactive }); err != nil {
		return err
	}
	m.endClients(ctx, name, m.stopCause(name, options))
	return nil
}

func (m *Manager) stopCause(channel string, options StopOptions) error {
	if options.Inactive {
		return reason.Errorf(reason.ChannelNotAvailable, "an administrator ended the connections of channel %s: connect again", channel)
	}
	return m.stoppedError(channel)
}

// ClientStatuses lists the instances of a channel that serves clients, oldest first.
func (m *Manager) ClientStatuses(channel string) []Status {
	def, _ := m.qm.Catalog.Definition(object.Channels, channel)
	state := Running
	if m.controls.of(channel).Stopped {
		state = Stopping
	}
	instances, _ := m.clientsOf(channel)
	all := make([]Status, len(instances))
	m.clients.mu.Lock()
	for i, in := range instances {
		all[i] = Status{
			Name: channel, Type: cmp.Or(object.ChannelType.Of(def), object.ServerConn), State: state,
			ConnName: object.FormatConnName(in.Address), User: in.User, Started: in.started,
			Substate: in.doing.read(), Security: in.Security, Application: in.Application,
		}
	}
	m.clients.mu.Unlock()
	slices.SortFunc(all, func(a, b Status) int { return a.Started.Compare(b.Started) })
	return all
}

// stoppedDoors has a status for each stopped channel that governs applications.
func (m *Manager) stoppedDoors() (all []Status) {
	for _, name := range m.Doors().Channels() {
		if def, _ := m.qm.Catalog.Definition(object.Channels, name); def.ServesClients() && m.controls.of(name).Stopped {
			all = append(all, Status{Name: name, Type: object.ChannelType.Of(def), State: Stopped, LastError: "applications are refused until START CHANNEL('" + name + "')"})
		}
	}
	return all
}
