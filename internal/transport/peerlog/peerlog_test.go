package peerlog

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachClientAndCauseIsLoggedOnceInAPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var throttle Throttle
		expect := func(entry string, want bool) {
			t.Helper()
			if got := throttle.Due(entry); got != want {
				t.Errorf("%s: got %v", entry, got)
			}
		}
		expect("192.0.2.1:4000 ann is revoked", true)
		expect("192.0.2.1:4001 ann is revoked", false)
		expect("192.0.2.2:4001 ann is revoked", true)
		expect("192.0.2.1:4002 bob is revoked", true)
		for i := range maxEntries {
			throttle.Due(strconv.Itoa(i))
		}
		expect("one too many", false)
		time.Sleep(period)
		expect("192.0.2.1:4003 ann is revoked", true)
	})
}
