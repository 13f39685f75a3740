package channel

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

func TestExtraTriesUseUpNoRetries(t *testing.T) {
	def := object.LongRetryCount.With(object.NewChannel(object.Sender, "C"), 1)
	giveUp := func(wantExtra bool) (after, longest time.Duration) {
		var schedule retrySchedule
		began := time.Unix(0, 0)
		for now := began; ; {
			next, more := schedule.after(def, now, wantExtra)
			if !more {
				return now.Sub(began), longest
			}
			now, longest = next, max(longest, next.Sub(now))
		}
	}
	plain, plainWait := giveUp(false)
	extra, extraWait := giveUp(true)
	if extra != plain || extraWait != extraRetry || plainWait != 20*time.Minute {
		t.Fatalf("it gives up after %v with waits of up to %v, and without extra tries after %v and %v", extra, extraWait, plain, plainWait)
	}
}

func TestOnlyAPartnerThatOffersTimedHeartbeatsIsHeldToThem(t *testing.T) {
	own := parameters{HeartbeatSeconds: 300, KeepAlive: true}
	for other, want := range map[parameters]bool{
		own:                     true,
		{HeartbeatSeconds: 300}: false,
		{KeepAlive: true}:       false,
		{HeartbeatSeconds: 300, KeepAlive: true, Replicated: true}: false,
	} {
		if own.negotiate(other).KeepAlive != want || other.negotiate(own).KeepAlive != want {
			t.Errorf("with %+v, want %t", other, want)
		}
	}
}

func TestTimedHeartbeatsStandInForAPartnerOnlyAsLongAsHBINTAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agreed := parameters{HeartbeatSeconds: 300, KeepAlive: true}
		near, far := net.Pipe()
		defer near.Close()
		defer far.Close()
		reader, stuck := newFrameConn(&portmux.Conn{Conn: near}), newFrameConn(&portmux.Conn{Conn: far})
		must(t, stuck.flush())
		stuck.startHeartbeats(agreed)
		reader.silenceLimit = keepAliveSilence
		began := time.Now()
		_, err := reader.read(frameBatch, maxControlFrame)
		if took := time.Since(began); !isNetworkError(err) || took != agreed.silenceLimit()+keepAliveSilence {
			t.Fatalf("after %v: %v", took, err)
		}
	})
}

func TestASilentAddressIsCalledAgainWhileTheFirstCallWaits(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *network) {
		a, _ := n.ends(t, "SDR CONNAME=B SHORTRTY=0 LONGRTY=0", "RCVR")
		var calls atomic.Int32
		a.mux.SetDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if calls.Add(1) == 1 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return a.network.dial(ctx, network, address)
		})
		must(t, a.channels.Start("A.B"))
		a.await(Running)
	})
}
