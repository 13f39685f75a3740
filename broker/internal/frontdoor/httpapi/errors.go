package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// httpError is a fault in the request itself, for which IBM MQ has no reason code.
type httpError struct {
	status int
	ibmID  string // If IBM's REST API is known to have a message for it.
	cause  string
}

func (e *httpError) Error() string { return e.cause }

func refuse(status int, format string, args ...any) error {
	return &httpError{status: status, cause: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

var errStopping = reason.Errorf(reason.QMgrQuiescing, "the queue manager is stopping")

// statusOf gives 409 to whatever the present state of an object forbids, which is most reasons.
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
		reason.QueueDeleted, reason.ChannelNotFound, reason.ChannelStatusNotFound, reason.NoSubscription, reason.NoRetainedMessage:
		return http.StatusNotFound
	case reason.MessageTooBigForQueue, reason.MessageTooBigForQMgr:
		return http.StatusRequestEntityTooLarge
	case reason.ResourceProblem:
		return http.StatusTooManyRequests
	case reason.Unexpected, reason.ObjectDamaged:
		return http.StatusInternalServerError
	case reason.QMgrNotAvailable, reason.QMgrQuiescing, reason.ClusterResolutionError, reason.OutcomePending:
		return http.StatusServiceUnavailable
	case reason.HostNotAvailable, reason.ParticipantNotAvailable:
		return http.StatusBadGateway
	case reason.SpaceNotAvailable:
		return http.StatusInsufficientStorage
	default:
		return http.StatusConflict
	}
}

// describe turns any error into what /v1 says of it.
func describe(err error) client.Error {
	if fault, ok := errors.AsType[*httpError](err); ok {
		return client.Error{Status: fault.status, Message: err.Error()}
	}
	if errors.Is(err, context.Canceled) {
		err = errStopping // Otherwise the client has gone, and reads no answer.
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

func (s *Server) fail(x *exchange, err error) {
	described := describe(err)
	if coded, ok := errors.AsType[xa.Error](err); ok {
		described.XACode = coded.Code
	}
	if login, failed := errors.AsType[auth.LoginError](err); failed && login.Throttled {
		described.Status = http.StatusTooManyRequests
		x.w.Header().Set("Retry-After", "1")
	} else if failed {
		described.Status = http.StatusUnauthorized
		challenge(x)
	}
	if described.Status == http.StatusInternalServerError {
		s.config.Logger.Error("a request failed", "method", x.r.Method, "route", x.r.Pattern, "error", err)
	}
	if described.Status == http.StatusServiceUnavailable {
		x.w.Header().Set("Retry-After", "1")
	}
	if isIBM(x.r) {
		status, body := ibmFailure(err, described)
		_ = x.reply(status, body)
		return
	}
	_ = x.reply(described.Status, struct {
		Error client.Error `json:"error"`
	}{described})
}

type ibmError struct {
	Type           string `json:"type"`
	MessageID      string `json:"msgId"`
	Message        string `json:"message"`
	Explanation    string `json:"explanation"`
	Action         string `json:"action"`
	CompletionCode int    `json:"completionCode"`
	ReasonCode     int    `json:"reasonCode"`
}

func ibmFailure(err error, described client.Error) (int, map[string][]ibmError) {
	status, code := described.Status, reason.Code(described.Reason)
	switch {
	case code == reason.PutInhibited || code == reason.ClusterPutInhibited || code == reason.GetInhibited:
		status = http.StatusMethodNotAllowed
	case status == http.StatusConflict || status == http.StatusInsufficientStorage:
		status = http.StatusInternalServerError
	}
	var id string
	if fault, ok := errors.AsType[*httpError](err); ok {
		id = fault.ibmID
	} else if code == reason.QMgrNameError {
		id = "MQWB0009E"
	}
	id = cmp.Or(id, fmt.Sprintf("MQWB9%dE", status))
	item := ibmError{
		Type: "rest", MessageID: id, Message: id + ": " + described.Message,
		Explanation: http.StatusText(status) + ".", Action: "Correct the cause that the message gives, and send the request again.",
	}
	if code != reason.None {
		item.CompletionCode, item.ReasonCode = 2, int(code)
		item.Explanation = fmt.Sprintf("%s: %s.", code.Name(), code.Meaning())
	}
	return status, map[string][]ibmError{"error": {item}}
}
