package balance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
)

const (
	callKind    = "balance"
	callTimeout = 2 * time.Second
	// travelTime is how long a redirected client is expected at its target, and how long an announcement holds.
	travelTime = 10 * time.Second
	// returnTime is how soon a client that was sent on must come back, to be sent on once more.
	returnTime = 2 * time.Second
)

// request asks a member for its report.
type request struct {
	// Login, if set, asks only whether the member would refuse it.
	Login *auth.Prospect `json:"login,omitempty"`
	// Query says that the caller only shows the counts. Otherwise Moves replaces all that it has announced before.
	Query bool   `json:"query,omitempty"`
	Moves []move `json:"moves,omitempty"`
	// Offers are void unless Accepted is still that of the report on which they were planned.
	Offers   []offer `json:"offers,omitempty"`
	Accepted uint64  `json:"accepted,omitempty"`
}

// move is a client on its way to a member. Every member is told, since Qpid JMS ignores a redirect to an address that
// it already knows, and tries its first address instead. That may be any member's, or a load balancer's.
type move struct {
	class
	Client   string    `json:"client"`
	To       string    `json:"to"` // A QMID.
	Member   string    `json:"member"`
	URL      string    `json:"url"`
	Began    time.Time `json:"began"` // With Client, it identifies the move.
	Failures int       `json:"failures,omitempty"`

	heard      time.Time
	visits     int // How often the client has come here on its way.
	firstVisit time.Time
	ended      bool // The client has connected here.
}

// sendsOn reports whether to redirect a client that has come to a member other than its target. A client that goes through
// its list can come twice, by this member's address and by a load balancer's. One that comes again, or late, has failed
// to reach its target, and needs a connection.
func (m *move) sendsOn(now time.Time) bool {
	m.visits++
	if m.visits == 1 {
		m.firstVisit = now
	}
	return m.visits <= 2 && now.Sub(m.firstVisit) < returnTime
}

type offer struct {
	Move   move   `json:"move"`
	Client Client `json:"client"`
	Uses   []Use  `json:"uses,omitempty"`
}

type report struct {
	URL      string  `json:"url"`
	Closed   bool    `json:"closed,omitempty"` // It is suspended or stopping, and takes no connections.
	Counts   []count `json:"counts,omitempty"`
	Accepted uint64  `json:"accepted,omitempty"`
	// Ended lists the clients of the caller's moves that have connected here.
	Ended []string `json:"ended,omitempty"`
	// Taken lists the clients of the offers that it has accepted, and Refused says why it cannot serve others.
	Taken   []string          `json:"taken,omitempty"`
	Refused map[string]string `json:"refused,omitempty"`
	// Unauthorized is the answer about a login.
	Unauthorized bool `json:"unauthorized,omitempty"`
}

type count struct {
	class
	Connected int `json:"connected,omitempty"`
	Movable   int `json:"movable,omitempty"` // Only a query has it.
	Planned   int `json:"planned,omitempty"` // What it will have when the moves under way have ended.
}

// announcement is the moves of one member, by client.
type announcement struct {
	cluster string
	moves   map[string]*move
	expires time.Time
}

// ask calls the members at the same time, and returns the reports of those that answer, by QMID.
func (b *Balancer) ask(ctx context.Context, members []member, requestFor func(member) request) map[string]report {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	replies := make([]*report, len(members))
	var calls sync.WaitGroup
	for i, m := range members {
		if m.down {
			continue
		}
		r := requestFor(m)
		calls.Go(func() {
			if reply := new(report); b.Clusters.Peers.Ask(ctx, m.Member, callKind, r, reply) == nil {
				replies[i] = reply
			}
		})
	}
	calls.Wait()
	reports := make(map[string]report)
	for i, reply := range replies {
		if reply != nil {
			reports[members[i].QMID] = *reply
		}
	}
	return reports
}

func (b *Balancer) serve(ctx context.Context, from peer.Caller, call *peer.Call) error {
	var r request
	if err := call.Receive(ctx, &r); err != nil {
		return err
	}
	if len(r.Moves) > maxMoves || len(r.Offers) > maxMoves {
		return fmt.Errorf("a member may have %d moves under way", maxMoves)
	}
	if r.Login != nil {
		return call.Send(report{Unauthorized: b.wouldRefuse(*r.Login)})
	}
	if r.Query {
		return call.Send(b.fullReport(ctx, from.Cluster))
	}
	refused := make(map[string]string)
	for _, o := range r.Offers {
		if err := b.checkOffer(ctx, from.Cluster, o); err != nil {
			refused[o.Client.ID] = err.Error()
		}
	}
	return call.Send(b.answer(from, r, refused))
}

