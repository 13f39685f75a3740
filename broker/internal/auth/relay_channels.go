package auth

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// unnamedRelay stands for a relay that gives no name, so that generic QMGRMAP rules match it. No queue manager has this name.
const unnamedRelay = "(unnamed)"

// relayLink is what a relay is to this node, counting only the channels that admit it.
type relayLink struct {
	isMember  bool   // Of the cluster that the request is about or, if there is none, of any of this node's.
	isFull    bool   // Of one of this node's clusters.
	isPartner bool   // It has a channel of its own to this node.
	user      string // The MCAUSER of its channel.
}

// admitRelay applies the rules of the channels on which a relay's messages would arrive: the cluster receivers of the
// clusters that it shares with this node, and the receiver of its sender channel. One of them must admit it.
func (a *Authority) admitRelay(r Relay, about string) (link relayLink, refusal error) {
	inbound := slices.DeleteFunc(a.qm.Catalog.Definitions(object.Channels), func(def object.Definition) bool {
		kind := object.ChannelType.Of(def)
		return def.IsTemplate() || kind != object.Receiver && kind != object.Requester && kind != object.ClusterReceiver
	})
	memberships := slices.DeleteFunc(slices.Clone(r.MemberOf), func(cluster string) bool { return about != "" && cluster != about })
	admitted := false
	for _, def := range inbound {
		inAny := func(names []string) bool {
			return slices.ContainsFunc(def.Clusters(a.qm.Catalog), func(name string) bool { return slices.Contains(names, name) })
		}
		asMember, asPartner := inAny(r.MemberOf), object.ChannelType.Of(def) != object.ClusterReceiver && slices.Contains(r.Channels, def.Name())
		if !asMember && !asPartner && r.Name != "" { // A relay without a name could be at the end of any channel.
			continue
		}
		user, err := a.checkRelay(r, def.Name(), def)
		if err != nil {
			refusal = cmp.Or(refusal, err)
			continue
		}
		if !admitted {
			admitted, link.user = true, user
		}
		link.isMember = link.isMember || inAny(memberships) || r.Name == ""
		link.isPartner = link.isPartner || asPartner
		link.isFull = link.isFull || inAny(r.FullIn)
	}
	switch {
	case admitted:
		return link, nil
	case refusal != nil:
		return relayLink{}, refusal
	}
	return a.admitStranger(r, inbound)
}

// admitStranger is for a relay that has no channel to this node. Every receiving channel must admit it, and any MCAUSER
// of theirs restricts it, so that a queue manager gains nothing by leaving its own channel unnamed.
func (a *Authority) admitStranger(r Relay, inbound []object.Definition) (link relayLink, _ error) {
	names := slices.Clone(r.Channels)
	for _, def := range inbound {
		names = append(names, def.Name())
		link.isPartner = link.isPartner || r.IsOlder && object.ChannelType.Of(def) != object.ClusterReceiver
	}
	if len(names) == 0 {
		names = []string{"SYSTEM.DEF.RECEIVER"}
	}
	for _, name := range names {
		def, _ := a.qm.Catalog.Definition(object.Channels, name)
		user, err := a.checkRelay(r, name, def)
		if err != nil {
			return relayLink{}, fmt.Errorf("%s has no channel to %s, so the rules of all receiving channels apply to what it relays: %w", r.Origin(), a.qm.Name(), err)
		}
		if user != mqmUser {
			link.user = cmp.Or(link.user, user)
		}
	}
	if r.Blocked != "" {
		a.logRefusal("not authorized", r.Name+" is blocked", "from", r.Origin(), "to", "relay a request", "rule", r.Blocked)
		return relayLink{}, reason.Errorf(reason.NotAuthorized, "%s takes nothing that %s relays, because %s", a.qm.Name(), r.Origin(), r.Blocked)
	}
	return link, nil
}

// checkRelay returns the MCAUSER that a channel gives a relay. def is zero if the channel is not defined.
func (a *Authority) checkRelay(r Relay, channel string, def object.Definition) (user string, err error) {
	rule, err := a.checkConnection(def, Attempt{Channel: channel, Address: r.Address, Certificate: r.Certificate, QMgr: cmp.Or(r.Name, unnamedRelay)})
	return cmp.Or(rule.MCAUser, object.MCAUser.Of(def)), err
}

// checkRelayedUser applies the rules of the HTTP channel that block a user by name, so that a relay is no way round
// them. Its other rules, and *MQADMIN, are about clients' own connections, and would stop all relayed administration.
func (a *Authority) checkRelayedUser(r Relay, user string) error {
	attempt := Attempt{Channel: cmp.Or(a.Doors().HTTP, object.DefaultHTTPChannel), Address: r.Address, User: user}
	for _, rule := range a.RulesFor(attempt) {
		if rule.Type == UserMap && rule.Source == "NOACCESS" {
			if err := a.block(attempt, rule, "SET "+rule.String()+" ACTION(REMOVE)"); err != nil {
				return err
			}
		}
	}
	return a.checkBlockedUser(attempt, user, false)
}
