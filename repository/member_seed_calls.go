package repository

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// A seed's host name may have an address for each member, as a Kubernetes headless service has, and gain addresses as members
// start. Members that each joined only the first to answer could form several clusters. So every address is called, and
// the name is resolved again in each round.

// trySeed calls those of a seed's addresses that do not lead to a member that is known to be up. The addresses of a CONNAME
// list are alternatives, so it stops at the first that answers, unless any member may.
func (l *contactLoop) trySeed(snap *snapshot, seed Seed) {
	before := l.seeds.result(seed)
	result := seedResult{gossipPool: snap.gossipPool, answers: map[string]helloReply{}}
	var failures []string
	addresses := seed.Addresses
	if before.connected(snap) && !object.HasPartnerInsert(seed.Channel) {
		addresses = []string{before.address}
	}
	for _, address := range addresses {
		for target, call := range l.callAll(snap, seed.Channel, address, before) {
			if call.err != nil {
				failures = append(failures, call.err.Error())
				continue
			}
			result.answers[target] = call.helloReply
			// The result stays with one member for as long as that answers, and is this member only if no other does.
			if result.QMID == "" || result.QMID == snap.qmid || call.QMID == before.QMID && call.QMID != snap.qmid {
				result.helloReply, result.address = call.helloReply, address
			}
		}
		if result.QMID != "" && !object.HasPartnerInsert(seed.Channel) {
			break
		}
	}
	slices.Sort(failures)
	switch {
	case l.tasks.Context().Err() != nil:
		return
	case len(addresses) == 0:
		result.err = errors.New("it has no address; set CONNAME")
	case result.QMID == "":
		result.err = errors.New(strings.Join(slices.Compact(failures), "; "))
	}
	l.seeds.setResult(seed, result)
	if result.err == nil && (!before.connected(snap) || result.QMID != before.QMID) {
		l.tracker.refresh()
	} else if result.err != nil && before.err == nil {
		l.log.Warn("cannot reach a seed, and will keep trying", "channel", seed.Channel, "error", result.err)
	}
}

type seedCall struct {
	helloReply
	err error
}

// callAll joins the members at all of a name's addresses at once, and returns the outcome for each address.
func (l *contactLoop) callAll(snap *snapshot, channel, address string, before seedResult) map[string]*seedCall {
	outcomes := map[string]*seedCall{}
	var calls sync.WaitGroup
	for _, target := range l.resolve(address) {
		outcome := &seedCall{helloReply: before.answers[target]}
		outcomes[target] = outcome
		if !(seedResult{helloReply: outcome.helloReply, gossipPool: before.gossipPool}).connected(snap) {
			calls.Go(func() { outcome.helloReply, outcome.err = l.joinSeed(snap, channel, target) })
		}
	}
	calls.Wait()
	return outcomes
}

// maxSeedAddresses bounds the calls for one name. It is above the size of any cluster that has been run.
const maxSeedAddresses = 1024

// resolve returns an address for each member that a name may stand for. A name with no more than one address of each family
// is one machine. It is left to the dialler, as is a name that does not resolve.
func (l *contactLoop) resolve(address string) []string {
	ctx, cancel := context.WithTimeout(l.tasks.Context(), l.settings.RequestTimeout)
	defer cancel()
	host, port, _ := net.SplitHostPort(address)
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var v4, v6 []string
	for _, ip := range ips[:min(len(ips), maxSeedAddresses)] {
		if ip = ip.Unmap(); ip.Is4() {
			v4 = append(v4, net.JoinHostPort(ip.String(), port))
		} else {
			v6 = append(v6, net.JoinHostPort(ip.String(), port))
		}
	}
	if len(v4) < 2 && len(v6) < 2 {
		return []string{address}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(v4, v6...))))
}

// joinSeed checks that the right member is at address, and joins its gossip.
func (l *contactLoop) joinSeed(snap *snapshot, channel, address string) (helloReply, error) {
	hello, err := l.client.hello(l.tasks.Context(), address)
	channel = object.WithPartner(channel, hello.Name)
	switch now := l.tracker.current().admissions; {
	case err != nil:
		return helloReply{}, err
	case now.blocks(hello.QMID):
		return helloReply{}, errors.New(now.blockOf(hello.QMID).String())
	case len(hello.Receivers) == 0:
		return helloReply{}, fmt.Errorf("%s at %s has no CLUSRCVR channel in cluster %s yet, or has left: define one there, or point this CLUSSDR or seed at another member",
			hello.Name, address, l.config.Cluster)
	case channel != "" && !slices.Contains(hello.Receivers, channel):
		return helloReply{}, fmt.Errorf("%s at %s has no CLUSRCVR channel named %s; it has %s. A CLUSSDR must bear the name of its partner's CLUSRCVR",
			hello.Name, address, channel, strings.Join(hello.Receivers, ", "))
	case hello.QMID != snap.qmid && snap.gossipPool != nil:
		if err := snap.gossipPool.Join(address); err != nil {
			l.log.Debug("cannot join a seed's gossip", "error", err) // memberlist's message runs to several lines.
			return helloReply{}, fmt.Errorf("%s at %s answers, but does not gossip yet", hello.Name, address)
		}
	}
	return hello, nil
}
