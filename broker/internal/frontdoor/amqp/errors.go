package amqp

import (
	"errors"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// amqpSessionError ends one AMQP session. Any other error from a frame's handler ends the connection.
type amqpSessionError struct{ cause *amqpcodec.Error }

func (e amqpSessionError) Error() string { return e.cause.Error() }

var conditions = map[reason.Code]amqpcodec.Condition{
	reason.UnknownObjectName:       amqpcodec.CondNotFound,
	reason.UnknownAliasBase:        amqpcodec.CondNotFound,
	reason.UnknownRemoteQMgr:       amqpcodec.CondNotFound,
	reason.UnknownXmitQueue:        amqpcodec.CondNotFound,
	reason.UnknownDefaultXmitQueue: amqpcodec.CondNotFound,
	reason.ObjectNameError:         amqpcodec.CondNotFound,
	reason.NoSubscription:          amqpcodec.CondNotFound,
	reason.TopicStringError:        amqpcodec.CondNotFound,
	reason.SubscriptionInUse:       amqpcodec.CondResourceLocked,
	reason.PublicationFailure:      amqpcodec.CondResourceLimitExceeded,
	reason.QueueDeleted:            amqpcodec.CondResourceDeleted,
	reason.ObjectInUse:             amqpcodec.CondResourceLocked,
	reason.NotAuthorized:           amqpcodec.CondUnauthorizedAccess,
	reason.QueueFull:               amqpcodec.CondResourceLimitExceeded,
	reason.SpaceNotAvailable:       amqpcodec.CondResourceLimitExceeded,
	reason.SyncpointLimitReached:   amqpcodec.CondResourceLimitExceeded,
	reason.MessageTooBigForQueue:   amqpcodec.CondResourceLimitExceeded,
	reason.MessageTooBigForQMgr:    amqpcodec.CondResourceLimitExceeded,
	reason.MessageTooBigForChannel: amqpcodec.CondResourceLimitExceeded,
	reason.HandleNotAvailable:      amqpcodec.CondResourceLimitExceeded,
	reason.ChannelNotAvailable:     amqpcodec.CondConnectionForced,
	reason.ClusterResolutionError:  amqpcodec.CondPreconditionFailed,
	reason.SelectorSyntaxError:     amqpcodec.CondInvalidField,
	reason.FormatError:             amqpcodec.CondDecodeError,
	reason.ObjectDamaged:           amqpcodec.CondInternalError,
	reason.Unexpected:              amqpcodec.CondInternalError,
}

// toAMQP turns an error into one for the peer. The info map has the reason code under "reason" and its name under "reason-name".
func toAMQP(err error) *amqpcodec.Error {
	code, coded := errors.AsType[reason.Code](err)
	if own, ok := errors.AsType[*amqpcodec.Error](err); ok && !coded {
		return own
	}
	if !coded {
		code = reason.Unexpected
	}
	condition, known := conditions[code]
	if !known {
		condition = amqpcodec.CondNotAllowed
	}
	return &amqpcodec.Error{Condition: condition, Description: err.Error(), Info: symbolMap(
		symbolPair{"reason", amqpcodec.AppendInt(nil, int32(code))},
		symbolPair{"reason-name", amqpcodec.AppendString(nil, code.Name())},
	)}
}

// truncated shortens an error so that its frame stays within the peer's limit.
func truncated(err *amqpcodec.Error, frameSize uint32) *amqpcodec.Error {
	const otherFields = 256
	room := int(min(frameSize, 4096)) - otherFields
	if err == nil || len(err.Description) <= room {
		return err
	}
	return &amqpcodec.Error{Condition: err.Condition, Description: err.Description[:room-3] + "...", Info: err.Info}
}

func symbolMap(pairs ...symbolPair) amqpcodec.Value {
	encoded, builder := amqpcodec.BeginMap(nil)
	for _, pair := range pairs {
		encoded = append(amqpcodec.AppendSymbol(encoded, pair.key), pair.value...)
	}
	return amqpcodec.ValueOf(builder.End(encoded))
}

type symbolPair struct {
	key   string
	value []byte
}
