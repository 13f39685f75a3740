package raftfsm

import (
	"testing"
	"time"
)

func TestALaterClaimIsDatedLaterWhateverTheClock(t *testing.T) {
	s := &State{}
	claim := func(qmid string, counter uint64, clock int64) {
		c := publish(qmid, 1, counter, "")
		c.At, c.Publish.Name, c.Publish.Channels = time.Unix(clock, 0), "QM", []string{"TO.QM"}
		s, _ = s.apply(s.Applied+1, c)
	}
	claim("B", 1, 100)
	claim("A", 1, 50)
	claim("B", 2, 200)
	first, second := s.Owners["B"], s.Owners["A"]
	if !first.NamedSince.Before(second.NamedSince) || !first.Channels["TO.QM"].Before(second.Channels["TO.QM"]) {
		t.Errorf("the first has %+v, and the second %+v", first, second)
	}
}
