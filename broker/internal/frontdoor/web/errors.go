package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Refuse returns the error for a mistake in the request itself, which has a status but none of IBM MQ's reason codes.
func Refuse(status int, format string, args ...any) error {
	return &client.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func BadRequest(format string, args ...any) error {
	return Refuse(http.StatusBadRequest, format, args...)
}

// statusOf gives 409 by default, since most reasons say that an object's present state forbids the request.
func statusOf(code reason.Code) int {
	switch code {
	case reason.ExpiryError, reason.DescriptorError, reason.MissingReplyToQueue, reason.OptionNotValidForType,
		reason.OptionsError, reason.PriorityError, reason.FormatError, reason.ObjectNameError, reason.NotSupported,
		reason.PropertyNameError, reason.PropertyTypeError, reason.SelectorSyntaxError, reason.ParameterSyntaxError,
		reason.AttributeValueError, reason.TransmissionHeaderError, reason.TopicStringError, reason.SubNameError:
		return http.StatusBadRequest
	case reason.NotAuthorized:
		return http.StatusForbidden
	case reason.UnknownObjectName, reason.UnknownAliasBase, reason.UnknownRemoteQMgr, reason.QMgrNameError,
		reason.QueueDeleted, reason.ChannelNotFound, reason.ChannelStatusNotFound, reason.NoSubscription, reason.NoRetainedMessage,
		reason.NoMessageAvailable:
		return http.StatusNotFound
	case reason.MessageTooBigForQueue, reason.MessageTooBigForQMgr, reason.MessageTooBigForChannel:
		return http.StatusRequestEntityTooLarge
	case reason.ObjectChanged:
		return http.StatusPreconditionFailed
	case reason.ResourceProblem:
		return http.StatusTooManyRequests
	case reason.Unexpected, reason.ObjectDamaged:
		return http.StatusInternalServerError
	case reason.QMgrNotAvailable, reason.QMgrQuiescing, reason.ClusterResolutionError, reason.OutcomePending, reason.ChannelNotAvailable:
		return http.StatusServiceUnavailable
	case reason.HostNotAvailable, reason.ParticipantNotAvailable:
		return http.StatusBadGateway
	case reason.SpaceNotAvailable:
		return http.StatusInsufficientStorage
	default:
		return http.StatusConflict
	}
}

// Describe gives any error a status, a message and, if it has one, a reason code.
func Describe(err error) client.Error {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return client.Error{Status: refusal.Status, Message: err.Error()}
	}
	if _, invalid := errors.AsType[session.InvalidError](err); invalid {
		return client.Error{Status: http.StatusBadRequest, Message: err.Error()}
	}
	if errors.Is(err, context.Canceled) {
		err = session.ErrStopping // The only other cause is that the client has gone, and then nobody reads the answer.
	}
	if errors.Is(err, journal.ErrDeposed) && reason.Of(err) == reason.Unexpected {
		err = reason.Errorf(reason.OutcomePending, "%v", err)
	}
	code := reason.Of(err)
	return client.Error{
		Status:     statusOf(code),
		Message:    strings.TrimSuffix(err.Error(), " ("+code.Error()+")"),
		Reason:     int(code),
		ReasonName: code.Name(),
	}
}

// Fail answers a request with an error, in the form of the API that its path belongs to.
func (rt *Router) Fail(w http.ResponseWriter, r *http.Request, err error) {
	described := Describe(err)
	if coded, ok := errors.AsType[xa.Error](err); ok {
		described.XACode = coded.Code
	}
	if login, failed := errors.AsType[auth.LoginError](err); failed && login.Throttled {
		described.Status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	} else if failed {
		described.Status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", challenge(r))
	}
	switch described.Status {
	case http.StatusInternalServerError:
		rt.config.Logger.Error("a request failed", "method", r.Method, "route", r.Pattern, "error", err)
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	x := Exchange{Writer: w}
	_ = x.Reply(rt.dialectOf(r).ErrorBody(err, described))
}
