package route

import "slices"

// Turns remembers whose turn it is for one name. The zero value is ready.
type Turns struct {
	eligible []Candidate // Replaced, never changed, so that a pointer into it stays good.
	seats    []seat      // One for each of those.
	total    int         // Of their weights.
	count    uint64
}

type seat struct {
	weight, credit int
	lastUsed       uint64
}

// Next takes a turn: a round-robin weighted by CLWLWGHT, which interleaves, and is exact over each full round.
// It returns nil if nobody is seated.
func (t *Turns) Next() *Candidate {
	if len(t.seats) == 0 {
		return nil
	}
	winner := &t.seats[0]
	at := 0
	for i := range t.seats {
		s := &t.seats[i]
		s.credit += s.weight
		if s.credit > winner.credit || s.credit == winner.credit && s.lastUsed < winner.lastUsed {
			winner, at = s, i
		}
	}
	t.count++
	winner.credit -= t.total
	winner.lastUsed = t.count
	return &t.eligible[at]
}

// seat starts a new round if the channels or weights differ, so that a member that returns gets its share and no
// burst to catch up.
func (t *Turns) seat(eligible []Candidate) {
	if !slices.EqualFunc(t.eligible, eligible, func(a, b Candidate) bool { return a.Channel == b.Channel && a.Weight == b.Weight }) {
		used := t.lastUses()
		t.seats, t.total = make([]seat, len(eligible)), 0
		for i, c := range eligible {
			t.seats[i] = seat{weight: max(c.Weight, 1), lastUsed: used[c.Channel]}
			t.total += t.seats[i].weight
		}
	}
	t.eligible = eligible
}

func (t *Turns) lastUses() map[string]uint64 {
	used := make(map[string]uint64, len(t.seats))
	for i, s := range t.seats {
		used[t.eligible[i].Channel] = s.lastUsed
	}
	return used
}

func (t *Turns) clone() *Turns {
	twin := *t
	twin.seats = slices.Clone(t.seats)
	return &twin
}
