package balance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// model is a cluster's connections, by member.
type model map[string][]candidate

func (m model) spread() spread {
	counts := make(map[string][]count)
	for member, connections := range m {
		counts[member] = []count{}
		for _, c := range connections {
			counts[member] = append(counts[member], count{class: c.class, Planned: 1})
		}
	}
	return newSpread(counts)
}

// round lets one member plan, and returns the number of its moves.
func (m model) round(self string, p pressure) (moves int) {
	candidates := slices.Clone(m[self])
	for i := range candidates {
		candidates[i].targets = slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(member string) bool { return member == self })
	}
	plan := m.spread().plan(self, candidates, policy{pressure: p, limit: maxMoves})
	m[self] = nil
	for i, to := range plan {
		if to == "" {
			to = self
		} else {
			moves++
		}
		m[to] = append(m[to], candidates[i])
	}
	return moves
}

// settle returns the number of moves that are made until no member has any to make.
func (m model) settle(t *testing.T) (total int) {
	for range 100 {
		before := total
		for _, member := range slices.Sorted(maps.Keys(m)) {
			total += m.round(member, evenOut)
		}
		if total == before {
			return total
		}
	}
	t.Fatal("the moves do not end")
	return total
}

func (m model) shares(counted func(class) bool) (shares []int) {
	for _, member := range slices.Sorted(maps.Keys(m)) {
		shares = append(shares, len(slices.DeleteFunc(slices.Clone(m[member]), func(c candidate) bool { return !counted(c.class) })))
	}
	return shares
}

func some(n int, application string, consumer bool) []candidate {
	return slices.Repeat([]candidate{{class: class{application, consumer}}}, n)
}

func TestEveryGroupEndsWithinOneOfEven(t *testing.T) {
	for seed := range uint64(300) {
		random, m := rand.New(rand.NewPCG(seed, 1)), model{}
		members := 2 + random.IntN(6)
		for i := range members {
			m[fmt.Sprint("QM", i)] = nil
		}
		for range random.IntN(60) {
			member := fmt.Sprint("QM", random.IntN(1+random.IntN(members)))
			m[member] = append(m[member], some(1, fmt.Sprint("app", random.IntN(4)), random.IntN(2) == 0)...)
		}
		m.settle(t)
		for i := range 4 {
			name := fmt.Sprint("app", i)
			for what, counted := range map[string]func(class) bool{
				"consumers":   func(c class) bool { return c == class{name, true} },
				"producers":   func(c class) bool { return c == class{name, false} },
				"connections": func(c class) bool { return c.Application == name },
			} {
				if shares := m.shares(counted); slices.Max(shares)-slices.Min(shares) > 1 {
					t.Fatalf("seed %d: the %s of %s ended as %v", seed, what, name, shares)
				}
			}
		}
	}
}

func TestNoMoreMovesThanNeeded(t *testing.T) {
	for name, c := range map[string]struct {
		model model
		moves int
	}{
		"a member joins":          {model{"A": some(6, "a", true), "B": some(6, "a", true), "C": nil}, 4},
		"within one already":      {model{"A": some(2, "a", true), "B": some(1, "a", true), "C": some(1, "a", true)}, 0},
		"one connection":          {model{"A": some(1, "a", true), "B": nil}, 0},
		"an even count, unevenly": {model{"A": some(2, "a", true), "B": some(2, "a", false)}, 2},
		"names of their own":      {model{"A": slices.Concat(some(1, "a1", true), some(1, "a2", true), some(1, "a3", true)), "B": nil, "C": nil}, 2},
	} {
		if moves := c.model.settle(t); moves != c.moves {
			t.Errorf("%s: %d moves, want %d", name, moves, c.moves)
		}
	}
}

func TestAMemberGoesBeyondItsShareOnlyIfToldTo(t *testing.T) {
	m := model{"A": some(2, "a", true), "B": some(20, "a", true), "C": nil}
	candidates := []candidate{{class: class{"a", true}, targets: []string{"B", "C"}}}
	for beyond, want := range map[bool]string{false: "", true: "C"} {
		if plan := m.spread().plan("A", candidates, policy{limit: 1, beyondShares: beyond}); plan[0] != want {
			t.Errorf("beyond its share %v: got %q", beyond, plan)
		}
	}
}

func TestTheLastConsumerOfMessagesThatStayLeavesOnlyInADrain(t *testing.T) {
	reading := func(queue string) candidate {
		return candidate{class: class{"a", true}, anchors: []string{queue}}
	}
	for p, want := range map[pressure]int{evenOut: 1, suspended: 1, draining: 4, stopping: 4} {
		m := model{"A": {reading("X"), reading("X"), reading("Y"), reading("Z")}, "B": nil, "C": nil}
		if moves := m.round("A", p) + m.round("A", p); moves != want {
			t.Errorf("pressure %d: %d moves, want %d", p, moves, want)
		}
	}
}
