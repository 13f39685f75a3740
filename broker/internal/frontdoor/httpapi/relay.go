package httpapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/ibmrest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	// memberHeader names the queue manager that is to answer.
	memberHeader = "Ferry-Member"
	// In a relayed request, userHeader names the user who logged in at the relay, and proofHeader holds an auth.Proof.
	userHeader  = "Ferry-User"
	proofHeader = "Ferry-Proof"

	relayable = web.Relayed | web.RelayedPut | web.AtMember | web.Question
)

var errNotRelayable = web.BadRequest("this request is not relayed: send it to the queue manager's own HTTP address, or give qmgr in a raw put or a load")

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
	if name == "*" {
		return "", web.BadRequest("a request goes to one member: list them with GET /v1/members, and send it to each")
	}
	here := name == "" || c.Relay.IsSelf(name)
	switch {
	case here && !x.WasRelayed:
		return "", nil
	case !route.Has(relayable):
		return "", errNotRelayable
	case !x.WasRelayed:
		return name, nil
	case !here:
		return "", reason.Errorf(reason.QMgrNameError, "%s has the address at which %s was expected", self, object.Quote(name))
	}
	return "", nil
}

// sendToNamed relays a request to the queue manager with that name or QMID.
func (c *Config) sendToNamed(x *web.Exchange, route web.Route, name string) error {
	// The role is checked here too, since a member without users would do anything for anybody.
	check := func(x *web.Exchange) error {
		return x.Principal().CheckRole(auth.Admin, "have MQSC or a change relayed to another queue manager")
	}
	if route.Path == "/v1/retained" { // Rights to topics are checked only where the publications are.
		check = web.Admins
	} else if x.Request.Method == http.MethodGet {
		check = web.Readers
	}
	if err := check(x); err != nil {
		return err
	}
	if route.Has(web.Messaging|web.Browsing) && x.Request.Method == http.MethodGet { // The reader role alone shows no message.
		if err := route.Access(x); err != nil {
			return err
		}
	}
	target, err := c.Relay.Find(x.Context(), name)
	if err != nil {
		return err
	}
	body, err := c.bodyToRelay(x, route)
	if err != nil {
		return err
	}
	return c.relayTo(x, target, body)
}

func (c *Config) bodyToRelay(x *web.Exchange, route web.Route) ([]byte, error) {
	switch {
	case route.Has(web.RelayedPut):
		return readPutBody(x, object.MaxMsgLength.Of(c.QMgr.Catalog.QMgrDefinition()))
	case route.Path == planPath:
		return candidateBody(x)
	}
	return x.AdminBody()
}

// relayTo answers with what another queue manager says to the same request.
func (c *Config) relayTo(x *web.Exchange, target remote.Target, body []byte) error {
	request, err := http.NewRequestWithContext(x.Context(), x.Request.Method, remote.URL+x.Request.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set(web.CSRFHeader, "1")
	request.Header.Set(memberHeader, target.Identity)
	relayCondition(x.Request, request)
	for _, name := range []string{"Idempotency-Key", "Traceparent", "Tracestate"} {
		if values := x.Request.Header.Values(name); values != nil {
			request.Header[name] = values
		}
	}
	var certified string // The target's name, as its certificate proves it.
	response, err := c.Relay.Send(target, request, func(to auth.Target) { certified = c.proveCaller(x, request, to) })
	switch {
	case err == nil:
	case errors.Is(err, reason.HostNotAvailable) || x.Request.Method == http.MethodGet:
		return reason.Errorf(reason.HostNotAvailable, "%s must be running to do this, and %s gets no answer from it: %v", target.Name, c.QMgr.Name(), remote.Cause(err))
	default:
		return reason.Errorf(reason.OutcomePending, "%s got the request, and its answer was lost: %v", target.Name, err)
	}
	defer response.Body.Close()
	for _, name := range []string{"Content-Type", "ETag", warningHeader} {
		for _, value := range response.Header.Values(name) {
			x.Writer.Header().Add(name, value)
		}
	}
	// The target may ask for a login only in its own name, and cannot end the caller's login here.
	if response.StatusCode == http.StatusUnauthorized {
		response.StatusCode = http.StatusForbidden
	}
	if response.StatusCode == http.StatusForbidden && response.Header.Get(client.LoginWantedHeader) != "" && certified != "" {
		x.Writer.Header().Set(client.LoginWantedHeader, certified)
	}
	x.Writer.WriteHeader(response.StatusCode)
	var answer io.Writer = x.Writer
	if response.Header.Get("Content-Type") == web.NDJSON {
		answer = x.Stream()
	}
	if _, err := io.Copy(answer, response.Body); err != nil {
		panic(http.ErrAbortHandler) // This breaks the connection, so that the client cannot take a part for the whole.
	}
	return nil
}

// proveCaller says in a request that is to be relayed whose it is. It returns the target's name, if a certificate proves that.
func (c *Config) proveCaller(x *web.Exchange, request *http.Request, to auth.Target) (certified string) {
	request.Header.Set(userHeader, x.Principal().User())
	if to.Certificate == nil {
		return ""
	}
	own := parseLogin(x.Request.Header.Get("Authorization"))
	proof, _ := json.Marshal(c.Auth.Prove(x.Principal(), own, loginGivenFor(x.Request, to.Certificate.Name), to)) // It holds only text and bytes.
	request.Header.Set(proofHeader, base64.StdEncoding.EncodeToString(proof))
	return to.Certificate.Name
}

// loginGivenFor returns the login that a request gives for the queue manager with that name, if it gives one.
func loginGivenFor(r *http.Request, member string) auth.Login {
	for entry := range strings.SplitSeq(strings.Join(r.Header.Values(client.MemberLoginHeader), ","), ",") {
		if name, login, _ := strings.Cut(strings.TrimSpace(entry), " "); name == member {
			return parseLogin(strings.TrimSpace(login))
		}
	}
	return auth.Login{}
}

// parseLogin reads the value of an Authorization header.
func parseLogin(authorization string) (login auth.Login) {
	if scheme, token, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return auth.Login{Secret: strings.TrimSpace(token)}
	}
	login.User, login.Secret, _ = (&http.Request{Header: http.Header{"Authorization": {authorization}}}).BasicAuth()
	return login
}
