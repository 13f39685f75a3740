// Package remote carries administrative requests to other queue managers, as HTTP over the port that channels use.
// So one HTTP address serves a whole cluster, whose other HTTP ports can stay on loopback.
// relay.go finds and calls the other queue managers, listen.go accepts their calls, and caller.go says who calls.
package remote

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/repository"
)

// URL is where relayed requests go. Its host means nothing.
const URL = "http://localhost"

const (
	dialTimeout = 3 * time.Second
	askTimeout  = 8 * time.Second
	asksAtOnce  = 32
)

// Relay finds and calls other queue managers.
type Relay struct {
	QMgr     *qmgr.Manager
	Channels *channel.Manager
	Clusters *cluster.Manager
	Mux      *portmux.Mux
}

// Target is another queue manager.
type Target struct {
	Name string
	// Identity is the QMID or name to which it must answer. It is blank if any partner of a channel will do.
	Identity  string
	Addresses []string
	Channel   string // The sender channel that leads to it. It is blank for a member of a cluster.
}

func targetOf(p repository.Peer) Target {
	return Target{Name: p.Name, Identity: p.QMID, Addresses: []string{p.Address}}
}

// IsSelf reports whether a name or QMID is this queue manager's.
func (r *Relay) IsSelf(name string) bool { return name == r.QMgr.Name() || name == r.QMgr.QMID() }

// Find looks for a name or QMID among the members of the clusters, and then at the end of a sender channel.
func (r *Relay) Find(ctx context.Context, name string) (Target, error) {
	var known []string
	for _, cluster := range r.Clusters.Names() {
		roster, _ := r.Clusters.Roster(ctx, cluster)
		var found []repository.Peer
		for _, p := range roster {
			known = append(known, p.Name)
			if p.Name == name || p.QMID == name {
				found = append(found, p)
			}
		}
		if len(found) > 0 {
			return targetOf(found[max(slices.IndexFunc(found, isUp), 0)]), nil
		}
	}
	xmitq := name
	for _, status := range r.Channels.Statuses() {
		if status.Partner == name && status.XmitQ != "" {
			xmitq = status.XmitQ
		}
	}
	if target, found := r.PartnerOf(xmitq); found {
		target.Name, target.Identity = name, name
		return target, nil
	}
	if blocked := r.Clusters.StandingOf(name).Blocked; blocked != "" {
		return Target{}, reason.Errorf(reason.ClusterResolutionError, "%s relays nothing to %s, because %s", r.QMgr.Name(), name, blocked)
	}
	return Target{}, reason.Errorf(reason.QMgrNameError, "%s knows no queue manager %s in its clusters or at the end of a channel%s",
		r.QMgr.Name(), object.Quote(name), object.Hint(name, known))
}

// OtherMembers lists the other members of the clusters, each once. It skips a cluster whose members cannot be listed,
// and returns the first such error too.
func (r *Relay) OtherMembers(ctx context.Context, clusters ...string) (targets []Target, firstErr error) {
	listed := map[string]bool{r.QMgr.QMID(): true}
	for _, name := range clusters {
		roster, err := r.Clusters.Roster(ctx, name)
		firstErr = cmp.Or(firstErr, err)
		for _, p := range roster {
			if !listed[p.QMID] {
				listed[p.QMID] = true
				targets = append(targets, targetOf(p))
			}
		}
	}
	return targets, firstErr
}

// DistinctName is a member's name or, if this queue manager or another of the members has that too, its QMID.
func (r *Relay) DistinctName(member Target, members []Target) string {
	isNamesake := func(other Target) bool { return other.Name == member.Name && other.Identity != member.Identity }
	if member.Name == r.QMgr.Name() || slices.ContainsFunc(members, isNamesake) {
		return member.Identity
	}
	return member.Name
}

// RemoverOf returns a running full repository that can remove a member by force, and is not that member.
// It reports false if there is none, or if this queue manager is one.
func (r *Relay) RemoverOf(ctx context.Context, cluster, member string) (_ Target, found bool, err error) {
	roster, err := r.Clusters.Roster(ctx, cluster)
	able := slices.DeleteFunc(roster, func(p repository.Peer) bool { return !p.Full || !isUp(p) || p.Name == member || p.QMID == member })
	if err != nil || len(able) == 0 || slices.ContainsFunc(able, func(p repository.Peer) bool { return r.IsSelf(p.QMID) }) {
		return Target{}, false, err
	}
	return targetOf(able[0]), true, nil
}

