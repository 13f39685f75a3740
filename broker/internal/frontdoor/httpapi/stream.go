package httpapi

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/session"
)

// streamHeartbeat is the longest silence on a stream. An empty line then lets each side find out that the other has gone.
const streamHeartbeat = 15 * time.Second

// streamPublications writes a line of JSON for each batch, and ends with a line for the error that stops the stream.
func streamPublications(x *web.Exchange) error {
	g := session.Get{
		Want: pageSizeOf(x.Query, 100), HoldFor: x.Query.Duration("hold", session.MinTimeout, session.MaxTimeout), Memory: &x.AnswerMemory,
	}
	g.Want.Wait = streamHeartbeat
	sub, err := openSubscription(x)
	if err != nil {
		return err
	}
	defer sub.Close()
	if to := sub.Destination(); !x.Session.IsLocal(to) {
		return web.BadRequest("the subscription's publications go to %s: get them there", to)
	}
	input, err := sub.OpenInput(qmgr.InputOptions{})
	if err != nil {
		return err
	}
	defer input.Close()
	if sub.Durable { // Nothing leaves a durable subscription unacknowledged.
		g.HoldFor = cmp.Or(g.HoldFor, session.DefaultTimeout)
	}

	x.Writer.Header().Set("Content-Type", "application/x-ndjson")
	err = x.WriteLine(takenToJSON(session.Taken{}))
	for err == nil {
		err = streamBatch(x, input, g, sub.Shared)
		x.AnswerMemory.Resize(0)
	}
	_ = x.WriteLine(errorJSON{web.Describe(x.Cause(err))})
	return nil
}

func streamBatch(x *web.Exchange, input *session.Input, g session.Get, shared bool) error {
	taken, err := input.Get(g)
	switch {
	case err != nil:
		return err
	case len(taken.Deliveries) == 0:
		return x.WriteLine(takenToJSON(taken))
	case g.HoldFor > 0:
		return streamHeld(x, taken)
	}
	arrival := x.WatchArrival()
	err = x.WriteLine(takenToJSON(taken))
	// Only a shared subscription outlives the connection, and so has a use for a batch that did not arrive.
	if err == nil && (!shared || arrival.Await()) {
		x.Session.RemoveSent(taken.Deliveries, true)
	} else {
		rest.ReleaseUnsent(x, taken.Deliveries, arrival)
	}
	return err
}

// streamHeld returns once the batch has been acknowledged or released, which keeps the publications in order.
func streamHeld(x *web.Exchange, taken session.Taken) error {
	_, err := rest.SendHeld(x, taken.Unit, func() error { return x.WriteLine(takenToJSON(taken)) })
	x.AnswerMemory.Resize(0)
	if err == nil {
		select {
		case <-taken.Hold.Ending():
		case <-x.Context().Done():
			err = x.Context().Err()
		}
	}
	taken.Hold.Release(session.Backout{Lost: !x.Stopping()})
	return err
}
