package amqp

import (
	"errors"
	"net/url"
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// maxAlternates bounds a failover-server-list.
const maxAlternates = 32

func redirect(why, address string) *amqpcodec.Error {
	err := amqpcodec.CondConnectionRedirect.Errorf("%s: connect to %s", why, address)
	err.Info = symbolMap(redirectFields(address)...)
	return err
}

func redirectToMember(member, address string) *amqpcodec.Error {
	return redirect("the cluster is moving this connection to "+member, address)
}

func isRedirect(err error) bool {
	own, ok := errors.AsType[*amqpcodec.Error](err)
	return ok && own.Condition == amqpcodec.CondConnectionRedirect
}

// redirectFields describes a URL in the form of a redirect, which is also that of an item in a failover-server-list.
func redirectFields(address string) []symbolPair {
	parsed, err := url.Parse(address)
	if err != nil || address == "" {
		return nil
	}
	port, _ := strconv.ParseUint(parsed.Port(), 10, 16) // The port is that of a bound socket, so it is valid.
	host := amqpcodec.AppendString(nil, parsed.Hostname())
	return []symbolPair{
		{"network-host", host}, {"hostname", host}, {"port", amqpcodec.AppendInt(nil, int32(port))},
		{"scheme", amqpcodec.AppendString(nil, parsed.Scheme)},
	}
}

// welcome asks the balancer about a client that has connected, and refuses it if it belongs on another member.
//
// Qpid JMS follows a redirect only to an address that is not in its list, and otherwise starts at the top of that list.
// So a client that is moving may come to any member. That member replaces the list with one that lacks the target, and
// repeats the redirect.
func (s *Server) welcome(h *handshake, client balance.Client, isJMS bool) (w balance.Welcome, refusal error) {
	if s.Balancer == nil {
		return w, nil
	}
	switch w = s.Balancer.Welcome(client, isJMS); {
	case w.Refused:
		return w, errStopping
	case w.URL != "":
		// This member is in the list because Qpid ignores an empty one.
		others := slices.DeleteFunc(w.Others, func(address string) bool { return address == w.URL })
		h.failoverList = h.listOf(append(others, w.Own))
		return w, redirectToMember(w.Member, w.URL)
	}
	return w, nil
}

// alternates names a replicated queue manager's other instances, and then the given members. It is empty until all the
// instances' addresses are known, since Qpid JMS replaces its own list with it.
func (s *Server) alternates(members []string) (all []string) {
	if s.Replica == nil {
		return members
	}
	instances := s.Replica.OtherURLs()
	if len(instances) < len(s.Replica.Instances)-1 {
		return nil
	}
	for _, instance := range instances {
		all = append(all, instance.AMQP)
	}
	return append(all, members...)
}

// listOf returns a failover-server-list with as many of the URLs as the peer's frames have room for.
func (t *transport) listOf(addresses []string) []symbolPair {
	if len(addresses) == 0 {
		return nil
	}
	const otherFields = 384
	list, builder := amqpcodec.BeginList(nil)
	for _, address := range addresses[:min(len(addresses), maxAlternates)] {
		fields := redirectFields(address)
		if longer := symbolMap(fields...).Append(list); fields != nil && len(longer)+otherFields <= int(t.peerFrameSize) {
			list = longer
		}
	}
	return []symbolPair{{"failover-server-list", builder.End(list)}}
}
