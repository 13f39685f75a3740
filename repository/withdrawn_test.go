package repository_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAWithdrawalIsToldFromAnEarlierRemovalOfTheSameName(t *testing.T) {
	c := newCluster(t, longTimeouts)
	full := c.fulls("QM1")[0]
	asker, first := c.partial("ASKER", full), c.partial("HOST", full)
	want := func(removed, withdrew bool) {
		t.Helper()
		testwait.Until(t, func() error {
			for _, n := range []*node{full, asker} {
				if n.NameWasRemoved("HOST") != removed || n.WithdrewWithin("HOST", time.Hour) != withdrew || n.WithdrewWithin("", time.Hour) != withdrew {
					return fmt.Errorf("%s does not find removed=%t, withdrew=%t", n.name, removed, withdrew)
				}
			}
			return nil
		})
	}
	first.stop()
	full.remove(repository.Removal{Name: "HOST"})
	want(true, false)

	second := c.partial("HOST", full)
	second.change(func(d *repository.Declaration) { d.Receivers = nil })
	want(false, true)
	if asker.WithdrewWithin("ASKER", time.Hour) || asker.WithdrewWithin("HOST", time.Nanosecond) {
		t.Error("a withdrawal counts for another member, or after its time")
	}

	full.remove(repository.Removal{Name: "HOST"})
	want(true, false)
}
