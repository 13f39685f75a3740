package repository_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

// blockName blocks the queue manager of that name.
type blockName string

func (blockName) Log(repository.Applicant) {}

func (b blockName) Judge(a repository.Applicant) repository.Verdict {
	if a.Name == "" || strings.HasPrefix(a.Name, string(b)+"_") {
		return repository.Verdict{Refusal: "the name rule", Unsure: a.Name == ""}
	}
	return repository.Verdict{}
}

// blockAddress blocks whoever calls from that address.
type blockAddress string

func (blockAddress) Log(repository.Applicant) {}

func (b blockAddress) Judge(a repository.Applicant) repository.Verdict {
	if !a.Address.IsValid() || a.Address == netip.MustParseAddr(string(b)) {
		return repository.Verdict{Refusal: "the address rule", Unsure: !a.Address.IsValid()}
	}
	return repository.Verdict{}
}

func (n *node) setGate(gate repository.Gate) {
	n.gate = gate
	n.SetGate(gate)
}

// withholds checks that a look-up leaves out exactly one member, and says so.
func (n *node) withholds(name string, member *node) error {
	answer, err := n.Lookup(context.Background(), name)
	if err != nil || len(answer.Withheld) != 1 || answer.Withheld[0].QMID != member.qmid || answer.Withheld[0].Unchecked ||
		slices.ContainsFunc(answer.Instances, func(i repository.Instance) bool { return i.Member.QMID == member.qmid }) {
		return fmt.Errorf("%s does not withhold %s at %s: %+v, %w", n.name, name, member.name, answer, err)
	}
	return nil
}

func (c *cluster) soonWithheld(name string, member *node, nodes ...*node) {
	c.tb.Helper()
	for _, n := range nodes {
		testwait.Until(c.tb, func() error { return n.withholds(name, member) })
	}
}

func TestOneFullRepositorysBlockHoldsEverywhereUntilItsRuleGoes(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("F1", "F2")
	f1, f2 := fulls[0], fulls[1]
	p, other := c.partial("P", f2), c.partial("OTHER", f2)
	other.define("Q", "ONLY")
	other.flush()
	c.soon("ONLY", "OTHER", f1, f2, p)

	f1.setGate(blockName("OTHER"))
	if err := f1.withholds("ONLY", other); err != nil {
		t.Fatal(err)
	}
	c.soonWithheld("ONLY", other, f2, p)
	c.soon("Q", "F1 F2", f1, f2, p)
	p.waitWarning("F1 blocks " + other.qmid + ", because of the name rule")
	other.waitWarning("F1 blocks " + other.qmid + ", because of the name rule")
	if roster := p.Roster(t.Context()); slices.ContainsFunc(roster, func(m repository.Peer) bool { return m.QMID == other.qmid }) {
		t.Errorf("the roster lists a blocked member: %+v", roster)
	}

	// It publishes nothing, and looks nothing up, through the full repository that has no rule.
	other.define("LATER")
	if err := other.flushOnce(); err == nil {
		t.Error("a blocked member has published")
	}
	p.define("SECRET")
	p.flush()
	c.now("SECRET", nobody, other)

	// The block outlasts restarts, also while its full repository is down.
	f1.stop()
	for _, n := range []*node{p, f2} {
		n.stop()
		n.start()
		if answer, _ := n.Cached("ONLY"); !answer.Empty() {
			t.Errorf("after a restart, %s routes to %+v", n.name, answer)
		}
	}
	// A member that has never heard from F1 is not handed the record, and is not told that the name is unknown.
	late := c.member("LATE", false, f2)
	late.waitMembers("F1 F2 LATE")
	c.now("ONLY", nobody, late)

	f1.start()
	f1.setGate(nil)
	c.soon("ONLY", "OTHER", f1, f2, p, late)
	c.soon("LATER", "OTHER", p)
	c.soon("SECRET", "P", other)
	other.waitStatus("no block", func(s repository.Status) bool { return !warns(s, "blocks") })
}

func TestFlushWaitsUntilTheMembersFollowARule(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("F1")[0]
	p, other := c.partial("P", full), c.partial("OTHER", full)
	other.define("Q")
	other.flush()
	c.soon("Q", "F1 OTHER", p)
	full.setGate(blockName("OTHER"))
	full.flush()
	c.now("Q", "F1", p)
	full.setGate(nil)
	full.flush()
	if blocked := p.Status().Blocked; len(blocked) > 0 {
		t.Errorf("after the rule has gone: %+v", blocked)
	}
}

