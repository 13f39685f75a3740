package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
)

// providerFunc is a provider of passwords.
type providerFunc func(context.Context, Credentials) (Identity, error)

func (f providerFunc) LogIn(ctx context.Context, c Credentials) (Identity, error) { return f(ctx, c) }

// anyName takes the password "right" for any name, and puts the user in the group staff.
func anyName(_ context.Context, c Credentials) (Identity, error) {
	if c.Secret != "right" {
		return Identity{}, Denial("a private cause")
	}
	return Identity{Name: c.User, Groups: []string{"staff"}}, nil
}

func policyWithProvider(ask providerFunc) Policy {
	return Policy{Users: testUsers(), Providers: []ProviderBlock{{Name: "corp", Provider: ask, Roles: GroupRoles{Application: []string{"staff"}}}}}
}

func standbyWithProvider(ask providerFunc) *Authority {
	return ForStandby(Config{Policy: policyWithProvider(ask), Logger: hclog.NewNullLogger()})
}

func callerWith(user, secret string) Caller {
	return Caller{Door: Door{Channel: "SYSTEM.DEF.SVRCONN"}, Address: netip.MustParseAddr("192.0.2.6"), User: user, Secret: secret}
}

func TestAProvidersUserHasNoAuthorityOfANamesake(t *testing.T) {
	f := newFixture(t)
	f.SetPolicy(policyWithProvider(anyName))
	f.record("mqm QUEUE OTHERS PUT", "svc QUEUE OTHERS PUT", "+staff QUEUE SHARED PUT", "corp:svc QUEUE OWN PUT")
	for _, name := range []string{"mqm", "svc"} {
		admission, err := f.Admit(t.Context(), callerWith(name, "right"))
		qmgrtest.Must(t, err)
		p := admission.Principal
		if p.Owner() != "corp:"+name || p.IsAdmin() || p.Has(Put, Queue, "OTHERS") || !p.Has(Put, Queue, "SHARED") || p.isOwnName("mqm") {
			t.Errorf("%s has the wrong name or rights", p.Name)
		}
	}
	// This is the principal of a message's user, on a channel with PUTAUT(CTX).
	if p := f.user("corp:svc"); !p.Has(Put, Queue, "OWN") || p.Has(Put, Queue, "SHARED") || p.Has(Put, Queue, "OTHERS") {
		t.Error("a name alone has other rights than those granted to it")
	}
}

func TestTheFilesSecretsNeverReachAProvider(t *testing.T) {
	a := standbyWithProvider(func(_ context.Context, c Credentials) (Identity, error) {
		t.Errorf("the provider is asked about %q", c.User)
		return Identity{}, Denial("no")
	})
	for _, c := range []Caller{callerWith("admin", "x"), callerWith(" Admin", "x"), callerWith("", "x"), callerWith("ann", NewToken()), callerWith("ann", "eyJhIjoxfQ.b.c")} {
		if _, err := a.Admit(t.Context(), c); !errors.Is(err, errLogin) {
			t.Errorf("%q: %v", c.User, err)
		}
	}
}

func TestATokenIsKnownByItsHeader(t *testing.T) {
	for header, want := range map[string]bool{`{"alg":"RS256"}`: true, `{ "alg": "RS256" }`: true, "{\n\t\"alg\": \"RS256\"\n}": true, `{"a`: false, `12`: false} {
		if secret := base64.RawURLEncoding.EncodeToString([]byte(header)) + ".claims.signature"; isJWT(secret) != want || isJWT(secret+".more") {
			t.Errorf("%s, with the header %s, is mistaken", secret, header)
		}
	}
}

func TestAProvidersNameMustBePlainText(t *testing.T) {
	a := standbyWithProvider(anyName)
	for _, name := range []string{"ann\nforged", "ann ", "\xff", strings.Repeat("a", MaxNameLength)} {
		if _, err := a.Admit(t.Context(), callerWith(name, "right")); allowed(t, err) {
			t.Errorf("%q is admitted", name)
		}
	}
}

func TestParallelGuessesAtAProviderGainNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := standbyWithProvider(func(ctx context.Context, c Credentials) (Identity, error) {
			time.Sleep(map[bool]time.Duration{true: 2, false: 1}[c.Secret == "right"] * time.Millisecond)
			return anyName(ctx, c)
		})
		var guesses sync.WaitGroup
		var answered atomic.Int32
		for i := range 20 {
			guesses.Go(func() {
				_, err := a.Admit(t.Context(), callerWith("ann"+strings.Repeat(" ", i), fmt.Sprint(i)))
				if !errors.Is(err, errThrottled) && err.Error() == errLogin.Error() {
					answered.Add(1)
				}
			})
		}
		_, err := a.Admit(t.Context(), callerWith("Ann", "right"))
		guesses.Wait()
		if answered.Load() != userFailures || !errors.Is(err, errThrottled) {
			t.Errorf("%d guesses were answered, and the right one got: %v", answered.Load(), err)
		}
	})
}

func TestAProviderThatHangsGetsFewCallsAndCountsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		var isUp atomic.Bool
		a := standbyWithProvider(func(ctx context.Context, c Credentials) (Identity, error) {
			calls.Add(1)
			if isUp.Load() {
				return anyName(ctx, c)
			}
			<-ctx.Done()
			return Identity{}, ctx.Err()
		})
		var logins sync.WaitGroup
		began := time.Now()
		for i := range 3 * maxProviderCalls {
			logins.Go(func() {
				if _, err := a.Admit(t.Context(), callerWith("ann", fmt.Sprint(i))); !errors.As(err, new(UnavailableError)) {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if _, err := a.Admit(t.Context(), callerWith("", "admin")); err != nil || calls.Load() != maxProviderCalls {
			t.Errorf("the provider has %d calls, and the file's administrator gets: %v", calls.Load(), err)
		}
		logins.Wait()
		if time.Since(began) != DefaultProviderTimeout || len(a.providerWarnings()) != 1 {
			t.Errorf("the refusals took %s, with the warnings %q", time.Since(began), a.providerWarnings())
		}
		isUp.Store(true)
		calls.Store(0)
		for range 3 {
			_, err := a.Admit(t.Context(), callerWith("ann", "right"))
			qmgrtest.Must(t, err)
			time.Sleep(recentLoginLifetime / 2)
		}
		if calls.Load() != 2 || a.providerWarnings() != nil {
			t.Errorf("three logins in a minute made %d calls, and left the warnings %q", calls.Load(), a.providerWarnings())
		}
	})
}

func TestACookieIsRenewedUntilTheProviderRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error
		var renew func(context.Context) (Identity, error)
		renew = func(context.Context) (Identity, error) {
			return Identity{Name: "ann", Groups: []string{"staff"}, Ends: time.Now().Add(5 * time.Minute), Renew: renew}, failure
		}
		a := standbyWithProvider(func(ctx context.Context, _ Credentials) (Identity, error) { return renew(ctx) })
		admission, err := a.Admit(t.Context(), callerWith("ann", "right"))
		qmgrtest.Must(t, err)
		c := callerWith("", "")
		c.Cookie = a.NewCookie(admission)
		down := errors.New("down")
		for i, step := range []struct {
			after   time.Duration
			failure error
			want    string
		}{
			{time.Hour, nil, "<nil>"}, {290 * time.Second, down, "<nil>"}, {10 * time.Second, down, "has ended"}, {time.Minute, nil, "<nil>"},
			{time.Hour, Denial("gone"), "has ended"}, {time.Hour, nil, "has ended"},
		} {
			time.Sleep(step.after)
			failure = step.failure
			if _, err := a.Admit(t.Context(), c); !strings.Contains(fmt.Sprint(err), step.want) {
				t.Errorf("step %d: got %v, want %s", i, err, step.want)
			}
		}
	})
}
