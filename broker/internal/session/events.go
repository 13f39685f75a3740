package session

import (
	"cmp"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// refusalKinds has the reasons for which IBM MQ writes inhibit, local and remote events.
var refusalKinds = map[reason.Code]string{
	reason.GetInhibited:            event.RefusedInhibited,
	reason.PutInhibited:            event.RefusedInhibited,
	reason.ClusterPutInhibited:     event.RefusedInhibited,
	reason.AliasBaseTypeError:      event.RefusedLocal,
	reason.UnknownAliasBase:        event.RefusedLocal,
	reason.UnknownObjectName:       event.RefusedLocal,
	reason.RemoteQueueNameError:    event.RefusedRemote,
	reason.UnknownDefaultXmitQueue: event.RefusedRemote,
	reason.UnknownRemoteQMgr:       event.RefusedRemote,
	reason.UnknownXmitQueue:        event.RefusedRemote,
	reason.XmitQueueTypeError:      event.RefusedRemote,
	reason.XmitQueueUsageError:     event.RefusedRemote,
}

func (s *Session) reportedPut(to route.Address, outcome error) error {
	return s.reported(cmp.Or(to.Queue, to.Topic), outcome)
}

// reported returns the outcome of an open, a put or a get, and first makes an event of it if its reason calls for one.
func (s *Session) reported(name string, outcome error) error {
	if outcome == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*reason.Error](outcome); ok && refusalKinds[refusal.Code] != "" {
		e := auth.Attributed(s.ctx, event.Event{
			Kind: refusalKinds[refusal.Code], Object: name, Text: refusal.Cause, Reason: int(refusal.Code), ReasonName: refusal.Code.Name(),
		})
		s.qm.Events.Emit(e)
	}
	return outcome
}
