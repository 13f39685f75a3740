package ldap

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	goldap "github.com/go-ldap/ldap/v3"
	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

func TestAServerThatHangsIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 3 * time.Second
		hangs := map[string]*atomic.Bool{"a": {}, "b": {}}
		s := &servers{life: t.Context(), timeout: timeout, list: []*serverState{{Server: Server{Host: "a"}}, {Server: Server{Host: "b"}}}}
		s.probe = func(*connection) error { return nil }
		s.connect = func(ctx context.Context, server Server) (*connection, error) {
			if hangs[server.Host].Load() {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			socket, _ := net.Pipe()
			return &connection{socket: socket}, nil
		}
		expect := func(step string, wait time.Duration, works bool) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			began := time.Now()
			if err := s.use(ctx, func(*connection) error { return nil }); (err == nil) != works || time.Since(began) != wait {
				t.Fatalf("%s: got %v after %s", step, err, time.Since(began))
			}
			synctest.Wait()
		}
		hangs["a"].Store(true)
		expect("the first hangs", headStart, true)
		expect("the second is preferred", 0, true)
		hangs["b"].Store(true)
		expect("both hang", timeout, false)
		for range 30 {
			expect("both are known to be down", 0, false)
			time.Sleep(2 * time.Second)
		}
		hangs["a"].Store(false)
		time.Sleep(timeout + probeInterval)
		expect("this login starts the probe", 0, false)
		expect("the probe has succeeded", 0, true)

		hangs["a"].Store(true)
		time.Sleep(time.Hour)
		expect("both hang again", timeout, false)
		time.Sleep(time.Hour)
		hangs["b"].Store(false)
		if err := s.use(t.Context(), func(*connection) error { return nil }); err != nil {
			t.Errorf("an old failure still counts: %v", err)
		}
	})
}

func TestAServerThatHangsOnlyOnSearchesIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 3 * time.Second
		d := &directory{Settings: Settings{Users: UserSearch{Base: "dc=a"}}.withDefaults()}
		s := &servers{life: t.Context(), timeout: timeout, list: []*serverState{{}}, probe: d.probe}
		s.connect = func(ctx context.Context, _ Server) (*connection, error) {
			socket, server := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, server) }()
			context.AfterFunc(ctx, func() { _ = socket.Close() })
			c := &connection{socket: socket, ldap: goldap.NewConn(socket, false)}
			c.ldap.Start()
			return c, nil
		}
		for _, wait := range []time.Duration{timeout, 0, 0, 0, 0, 0, 0, 0, 0, 0} {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			began := time.Now()
			err := s.use(ctx, func(c *connection) error {
				_, err := d.findUser(c, "ann")
				return err
			})
			cancel()
			if err == nil || time.Since(began) != wait {
				t.Fatalf("got %v after %s, want a failure after %s", err, time.Since(began), wait)
			}
			time.Sleep(2 * time.Second)
		}
	})
}

func TestOnlyAServersFailureIsTriedOnAnother(t *testing.T) {
	for failure, tries := range map[error]int{
		auth.Denial("wrong"): 1, goldap.NewError(goldap.LDAPResultNoSuchObject, errors.New("no base")): 1,
		goldap.NewError(goldap.LDAPResultBusy, errors.New("busy")): 2, errors.New("connection reset"): 2,
	} {
		s := &servers{life: t.Context(), timeout: time.Hour, list: []*serverState{{}, {}}, probe: func(*connection) error { return nil }, connect: func(context.Context, Server) (*connection, error) {
			socket, _ := net.Pipe()
			return &connection{socket: socket}, nil
		}}
		got := 0
		if err := s.use(t.Context(), func(*connection) error { got++; return failure }); err == nil || got != tries {
			t.Errorf("%v: got %v after %d tries, want %d", failure, err, got, tries)
		}
	}
}

func TestAnIdleUserIsForgottenAndAConnectedOneIsNot(t *testing.T) {
	ls := newLogins(t.Context(), hclog.NewNullLogger())
	idle, connected := ls.add(user{dn: "idle"}), ls.add(user{dn: "connected"})
	connected.open.Add(1)
	if users := ls.inUse(time.Now().Add(auth.CookieLifetime)); len(users) != 2 {
		t.Errorf("%d users are read while a cookie may last", len(users))
	}
	if users := ls.inUse(time.Now().Add(24 * time.Hour)); len(users) != 1 || idle.validity.Err() == nil || connected.validity.Err() != nil {
		t.Errorf("after a day, got %v", users)
	}
}

func TestALoginEndsEarlierOnesOnlyForALoss(t *testing.T) {
	ls := newLogins(t.Context(), hclog.NewNullLogger())
	first := ls.add(user{dn: "ann", groups: []string{"a"}})
	ls.recheck(time.Now(), func([]string) map[string]reading {
		ls.add(user{dn: "ann", groups: []string{"a", "b"}})
		return map[string]reading{"ann": {user: user{dn: "ann", groups: []string{"a"}}}}
	})
	if first.validity.Err() != nil {
		t.Fatal("a group that was gained during a recheck has ended the login")
	}
	if last := ls.add(user{dn: "ann", groups: []string{"a"}}); first.validity.Err() == nil || last.validity.Err() != nil {
		t.Error("the loss of a group must end the earlier logins, and only those")
	}
}

func TestDisabledAccounts(t *testing.T) {
	now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC) // 132223104000000000 for Active Directory
	for setting, want := range map[string]bool{
		"userAccountControl=512": false, "userAccountControl=66050": true, "nsAccountLock=TRUE": true,
		"accountExpires=0": false, "accountExpires=9223372036854775807": false, "accountExpires=132223104010000000": false, "accountExpires=132223103990000000": true,
		"pwdAccountLockedTime=000001010000Z": true, "pwdAccountLockedTime=20191231235900Z": false,
	} {
		name, value, _ := strings.Cut(setting, "=")
		if got := isDisabled(goldap.NewEntry("", map[string][]string{name: {value}}), now); got != want {
			t.Errorf("%s: got %t", setting, got)
		}
	}
}

func TestTheNameDoesNotDependOnTheOrderOfValues(t *testing.T) {
	for dn, want := range map[string]string{"uid=zed,dc=a": "Zed", "cn=x,dc=a": "Ann"} {
		for _, values := range [][]string{{"Ann", "Zed"}, {"Zed", "Ann"}} {
			if got := nameOf(goldap.NewEntry(dn, map[string][]string{"UID": values}), "uid"); got != want {
				t.Errorf("%s with %v is called %s", dn, values, got)
			}
		}
	}
}

func FuzzAValueStaysText(f *testing.F) {
	for _, seed := range []string{"ann", "*", "a)(uid=*", `\2a`, "\x00\xff", "Zoë", "=:~"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		filter, err := goldap.CompileFilter(having("(objectClass=person)", []string{"uid"}, value))
		if err != nil {
			t.Fatal(err)
		}
		terms := filter.Children[1].Children
		if len(filter.Children) != 2 || len(terms) != 1 || terms[0].Tag != goldap.FilterEqualityMatch || terms[0].Children[1].Data.String() != value {
			t.Errorf("%q has changed the filter", value)
		}
	})
}
