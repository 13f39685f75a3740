package httpapi

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// queueView has the queues of all four types, and the status of the local ones.
type queueView struct {
	defined
	wanted     object.Type // Blank means any.
	withSystem bool        // Without it, the SYSTEM queues are listed only while they hold messages.
}

func viewQueues(d defined) (view, error) {
	q := d.x.Query
	v := queueView{d, rest.QueueTypes[q.Word("type", rest.QueueTypeWords...)], !q.Has("system") || q.Flag("system")}
	return v, q.Err
}

func (v queueView) all() []object.Definition {
	return slices.DeleteFunc(v.defined.all(), func(def object.Definition) bool {
		if !v.withSystem && strings.HasPrefix(def.Name(), "SYSTEM.") {
			if status, _ := v.QMgr.QueueStatus(def.Name()); status.Depth == 0 {
				return true
			}
		}
		return v.wanted != "" && def.Type() != v.wanted
	})
}

func (v queueView) describe(def object.Definition) listing.Row {
	described := &client.Queue{Name: def.Name(), Type: rest.QueueTypeWord(def)}
	row := rowOf(def, described)
	if status, isLocal := v.QMgr.QueueStatus(def.Name()); isLocal {
		described.Status = &client.QueueStatus{
			Depth: status.Depth, UncommittedPuts: status.UncommittedPuts, UncommittedGets: status.UncommittedGets,
			Consumers: status.Inputs, Producers: status.Outputs, OldestAgeSeconds: int64(status.OldestAge.Seconds()),
			Puts: status.Puts, Gets: status.Gets, LastPut: status.LastPut.UTC(), LastGet: status.LastGet.UTC(),
			RecentWaitMicros: status.Waits.Short.Microseconds(), LongTermWaitMicros: status.Waits.Long.Microseconds(),
			PeakDepth: status.Statistics.PeakDepth, MessagesIn: status.Statistics.In, MessagesOut: status.Statistics.Out,
			StatisticsSince: status.Statistics.Since.UTC(), NotDue: status.NotDue, Exclusive: status.Exclusive,
		}
		if status.NotDue > 0 {
			described.Status.NextDue = jsonTime(v.QMgr.NextDue(def.Name()))
		}
		described.Status.PutRate, described.Status.GetRate = v.History.QueueRates(def.Name())
		row.Since = status.OldestArrival
	}
	return row
}

// prepare lets a queue keep its type unless the body gives one. A new queue is then local.
func (queueView) prepare(doc document, u *admin.Update) error {
	t, err := queueTypeIn(doc)
	if u.KeepsType = t == ""; !u.KeepsType {
		u.Type = t
	}
	return err
}

// queueTypeIn returns "" if the body gives no type.
func queueTypeIn(doc document) (object.Type, error) {
	word, err := doc.takeType()
	t, known := rest.QueueTypes[strings.ToLower(word)]
	if word != "" && !known {
		return "", reason.Errorf(reason.AttributeValueError, "a queue's type is %s, not %s", object.OneOf(rest.QueueTypeWords), object.Quote(word))
	}
	return t, err
}

func (c *Config) triggerAgain(x *web.Exchange) error { return x.ReplyDone(c.Trigger(x.Path("queue"))) }
