package remote

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// Every relayed request has these headers, unless an older release sends it.
const (
	nameHeader    = "Ferry-Relay"   // The sender's name, which counts only without TLS.
	channelHeader = "Ferry-Channel" // Its sender channel to the target, unless it found the target in a cluster.
)

// standingTimeout bounds the wait for a full repository. It leaves most of askTimeout for the answer.
const standingTimeout = 3 * time.Second

// Caller describes the queue manager that has relayed a request here. certificate is nil without TLS. cluster is the one
// to which the caller must belong, or blank.
func (r *Relay) Caller(request *http.Request, certificate *certs.Identity, cluster string) auth.Relay {
	caller := auth.Relay{Address: auth.AddressOf(request.RemoteAddr), Certificate: certificate, IsOlder: request.Header.Get(nameHeader) == ""}
	if certificate != nil {
		caller.Name = certificate.Name
	} else if name := request.Header.Get(nameHeader); object.ValidateName(object.QMgr, name) == nil {
		caller.Name = name
	} else {
		return caller
	}
	if channel := request.Header.Get(channelHeader); object.ValidateName(object.Channel, channel) == nil {
		caller.Channels = []string{channel}
	}
	standing := r.Clusters.StandingOf(caller.Name)
	mayHaveJoined := len(standing.MemberOf)+len(caller.Channels) == 0 || cluster != "" && !slices.Contains(standing.MemberOf, cluster)
	mayBePromoted := len(standing.MemberOf) > 0 && len(standing.FullIn) == 0 && certificate != nil && certificate.Full
	if mayHaveJoined || mayBePromoted {
		ctx, cancel := context.WithTimeout(request.Context(), standingTimeout)
		defer cancel()
		standing = r.Clusters.LatestStandingOf(ctx, caller.Name)
	}
	caller.MemberOf, caller.FullIn, caller.Blocked = standing.MemberOf, standing.FullIn, standing.Blocked
	if caller.IsOlder {
		caller.Channels = r.channelsFrom(caller.Name)
	}
	return caller
}

// channelsFrom names the channels on which a queue manager has sent here.
func (r *Relay) channelsFrom(name string) (channels []string) {
	for _, status := range r.Channels.Statuses() {
		if status.Partner == name && (status.Type == object.Receiver || status.Type == object.Requester) {
			channels = append(channels, status.Name)
		}
	}
	return channels
}
