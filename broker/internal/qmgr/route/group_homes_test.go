package route

import (
	"slices"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/message"
)

func follows(c *Candidate) { c.Follows = true }

// homes returns the member to which each of 600 groups goes.
func homes(t *testing.T, resolver *Resolver) (members []string) {
	t.Helper()
	for i := range 600 {
		to, err := resolver.Resolve(t.Context(), Request{Address: Address{Queue: "Q"}, Group: message.ID{1, byte(i), byte(i >> 8)}})
		if err != nil || !to.Onward.Unbound || to.GroupBinding != "" {
			t.Fatalf("got %+v, %v", to, err)
		}
		members = append(members, to.Member)
	}
	return members
}

func TestMembersAgreeOnAGroupsHomeAndShareTheGroupsByWeight(t *testing.T) {
	a, b := member("A", follows), member("B", follows)
	a.Weight, b.Weight = 25, 50
	first := homes(t, newTestResolver(t, testDirectory{"Q": {a, b}}))
	if !slices.Equal(first, homes(t, newTestResolver(t, testDirectory{"Q": {b, a}}))) {
		t.Error("two members disagree")
	}
	if onA := len(slices.DeleteFunc(first, func(m string) bool { return m != "A" })); onA < 160 || onA > 240 {
		t.Errorf("A has %d of the 600 groups, and should have about 200", onA)
	}
}

func TestAGroupLeavesItsHomeOnlyWhenThatCannotServe(t *testing.T) {
	preferred := func(c *Candidate) { c.Priority = 9 }
	for name, c := range map[string]struct {
		a    Candidate
		want string
	}{
		"another is preferred":  {member("A", follows, served), "A"},
		"its consumer has gone": {member("A", follows, unserved), "B"},
		"it fails":              {member("A", follows, served, failing), "B"},
		"it drains":             {member("A", follows, served, draining), "B"},
		"it is full":            {member("A", follows, served, func(c *Candidate) { c.Full = true }), "B"},
	} {
		directory := testDirectory{"Q": {member("A", follows, served), member("B", follows, unserved)}}
		resolver := newTestResolver(t, directory)
		homes(t, resolver)
		directory["Q"] = []Candidate{c.a, member("B", follows, served, preferred)}
		if got := slices.Compact(homes(t, resolver)); len(got) != 1 || got[0] != c.want {
			t.Errorf("%s: the groups go to %v, not all to %s", name, got, c.want)
		}
	}
}

func TestAGroupHasNoHomeUnlessTheQueueFollowsConsumers(t *testing.T) {
	resolver, got := newTestResolver(t, testDirectory{"Q": {member("A"), member("B")}}), ""
	for range 4 {
		to, _ := resolver.Resolve(t.Context(), Request{Address: Address{Queue: "Q"}, Group: message.ID{1}})
		got += to.Member
	}
	if got != "ABAB" {
		t.Errorf("got %s", got)
	}
}

func TestAGroupLeavesThePreferredLocalInstanceOnlyToShareConsumers(t *testing.T) {
	for _, c := range []struct {
		attributes string
		other      func(*Candidate)
		leaves     bool
	}{
		{"DEFBIND=NOTFIXED", served, true},
		{"DEFBIND=NOTFIXED", unserved, false},
		{"DEFBIND=NOTFIXED CLWLUSEQ=LOCAL", served, false},
		{"DEFBIND=NOTFIXED CLWLCONS=NO", served, false},
		{"DEFBIND=GROUP CLWLCONS=YES", served, false},
	} {
		directory := testDirectory{"Q": {member("QM", local, follows, served), member("B", follows, c.other)}}
		resolver, left := newTestResolver(t, directory, "QLOCAL Q CLUSTER=C "+c.attributes), 0
		for i := range byte(100) {
			to, err := resolver.Resolve(t.Context(), Request{Address: Address{Queue: "Q"}, Group: message.ID{1, i}})
			if err != nil {
				t.Fatal(err)
			}
			if to.Backlog {
				left++
			}
		}
		if left > 0 != c.leaves || left == 100 {
			t.Errorf("with %s, %d of 100 groups have left", c.attributes, left)
		}
	}
}