func isUp(p repository.Peer) bool { return p.Liveness == repository.Up }

// PartnerOf returns the partner of the channel that serves a transmission queue, other than a cluster backlog.
func (r *Relay) PartnerOf(xmitq string) (Target, bool) {
	def, _ := r.QMgr.Catalog.Definition(object.Channels, r.Channels.SenderFor(xmitq))
	addresses, _ := object.ParseConnName(object.ConnName.Of(def))
	return Target{Name: "the partner of channel " + def.Name(), Addresses: addresses, Channel: def.Name()}, len(addresses) > 0 && object.XmitQ.Of(def) == xmitq
}

// Send passes on a request, over a connection of its own. It calls prove once the target has shown its certificate, and
// before anything is sent, so that prove can add what only that queue manager may see. prove may be nil.
func (r *Relay) Send(to Target, request *http.Request, prove func(auth.Target)) (*http.Response, error) {
	conn, err := r.connect(request.Context(), to)
	if err != nil {
		return nil, err
	}
	request.Header.Set(nameHeader, r.QMgr.Name())
	request.Header.Set(channelHeader, to.Channel)
	if prove != nil {
		prove(r.describe(conn))
	}
	once := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }, DisableKeepAlives: true}
	response, err := once.RoundTrip(request)
	if err != nil {
		_ = conn.Close()
	}
	return response, err
}

// describe says what the queue manager at the end of a connection is to this one.
func (r *Relay) describe(conn *portmux.Conn) auth.Target {
	if conn.Peer == nil {
		return auth.Target{}
	}
	standing, own := r.Clusters.StandingOf(conn.Peer.Name), r.Clusters.StandingOf(r.QMgr.Name()).FullIn
	served := slices.ContainsFunc(standing.MemberOf, func(cluster string) bool { return slices.Contains(own, cluster) })
	return auth.Target{Certificate: conn.Peer, IsFull: len(standing.FullIn) > 0, ServedHere: served}
}

// transport sends this queue manager's own questions.
type transport struct {
	relay *Relay
	to    Target
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.relay.Send(t.to, request.Clone(request.Context()), nil)
}

func (r *Relay) connect(ctx context.Context, to Target) (conn *portmux.Conn, err error) {
	err = reason.Errorf(reason.HostNotAvailable, "it has no address")
	for _, address := range to.Addresses {
		if conn, err = r.dial(ctx, address, to.Identity); err == nil {
			break
		}
	}
	return conn, err
}

func (r *Relay) dial(ctx context.Context, address, identity string) (*portmux.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := r.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Relay})
	if err != nil {
		return nil, reason.Errorf(reason.HostNotAvailable, "%v", err)
	}
	if identity != "" && !conn.IsNamed(identity) && !conn.Owns(identity) {
		_ = conn.Close()
		return nil, reason.Errorf(reason.HostNotAvailable, "%v", conn.NotAllowedError(identity))
	}
	return conn, nil
}

// Client returns a client of the target, for questions that the target answers itself.
func (r *Relay) Client(to Target) *client.Client {
	c, _ := client.New(client.Config{URL: URL, Member: to.Identity, Timeout: askTimeout, HTTPClient: &http.Client{Transport: transport{r, to}}})
	return c // The URL is valid.
}

type Answer[T any] struct {
	Target
	Value T
	Err   error
	// Refused says that the target is running, and does not admit this queue manager.
	Refused bool
}

// AskAll asks the targets in parallel, and returns their answers in the same order.
func AskAll[T any](r *Relay, targets []Target, ask func(*client.Client) (T, error)) []Answer[T] {
	answers := make([]Answer[T], len(targets))
	var asks errgroup.Group
	asks.SetLimit(asksAtOnce)
	for i, target := range targets {
		asks.Go(func() error {
			value, err := ask(r.Client(target))
			refusal, answered := errors.AsType[*client.Error](err)
			answers[i] = Answer[T]{target, value, Cause(err), answered && refusal.Status == http.StatusForbidden}
			return nil
		})
	}
	_ = asks.Wait() // Each failure is in its answer.
	return answers
}

// Cause returns a client's error without the URL, which would only mislead.
func Cause(err error) error {
	if refusal, ok := errors.AsType[*reason.Error](err); ok {
		return errors.New(refusal.Cause)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it does not answer in time")
	}
	return err
}
