package auth

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/ippattern"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func TestProfiles(t *testing.T) {
	for _, c := range []struct{ profile, matches, misses string }{
		{"AB.?D", "AB.CD AB.ED", "AB.D AB.CCD"},
		{"ABC.*.JKL", "ABC.DEF.JKL", "ABC.JKL ABC.D.E.JKL"},
		{"ABC.DE*.JKL", "ABC.DE.JKL ABC.DEGH.JKL", "ABC.DE.F.JKL"},
		{"APP.*", "APP.A", "APP APP.A.B APPLE.A"},
		{"APP.**", "APP APP.A APP.A.B", "APPLE"},
		{"**.ABC", "ABC X.ABC X.Y.ABC", "XABC ABC.X"},
		{"A.**.Z", "A.Z A.B.C.Z", "A.B Z"},
		{"**", "A A.B A/B", ""},
		{"*", "A A/B", "A.B"},
	} {
		for _, name := range strings.Fields(c.matches + " " + c.misses) {
			if covers(c.profile, name) != slices.Contains(strings.Fields(c.matches), name) {
				t.Errorf("%s against %s", c.profile, name)
			}
		}
	}
	ordered := strings.Fields("AB.CD AB.C? AB.C* AB.?D AB.* AB.** **")
	if got := slices.SortedFunc(slices.Values(slices.Concat(ordered[3:], ordered[:3])), bySpecificity); !slices.Equal(got, ordered) {
		t.Errorf("in order of specificity: %v", got)
	}
	for _, bad := range []string{"A**", "**B", "**.A.**", "A B", ""} {
		if CheckProfile(bad) == nil {
			t.Errorf("%q passes", bad)
		}
	}
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ pattern, inside, outside string }{
		{"192.0.2.6", "192.0.2.6", "192.0.2.7"}, {"192.0.*", "192.0.9.9", "192.1.0.0"}, {"192.*.6", "192.5.5.6", "192.5.5.7"},
		{"192.0.2.0-24", "192.0.2.24", "192.0.2.25"}, {"192.0.2.0/25", "192.0.2.127", "192.0.2.128"},
		{"2001:DB8:*", "2001:db8::1", "32.1.13.184"}, {"::1", "::1", "::2"},
	} {
		p, err := ippattern.Parse(c.pattern)
		if err != nil || !p.Contains(netip.MustParseAddr(c.inside)) || p.Contains(netip.MustParseAddr(c.outside)) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for _, bad := range []string{"mq.example.com", "*.example.com", "192.0.2", "192.0.2.256", "192.0.2.9-1"} {
		if _, err := ippattern.Parse(bad); err == nil {
			t.Errorf("%q passes", bad)
		}
	}
}

func TestDistinguishedNames(t *testing.T) {
	name, err := object.ParseDN(`CN=QM1,OU=East,OU=Sales,O="Example, Inc.",C=SE`)
	for pattern, want := range map[string]bool{
		"CN=qm1": true, "CN=QM*; O=Example\\, Inc.": true, "OU=Sales,OU=*st": true, "CN=*,L=*": true, "CN=QM": false, "CN=QM1,C=NO": false, "XX=1": false,
	} {
		if err != nil || object.MatchesDN(pattern, name) != want {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func FuzzPatterns(f *testing.F) {
	f.Add("A.**.B?", "A.X.BC")
	f.Add("192.*.0-9", "CN=a,O=\"b\"")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if plain := !strings.ContainsAny(pattern, "*?"); CheckProfile(pattern) == nil && plain && covers(pattern, name) != (pattern == name) {
			t.Error("a plain name matches another")
		}
		if bySpecificity(pattern, name) != -bySpecificity(name, pattern) {
			t.Error("the order is not consistent")
		}
		if p, err := ippattern.Parse(pattern); err == nil && p.Size() < 1 {
			t.Error("a pattern holds no address")
		}
		if dn, err := object.ParseDN(name); err == nil && !object.MatchesDN("", dn) {
			t.Error("the empty pattern misses a name")
		}
	})
}