func TestAPartialRepositorysBlockIsItsOwn(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	full := c.fulls("F1")[0]
	p, other := c.partial("P", full), c.partial("OTHER", full)
	other.define("Q")
	other.flush()
	p.setGate(blockName("OTHER"))
	c.soonWithheld("Q", other, p)
	other.waitWarning("P blocks")
	c.soon("Q", "F1 OTHER", full)
	p.setGate(nil)
	c.soon("Q", "F1 OTHER", p)
	other.waitStatus("no block", func(s repository.Status) bool { return !warns(s, "blocks") })
}

func needSecondAddress(t *testing.T) {
	probe, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has one loopback address")
	}
	probe.Close()
}

func TestAnAddressRuleGoesByWhereAMemberCallsFrom(t *testing.T) {
	needSecondAddress(t)
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("F1", "F2")
	good, other := c.partial("GOOD", fulls[1]), c.add("OTHER")
	good.define("Q")
	good.flush()
	// It listens at an address that no rule blocks.
	c.callFrom(other, "127.0.0.2")
	other.declared = repository.Declaration{Receivers: []repository.Receiver{other.receiver()}, Seeds: []repository.Seed{fulls[1].asSeed()}}
	other.start()
	other.define("Q")
	other.flush()
	good.stop()

	// P has seen neither. It asks OTHER to call, and asks the full repositories about GOOD, which is down.
	p := c.add("P")
	p.gate = blockAddress("127.0.0.2")
	p.declared = repository.Declaration{Receivers: []repository.Receiver{p.receiver()}, Seeds: []repository.Seed{fulls[1].asSeed()}}
	p.start()
	c.soonWithheld("Q", other, p)
	p.waitMembers("F1 F2 GOOD P")

	fulls[0].setGate(blockAddress("127.0.0.2"))
	c.soonWithheld("Q", other, fulls...)
	c.callFrom(other, "127.0.0.1")
	c.soon("Q", "F1 F2 GOOD(down) OTHER", fulls[1])
}

func TestAMemberCannotEscapeAnAddressRuleByBlockingItsFullRepository(t *testing.T) {
	needSecondAddress(t)
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("F1", "F2")
	fulls[0].setGate(blockAddress("127.0.0.2"))
	p, other := c.partial("P", fulls[1]), c.add("OTHER")
	c.callFrom(other, "127.0.0.2")
	other.declared = repository.Declaration{Receivers: []repository.Receiver{other.receiver()}, Seeds: []repository.Seed{fulls[1].asSeed()}}
	other.gate = blockName("F1")
	other.start()
	other.define("Q")
	p.waitWarning("F1 blocks " + other.qmid + ", because of the address rule")
}

func TestABlockedFullRepositoryTakesNoPartInRaft(t *testing.T) {
	c := newCluster(t, shortTimeouts)
	fulls := c.fulls("F1", "F2", "F3")
	blocked := c.waitGroup(fulls...)
	rest := without(fulls, blocked)
	rest[0].setGate(blockName(blocked.name))
	// Its open connections end, so the other two elect a leader. It keeps its vote, since a block removes nothing.
	for _, n := range rest {
		n.waitStatus("another leader", func(s repository.Status) bool {
			return s.Raft.Quorum && s.Raft.Leader != blocked.name && len(s.Raft.Voters) == 3 && len(s.Blocked) == 1
		})
	}
	blocked.waitStatus("no quorum", func(s repository.Status) bool { return !s.Raft.Quorum })
	rest[1].define("NEW")
	rest[1].flush()
	c.now("NEW", nobody, blocked)

	rest[0].setGate(blockName("F4"))
	c.waitGroup(fulls...)
	newcomer := c.member("F4", true, rest[0])
	newcomer.waitWarning("blocks")
	c.waitGroup(fulls...)
	rest[0].setGate(nil)
	c.waitGroup(append(fulls, newcomer)...)
}

func TestAMemberCannotHideThatItsReceiverIsAnothers(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("F1")[0]
	conn, err := c.listen().Dial(testwait.Context(t), full.address(), portmux.Preamble{Protocol: portmux.Lookup, Cluster: c.name})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	status := full.Status()
	fmt.Fprintf(conn, `{"from": "X", "group": {"epoch": %d, "id": %q}, "publish": {"qmid": "X", "name": "X", "digest": "d",
		"version": {"incarnation": 1}, "member": {"receivers": [{"channel": "TO.F1", "addresses": [%q]}]}}}`, status.Epoch, status.Group, full.address())
	full.waitWarning("has CLUSRCVR TO.F1, which F1")
}
