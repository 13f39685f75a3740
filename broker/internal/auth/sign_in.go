package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// SignInLifetime is how long a user may take at the provider's page.
const SignInLifetime = 10 * time.Minute

// BrowserProvider is a Provider that can sign a browser in at a page of its own, by OAuth's authorization code flow.
// Its errors are like those of LogIn.
type BrowserProvider interface {
	Provider
	// SignsIn reports whether it is set up for that.
	SignsIn() bool
	SignInURL(ctx context.Context, flow Flow) (string, error)
	// Redeem checks the code with which the browser has come back.
	Redeem(ctx context.Context, flow Flow, code string) (Identity, error)
}

// Flow has the values that tie the steps of one sign-in together.
type Flow struct {
	ReturnTo               string // The URL to which the provider sends the browser back.
	State, Nonce, Verifier string
}

var (
	errNoSignIn    = reason.Errorf(reason.NotSupported, "the console cannot sign in at a provider: give the configuration file an oidc block with a client_id")
	errOtherSignIn = LoginError{error: reason.Errorf(reason.NotAuthorized, "the sign-in has taken too long, or did not begin in this browser: sign in again")}
)

func (p *policy) browserProvider() (*provider, BrowserProvider) {
	for _, candidate := range p.providers {
		if browser, ok := candidate.Provider.(BrowserProvider); ok && browser.SignsIn() {
			return candidate, browser
		}
	}
	return nil, nil
}

// OffersSignIn reports whether BeginSignIn can succeed.
func (a *Authority) OffersSignIn() bool {
	p, _ := a.policy.Load().browserProvider()
	return p != nil
}

// flowOf derives a sign-in's values from its ticket, which only the browser keeps. So a sign-in that is never finished
// costs no memory, and neither the ticket's end time nor the URL can be changed between the steps.
func (a *Authority) flowOf(ticket, returnTo string) Flow {
	derive := func(purpose string) string {
		return base64.RawURLEncoding.EncodeToString(a.passwords.digest(purpose + strconv.Quote(ticket) + returnTo))
	}
	return Flow{returnTo, derive("state"), derive("nonce"), derive("verifier")}
}

// BeginSignIn returns the provider's page, and a ticket that the browser must keep secret and show to FinishSignIn.
func (a *Authority) BeginSignIn(ctx context.Context, returnTo string) (page, ticket string, err error) {
	p, browser := a.policy.Load().browserProvider()
	if p == nil {
		return "", "", errNoSignIn
	}
	ticket = strconv.FormatInt(time.Now().Add(SignInLifetime).Unix(), 10) + "." + rand.Text()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.timeout())
	defer cancel()
	if page, err = browser.SignInURL(ctx, a.flowOf(ticket, returnTo)); err != nil {
		return "", "", a.providerFailed(p, err)
	}
	return page, ticket, nil
}

// FinishSignIn is Admit for a browser that the provider has sent back with a state and a code.
func (a *Authority) FinishSignIn(ctx context.Context, c Caller, ticket, returnTo, state, code string) (Admission, error) {
	p, browser := a.policy.Load().browserProvider()
	if p == nil {
		return Admission{}, errNoSignIn
	}
	flow := a.flowOf(ticket, returnTo)
	digits, _, _ := strings.Cut(ticket, ".")
	if ends, _ := strconv.ParseInt(digits, 10, 64); time.Now().Unix() >= ends || !hmac.Equal([]byte(state), []byte(flow.State)) {
		return Admission{}, errOtherSignIn
	}
	c.User = ":sign-in" // Failures are counted apart from those of tokens, which an application may be sending from the same address.
	if err := a.passwords.throttle.decide(c, nil); err != nil {
		return Admission{}, err
	}
	ac, err := a.callProvider(context.WithoutCancel(ctx), p, true, func(ctx, _ context.Context) (Identity, error) { return browser.Redeem(ctx, flow, code) })
	if denial, denied := errors.AsType[deniedLogin](err); denied {
		a.logRefusal("a sign-in has failed", c.Address.String(), "from", c.Address.String(), "provider", p.Name, "cause", denial.cause)
		return Admission{}, a.passwords.throttle.decide(c, err)
	} else if err != nil {
		return Admission{}, err
	}
	c.User = ""
	return a.admit(ac, c, true)
}
