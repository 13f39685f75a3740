package queue

import (
	"testing"
	"time"
)

func TestAMessagesAgeIsExactUntilItsSlotIsReused(t *testing.T) {
	put, a := time.Unix(1_800_000_000, 900_000_000), new(arrivals)
	age := func(serial uint64, after time.Duration) time.Duration {
		return a.age(makeKey(4, serial), uint32(put.Unix()), put.Add(after))
	}
	a.note(7, put)
	a.note(8, put)
	a.note(8+uint64(len(a)), put)
	for _, c := range []struct {
		name      string
		got, want time.Duration
	}{
		{"a recent message", age(7, 250*time.Microsecond), 250 * time.Microsecond},
		{"one whose slot is another's", age(8, 10*time.Second), 10400 * time.Millisecond},
		{"one from before the start", age(9, 10*time.Second), 10400 * time.Millisecond},
		{"one that is older than the microseconds count", age(7, 2*time.Hour), 2*time.Hour + 400*time.Millisecond},
		{"one from the future", age(7, -time.Minute), time.Second},
	} {
		if c.got != c.want {
			t.Errorf("%s has the age %v, want %v", c.name, c.got, c.want)
		}
	}
}

func TestTheShortAverageFollowsAChangeFirst(t *testing.T) {
	var w WaitTimes
	w.add(time.Second)
	for range 32 {
		w.add(0)
	}
	if w.Short > 20*time.Millisecond || w.Long < 700*time.Millisecond {
		t.Errorf("the averages are %+v", w)
	}
}
