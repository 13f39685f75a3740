package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/ibmrest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// memberHeader names the queue manager that is to answer.
const memberHeader = "Ferry-Member"

// addressee returns the other queue manager that a request is for, or "" if this one is to answer.
func (c *Config) addressee(x *web.Exchange, route web.Route) (string, error) {
	self, name := c.QMgr.Name(), x.Request.Header.Get(memberHeader)
	switch gateway := x.Request.Header.Get(ibmrest.GatewayHeader); {
	case gateway != "" && gateway != self:
		return "", reason.Errorf(reason.QMgrNameError, "%s names %s, and this is %s", ibmrest.GatewayHeader, object.Quote(gateway), self)
	case gateway != "":
		name = x.Path("qmgr")
	case route.Has(web.AtMember):
		name = x.Path("member")
	}
	here := name == "" || c.Relay.IsSelf(name)
	switch {
	case here && !x.WasRelayed:
		return "", nil
	case !route.Has(web.Relayed | web.AtMember | web.Question):
		return "", web.BadRequest("only administration is relayed: send this to the queue manager's own HTTP address, or name it in a put")
	case !x.WasRelayed:
		return name, nil
	case !here:
		return "", reason.Errorf(reason.QMgrNameError, "%s has the address at which %s was expected", self, object.Quote(name))
	case c.NoRemoteAdmin && !route.Has(web.Question):
		return "", reason.Errorf(reason.NotAuthorized, "%s has remote_admin = false: send this to its own HTTP address", self)
	}
	return "", nil
}

// sendToNamed relays a request to the queue manager with that name or QMID.
func (c *Config) sendToNamed(x *web.Exchange, name string) error {
	// The role is checked here too, since a member without users would do anything for anybody.
	check := web.Admins
	if x.Request.Method == http.MethodGet {
		check = web.Readers
	}
	if err := check(x); err != nil {
		return err
	}
	target, err := c.Relay.Find(x.Context(), name)
	if err != nil {
		return err
	}
	return c.relayTo(x, target)
}

// relayTo answers with what another queue manager says to the same request.
func (c *Config) relayTo(x *web.Exchange, target remote.Target) error {
	body, err := x.AdminBody()
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(x.Context(), x.Request.Method, remote.URL+x.Request.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(web.CSRFHeader, "1")
	request.Header.Set(web.UserHeader, x.Principal().User())
	request.Header.Set(memberHeader, target.Identity)
	response, err := c.Relay.Transport(target).RoundTrip(request)
	switch {
	case err == nil:
	case errors.Is(err, reason.HostNotAvailable) || x.Request.Method == http.MethodGet:
		return reason.Errorf(reason.HostNotAvailable, "%s must be running to do this, and %s gets no answer from it: %v", target.Name, c.QMgr.Name(), remote.Cause(err))
	default:
		return reason.Errorf(reason.OutcomePending, "%s got the request, and its answer was lost: %v", target.Name, err)
	}
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); kind != "" {
		x.Writer.Header().Set("Content-Type", kind)
	}
	x.Writer.WriteHeader(response.StatusCode)
	if _, err := io.Copy(x.Writer, response.Body); err != nil {
		panic(http.ErrAbortHandler) // This breaks the connection, so that the client cannot take a part for the whole.
	}
	return nil
}
