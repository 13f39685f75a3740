package trigger

import (
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Outlook is what triggering will do for the messages on a queue. The zero value is that of a queue without TRIGGER.
type Outlook struct {
	// Due says that a trigger has fired, or is about to.
	Due bool
	// Obstacle says why none is due, although the queue has TRIGGER.
	Obstacle string
	// Gathering says that the only obstacle is a TRIGDPTH that has yet to be reached.
	Gathering bool
	// StartsChannel says that the trigger starts Channel or, if that is blank, the channel that serves the queue.
	StartsChannel bool
	Channel       string
}

// Explain works out the outlook of a local queue that holds messages and has GET(ENABLED). It reads only memory.
func Explain(qm *qmgr.Manager, def object.Definition, status qmgr.QueueStatus) Outlook {
	r := ruleOf(def)
	if !object.Trigger.Of(def) {
		return Outlook{}
	} else if r == (rule{}) {
		return Outlook{Obstacle: "it has TRIGTYPE(NONE)"}
	}
	trigger, err := buildTrigger(qm.Catalog, r)
	if err != nil {
		return Outlook{Obstacle: err.Error()}
	}
	outlook := Outlook{StartsChannel: r.startsChannel(), Channel: channelOf(trigger)}
	initiation, _ := qm.QueueStatus(r.initQ)
	monitored := initiation.Inputs > 0 || initiation.UncommittedGets > 0 || time.Since(initiation.LastInputClosed) < monitorLinger
	switch counted := status.AtLeast[r.priority]; {
	case !r.startsChannel() && !monitored:
		outlook.Obstacle = fmt.Sprintf("no trigger monitor reads its INITQ, %s, whereas %s needs none", r.initQ, object.ChannelInitQ)
	case counted == 0 && status.AtLeast[0] > 0:
		outlook.Obstacle = fmt.Sprintf("no message has a priority of TRIGMPRI(%d) or more", r.priority)
	case counted < r.threshold && r.threshold > 1:
		outlook.Obstacle, outlook.Gathering = fmt.Sprintf("it has %s towards TRIGDPTH(%d)", mqtext.Count(counted, "message"), r.threshold), true
	default:
		outlook.Due = true
	}
	return outlook
}
