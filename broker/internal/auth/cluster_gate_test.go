package auth

import (
	"crypto/x509/pkix"
	"net/netip"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func TestAClusterGateSaysWhenWhatIsUnknownMatters(t *testing.T) {
	backStop := Rule{Profile: "*", Type: AddressMap, Address: "*", Source: "NOACCESS"}
	warning := backStop
	warning.Warn = true
	seen := Attempt{QMgr: "QM2", Address: netip.MustParseAddr("192.0.2.7"), Certificate: &certs.Identity{Subject: pkix.Name{CommonName: "QM2"}}}
	for _, c := range []struct {
		name, sslpeer string
		rules         []Rule
		// These are the verdicts on all that is seen, on the name alone, and on the address alone.
		want [3]string
	}{
		{"a back-stop", "", []Rule{backStop}, [3]string{"no", "no", "no"}},
		{"a warning", "", []Rule{warning}, [3]string{"yes", "yes", "yes"}},
		{"allowed by name", "", []Rule{backStop, {Profile: "TO.*", Type: QMgrMap, Subject: "QM*", Source: "CHANNEL"}}, [3]string{"yes", "yes", "unsure"}},
		{"allowed on another channel", "", []Rule{backStop, {Profile: "APP", Type: QMgrMap, Subject: "QM*", Source: "CHANNEL"}}, [3]string{"no", "no", "no"}},
		{"allowed by address", "", []Rule{backStop, {Profile: "TO.QM1", Type: AddressMap, Address: "192.0.2.*", Source: "CHANNEL"}}, [3]string{"yes", "unsure", "yes"}},
		{"allowed by name elsewhere", "", []Rule{backStop, {Profile: "TO.QM1", Type: QMgrMap, Subject: "QM2", Address: "198.51.100.1", Source: "CHANNEL"}}, [3]string{"no", "unsure", "no"}},
		{"allowed by certificate", "", []Rule{backStop, {Profile: "TO.QM1", Type: PeerMap, Subject: "CN=QM2", Source: "MAP", MCAUser: "u"}}, [3]string{"yes", "unsure", "unsure"}},
		{"blocked by name", "", []Rule{{Profile: "*", Type: QMgrMap, Subject: "QM2", Source: "NOACCESS"}}, [3]string{"no", "no", "unsure"}},
		{"blocked by certificate", "", []Rule{{Profile: "*", Type: PeerMap, Subject: "CN=QM2", Source: "NOACCESS"}}, [3]string{"no", "unsure", "unsure"}},
		{"BLOCKADDR comes first", "", []Rule{{Profile: "*", Type: BlockAddress, Blocked: []string{"192.0.2.7"}}, {Profile: "TO.QM1", Type: QMgrMap, Subject: "QM2", Source: "CHANNEL"}}, [3]string{"no", "unsure", "no"}},
		{"rules for users", "", []Rule{{Profile: "*", Type: BlockUser, Blocked: []string{"QM2"}}, {Profile: "*", Type: UserMap, Subject: "QM2", Source: "NOACCESS"}}, [3]string{"yes", "yes", "yes"}},
		{"SSLPEER matches", "CN=QM*", nil, [3]string{"yes", "unsure", "unsure"}},
		{"SSLPEER does not", "CN=HQ*", nil, [3]string{"no", "unsure", "unsure"}},
	} {
		for i := range c.rules {
			if err := c.rules[i].compile(); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortFunc(c.rules, byPrecedence)
		a, qmgr := &Authority{certs: new(certs.Store)}, object.New(object.QMgr, "QM1")
		receiver := object.TLSPeer.With(object.NewChannel(object.ClusterReceiver, "TO.QM1"), c.sslpeer)
		gate := a.ClusterGate(qmgr, []object.Definition{receiver}, c.rules)
		got := [3]string{"yes", "yes", "yes"}
		for i, attempt := range []Attempt{seen, {QMgr: seen.QMgr}, {Address: seen.Address}} {
			if gate == nil {
				break
			}
			if verdict := gate.Judge(attempt); verdict.Unsure {
				got[i] = "unsure"
			} else if verdict.Rule != "" {
				got[i] = "no"
			}
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
		if a.ClusterGate(object.ChannelAuth.With(qmgr, false), []object.Definition{receiver}, c.rules) != nil && c.sslpeer == "" {
			t.Errorf("%s: the rules apply with CHLAUTH(DISABLED)", c.name)
		}
	}
}
