package httpapi

import (
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// admitRelayed logs in a request that another queue manager has passed on.
func (c *Config) admitRelayed(x *web.Exchange, route web.Route) error {
	// These refusals come first, so that nobody is asked for a password in vain.
	if !route.Has(relayable) {
		return errNotRelayable
	} else if c.NoRemoteAdmin && !route.Has(web.Question) {
		return reason.Errorf(reason.NotAuthorized, "%s has remote_admin = false: send this to its own HTTP address", c.QMgr.Name())
	}
	relayed := auth.Relayed{Audience: audienceOf(route), User: x.Request.Header.Get(userHeader)}
	if route.Has(web.Question) {
		relayed.Cluster = x.Path("cluster")
	}
	relayed.Relay = c.Relay.Caller(x.Request, x.Partner(), relayed.Cluster)
	if encoded := x.Request.Header.Get(proofHeader); encoded != "" {
		if proof, err := base64.StdEncoding.DecodeString(encoded); err != nil || json.Unmarshal(proof, &relayed.Proof) != nil {
			return web.BadRequest("the header %s is not JSON in base64", proofHeader)
		}
	}
	err := x.AuthenticateRelayed(c.Auth, relayed)
	if errors.As(err, new(auth.LoginWantedError)) {
		x.Writer.Header().Set(client.LoginWantedHeader, c.QMgr.Name())
	}
	return err
}

// audienceOf lets the partner of a channel follow a message, as ferry route and ferry trace do. The other questions
// reveal more, and only the members of a cluster need them.
func audienceOf(route web.Route) auth.Audience {
	switch {
	case !route.Has(web.Question):
		return auth.NoQMgrs
	case route.Path == "/v1/queues/{queue}/route", route.Path == "/v1/trace/{id}":
		return auth.MembersAndPartners
	}
	return auth.Members
}
