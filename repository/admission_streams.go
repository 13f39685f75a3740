package repository

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/raftfsm"
)

// maxSightings bounds the sightings, since without TLS a caller can make up any number of QMIDs.
const maxSightings = 4096

// admitter is the cluster's portmux.Gate: it admits each stream, in either direction, and records who was seen.
// It owns the admissionFacts.
type admitter struct {
	*env
	tracker *tracker

	mu        sync.Mutex
	lastSeen  map[string]time.Time    // by QMID, since the start
	instances sync.Map                // the addresses from which this queue manager's other instances have called
	open      map[*lastingStream]bool // the only streams that outlast one request
	counts    map[string]uint64       // the streams admitted, in either direction, by protocol
	refusals  map[string]string       // by the address of the member that has refused this one
}

func (a *admitter) current() *admissions { return a.tracker.inputs.admissions.Load() }

// update changes the facts if edit returns true, and then closes the streams that they do not admit.
func (a *admitter) update(edit func(*admissionFacts) bool) {
	a.mu.Lock()
	facts := a.current().admissionFacts
	if !edit(&facts) {
		a.mu.Unlock()
		return
	}
	now := newAdmissions(a.config, facts)
	a.tracker.inputs.admissions.Store(now)
	streams := slices.Collect(maps.Keys(a.open))
	a.mu.Unlock()
	for _, stream := range streams {
		if stream.blockedBy(now) != nil {
			_ = stream.Close()
		}
	}
	a.tracker.refresh()
}

// sight records a sighting of a member, unless a better one is known.
func (a *admitter) sight(qmid string, s sighting) {
	if qmid == "" || qmid == a.config.QMID || len(qmid) > maxIdentifier {
		return
	}
	a.update(func(facts *admissionFacts) bool {
		if _, seen := facts.Sightings[qmid]; !seen && len(facts.Sightings) >= maxSightings && !a.tracker.current().peers[qmid].Up {
			return false
		}
		a.lastSeen[qmid] = time.Now()
		s, differs := a.current().replaces(qmid, s, a.tracker.current().peers[qmid].Up)
		if differs {
			facts.Sightings = with(facts.Sightings, qmid, s)
		}
		return differs
	})
}

// with returns a copy of m that has the key.
func with[V any](m map[string]V, key string, value V) map[string]V {
	result := make(map[string]V, len(m)+1)
	maps.Copy(result, m)
	result[key] = value
	return result
}

func (a *admitter) Caller() portmux.Caller {
	return portmux.Caller{QMID: a.config.QMID, Standby: a.config.standby}
}

func (a *admitter) AdmitCaller(conn *portmux.Conn) error {
	from := conn.Preamble.From
	if !conn.Owns(from.QMID) {
		from.QMID = ""
	}
	// Without TLS nothing proves that a caller is this very member, so it is believed only if it might be another
	// instance, or is about to say hello. The server checks again once it has read the request.
	if a.isSelf(conn, from.QMID) && (conn.Peer != nil || a.config.Instance != "" || conn.Preamble.Protocol == portmux.Lookup) {
		if a.config.Instance != "" {
			a.instances.Store(conn.RemoteIP(), true)
		}
		return nil
	}
	caller := applicantAt(conn, from.QMID)
	if err := a.admit(conn, from); err != nil {
		return err
	}
	return a.watch(conn, func(now *admissions) *Block { return now.blockOfCaller(from.QMID, caller) })
}

func (a *admitter) isSelf(conn *portmux.Conn, qmid string) bool {
	return qmid == a.config.QMID || qmid == "" && conn.Peer != nil && conn.Peer.Name == a.config.Name
}

func (a *admitter) isInstanceAt(address netip.Addr) bool {
	_, found := a.instances.Load(address)
	return found
}

func applicantAt(conn *portmux.Conn, qmid string) Applicant {
	a := Applicant{Name: nameIn(qmid), Address: conn.RemoteIP(), Certificate: conn.Peer}
	if conn.Peer != nil {
		a.Name = conn.Peer.Name
	}
	return a
}

