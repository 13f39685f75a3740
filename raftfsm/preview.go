package raftfsm

// Preview returns the directory as a command would leave it, without committing anything. The log has not moved, so the
// indexes stay as they are, in the outcome too.
func (s *State) Preview(c Command) (*State, Outcome) {
	next, outcome := s.apply(s.Applied, c)
	next.Index = s.Index
	return next, Outcome{Refusal: outcome.Refusal, Owner: outcome.Owner, From: s.Index, Index: s.Index}
}

// Compare returns -1, 0 or 1 as v is older than other, the same, or newer.
func (v Version) Compare(other Version) int { return v.compare(other) }
