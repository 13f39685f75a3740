package channel

import (
	"fmt"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

func TestTrafficIsCountedOnceAcrossConnections(t *testing.T) {
	t.Parallel()
	a, b := newNetwork().ends(t, "SDR CONNAME=B", "RCVR")
	for range 2 {
		must(t, a.channels.Start("A.B"))
		a.Put("Q@B", text("1"), text("2"))
		a.awaitDepth("B", 0)
		must(t, a.channels.Stop(t.Context(), "A.B", StopOptions{}))
		a.await(Stopped)
		testwait.Until(t, func() error {
			if count := len(b.channels.receivers.all()); count > 0 {
				return fmt.Errorf("%d receivers remain", count)
			}
			return nil
		})
	}
	a.Put("Q@B", text("waits"))
	for _, want := range [][]Traffic{
		{{Channel: "A.B", Messages: 4, Sends: true, Waiting: 1}, {Channel: "A.B", Partner: a.QMID(), Messages: 4}},
		{{Channel: "A.B", Sends: true, Waiting: 1}},
	} {
		if got := append(a.channels.TakeTraffic(), b.channels.TakeTraffic()...); !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