// admit judges a caller whose certificate, if it has one, owns the QMID. Only a member's active instance is sighted.
func (a *admitter) admit(conn *portmux.Conn, from portmux.Caller) error {
	if !from.Standby {
		a.sight(from.QMID, sightingOf(conn, calledIn))
	}
	now, caller := a.current(), applicantAt(conn, from.QMID)
	if now.gate != nil {
		now.gate.Log(caller)
	}
	if block := now.blockOfCaller(from.QMID, caller); block != nil {
		return fmt.Errorf("refuses this member of cluster %s: %s", a.config.Cluster, block)
	}
	return nil
}

// admitSender judges the sender that a request or a notice names, unless its preamble has named the same.
func (a *admitter) admitSender(conn *portmux.Conn, from portmux.Caller, isHello bool) error {
	isSelf := from.QMID == a.config.QMID
	if isSelf && (isHello || conn.Peer != nil || a.config.Instance != "") || !isSelf && from.QMID != "" && from.QMID == conn.Preamble.From.QMID {
		return nil
	}
	if err := a.admit(conn, from); err != nil {
		return fmt.Errorf("%s %w", a.config.Name, err)
	}
	return nil
}

// AdmitCalled judges the certificate of whoever has answered and, for Raft, the voter that was called.
// The address that was dialled proves nothing, since the other end's own calls may come from another.
func (a *admitter) AdmitCalled(address string, conn *portmux.Conn) error {
	a.forgetRefusal(address)
	voter := raftfsm.VoterID(conn.Preamble.Voter).QMID()
	return a.watch(conn, func(now *admissions) *Block {
		if voter != "" && now.blocks(voter) {
			return now.blockOf(voter)
		}
		if conn.Peer == nil || conn.Peer.Name == a.config.Name {
			return nil
		}
		if verdict := now.judge(Applicant{Name: conn.Peer.Name, Certificate: conn.Peer}); verdict.blocks() {
			return &Block{Name: conn.Peer.Name, By: a.config.Name, Reason: verdict.Refusal}
		}
		return nil
	})
}

// watch refuses a stream that is blocked. It also has any later block close a Raft or watch stream.
func (a *admitter) watch(conn *portmux.Conn, blockedBy func(*admissions) *Block) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if block := blockedBy(a.current()); block != nil {
		return errors.New(block.String())
	}
	protocol := conn.Preamble.Protocol
	a.counts[string(protocol)]++
	if protocol == portmux.Raft || protocol == portmux.Watch {
		stream := &lastingStream{Conn: conn.Conn, admitter: a, blockedBy: blockedBy}
		a.open[stream], conn.Conn = true, stream
	}
	return nil
}

type lastingStream struct {
	net.Conn
	admitter  *admitter
	blockedBy func(*admissions) *Block
}

func (s *lastingStream) Close() error {
	s.admitter.mu.Lock()
	delete(s.admitter.open, s)
	s.admitter.mu.Unlock()
	return s.Conn.Close()
}

func (a *admitter) BlockedBy(refusal *portmux.RefusedError) {
	a.mu.Lock()
	_, known := a.refusals[refusal.Address]
	a.refusals[refusal.Address] = refusal.Error()
	a.mu.Unlock()
	if !known {
		a.log.Warn("another member blocks this one", "error", refusal.Error())
		a.tracker.changed.Notify()
	}
}

func (a *admitter) forgetRefusal(address string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.refusals, address)
}

// refusalsMet returns, by address, the last refusal from each member that blocks this one.
func (a *admitter) refusalsMet() map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.refusals)
}

func (a *admitter) streamCounts() map[string]uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.counts)
}

func isBlockedError(err error) bool {
	refusal, ok := errors.AsType[*portmux.RefusedError](err)
	return ok && refusal.Cause == portmux.Blocked
}

// SetGate replaces the rules, which may be nil. They apply at once to what is published and to open connections.
// Flush waits until the other members follow those of a full repository.
func (r *Repository) SetGate(gate Gate) {
	r.admitter.update(func(facts *admissionFacts) bool {
		facts.gate = gate
		return true
	})
	r.gateChanged.Store(true)
	r.seeds.requestRound()
	r.tracker.changed.Notify()
}