// answer takes note of the caller's moves, and accepts the offers that were not refused.
func (b *Balancer) answer(from peer.Caller, r request, refused map[string]string) report {
	closed := b.pressureIn(from.Cluster) != evenOut
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.announce(from.QMID, from.Cluster, r.Moves)
	var taken []string
	if !closed && r.Accepted == b.accepted {
		for _, o := range r.Offers {
			if o.Client.Sole && b.hasClient(o.Client.ID) {
				refused[o.Client.ID] = "it has another connection with the same client id"
			} else if refused[o.Client.ID] == "" {
				o.Move.heard = time.Now()
				a.moves[o.Client.ID], taken = &o.Move, append(taken, o.Client.ID)
			}
		}
		b.accepted += uint64(len(taken))
	}
	reply := b.report(from.Cluster, closed)
	reply.Taken, reply.Refused, reply.Ended = taken, refused, a.ended()
	return reply
}

// announce replaces a member's moves, and keeps what has happened here to those that go on. The caller holds the lock.
func (b *Balancer) announce(qmid, cluster string, moves []move) *announcement {
	now, key := time.Now(), qmid+" "+cluster
	a := &announcement{cluster: cluster, moves: make(map[string]*move), expires: now.Add(travelTime)}
	for _, m := range moves {
		m.heard = now
		a.moves[m.Client] = &m
	}
	if before := b.announced[key]; before != nil {
		for client, m := range a.moves {
			if known := before.moves[client]; known != nil && known.Began.Equal(m.Began) {
				a.moves[client] = known
			}
		}
	}
	maps.DeleteFunc(b.announced, func(_ string, other *announcement) bool { return now.After(other.expires) })
	b.announced[key] = a
	return a
}

func (a *announcement) ended() (clients []string) {
	for client, m := range a.moves {
		if m.ended {
			clients = append(clients, client)
		}
	}
	return clients
}

// latestMove returns the move that a client is making, or nil. The caller holds the lock.
func (b *Balancer) latestMove(client string, now time.Time) (latest *move) {
	for _, a := range b.announced {
		if m := a.moves[client]; m != nil && now.Before(a.expires) && (latest == nil || m.heard.After(latest.heard)) {
			latest = m
		}
	}
	if latest != nil && latest.ended {
		return nil
	}
	return latest
}

// noteArrival ends the move of a client that has connected. The caller holds the lock.
func (b *Balancer) noteArrival(t *tracked) {
	m := b.latestMove(t.ID, t.since)
	if m == nil {
		return
	}
	m.ended, t.expected, t.consumer = true, true, m.Consumer
	if m.To != b.QMgr.QMID() {
		t.failures = m.Failures
		t.fail(Obstaclef(Unreached, "it was sent to %s at %s, and came here instead: check that it can reach that address", m.Member, m.URL))
	}
}

func (b *Balancer) hasClient(id string) bool {
	for t := range b.connections {
		if t.ID == id {
			return true
		}
	}
	return false
}

// report counts this member's connections of a cluster's applications. The caller holds the lock.
func (b *Balancer) report(cluster string, closed bool) report {
	counts, now := make(map[class]count), time.Now()
	add := func(c class, connected, planned int) {
		counts[c] = count{class: c, Connected: counts[c].Connected + connected, Planned: counts[c].Planned + planned}
	}
	for t := range b.connections {
		switch {
		case t.cluster != cluster:
		case t.moving || !t.expected && now.Sub(t.since) < settleTime: // Connections that last a moment must not make others move.
			add(t.class(), 1, 0)
		default:
			add(t.class(), 1, 1)
		}
	}
	for _, a := range b.announced {
		for _, m := range a.moves {
			if a.cluster == cluster && now.Before(a.expires) && m.To == b.QMgr.QMID() && !m.ended {
				add(m.class, 0, 1)
			}
		}
	}
	return report{URL: b.URL, Closed: closed, Counts: slices.Collect(maps.Values(counts)), Accepted: b.accepted}
}

func (t *tracked) class() class { return class{t.Application, t.consumer} }
