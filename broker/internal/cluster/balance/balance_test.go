package balance

import (
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestApplicationName(t *testing.T) {
	const uuid = "0b6f2a1c-8d3e-4f5a-9b7c-1d2e3f4a5b6c"
	for container, want := range map[string]string{
		"ID:" + uuid + ":1": "ID", "billing:" + uuid + ":12": "billing", "billing" + uuid + ":1": "billing", "billing-" + uuid + ":1": "billing",
		"billing:host7:" + uuid + ":1": "billing", "billing:2": "billing", "billing-2": "billing-2", uuid: uuid, ":x": ":x", "": "",
	} {
		if got := ApplicationName(container); got != want {
			t.Errorf("%q has the name %q, want %q", container, got, want)
		}
	}
}

func TestPatternsThatCannotMatchAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{"*": "", "a b*": "", "": "printable", "a\n": "printable", "ID:*": "colon", "*a": "before its end"} {
		if err := CheckPatterns([]string{pattern}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", pattern, err, want)
		}
	}
}

func TestAClientIsGivenOnlyAddressesThatItCanUse(t *testing.T) {
	b := &Balancer{Config: Config{URL: "amqps://a:5672"}, machine: "here"}
	for _, c := range []struct {
		client, url, machine string
		want                 bool
	}{
		{"192.0.2.1", "amqps://b:5672", "", true},
		{"192.0.2.1", "amqp://b:5672", "", false},
		{"192.0.2.1", "amqps://127.0.0.1:5673", "here", false},
		{"192.0.2.1", "amqps://localhost:5673", "here", false},
		{"192.0.2.1", "amqps://[::1]:5673", "here", false},
		{"127.0.0.1", "amqps://127.0.0.1:5673", "here", true},
		{"127.0.0.1", "amqps://127.0.0.1:5672", "there", false},
		{"127.0.0.1", "", "", false},
	} {
		if got := b.reachable(netip.MustParseAddr(c.client), c.url, c.machine); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAClientOnItsWayIsSentOnTwiceAtMost(t *testing.T) {
	now := time.Now()
	if m := new(move); !m.sendsOn(now) || !m.sendsOn(now.Add(returnTime/2)) || m.sendsOn(now.Add(returnTime/2)) {
		t.Errorf("a client that came three times: %+v", m)
	}
	if m := new(move); !m.sendsOn(now) || m.sendsOn(now.Add(returnTime)) {
		t.Errorf("a client that came back late: %+v", m)
	}
}

func TestMembersAreJudgedByConsumersAndThenByConnections(t *testing.T) {
	up := func(count, consumers int) Share {
		return Share{Active: true, Count: count, Consumers: consumers}
	}
	for want, members := range map[string][]Share{
		"YES OK OK OK":      {up(2, 1), up(1, 1), up(1, 0)},
		"NO HIGH LOW":       {up(2, 2), up(2, 0)},
		"NO HIGH OK LOW":    {up(3, 1), up(2, 1), up(1, 1)},
		"NO OK OK LOW":      {up(2, 2), up(2, 2), up(0, 0)},
		"YES OK UNKNOWN OK": {up(4, 4), {}, {Active: true, Suspended: true}},
		"NO OK HIGH":        {up(1, 1), {Active: true, Suspended: true, Count: 1}},
	} {
		a := judge(Application{Members: members})
		got := a.Balanced
		for _, m := range a.Members {
			got += " " + m.State
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
