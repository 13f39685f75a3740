package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

var (
	// ErrUnreachable means that no connection could be made, or that a request that changes nothing got no answer.
	ErrUnreachable = errors.New("no queue manager answers")
	// ErrSilent accompanies ErrUnreachable if a read connected, and then timed out.
	ErrSilent = errors.New("it accepted the connection, but does not answer")
	// ErrOutcomeUnknown means that the request may or may not have been carried out.
	// After any other error, it was not.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrTooOld matches the refusal by a queue manager whose release lacks the call, or one of its options. It has done nothing.
	ErrTooOld = errors.New("the queue manager's release of Ferry is too old for this")
)

// Reason is one of IBM MQ's reason codes. An [*Error] matches its own, as in errors.Is(err, client.ReasonQueueFull).
type Reason int

// Error gives the number and IBM MQ's name, such as "2053 MQRC_Q_FULL".
func (r Reason) Error() string { return reason.Code(r).Error() }

// Error is a queue manager's refusal.
type Error struct {
	// Status is the HTTP status.
	Status int `json:"-"`
	// Message gives the cause, and how to fix it.
	Message string `json:"message"`
	// Reason is IBM MQ's reason code, such as 2053, or zero if the fault lies in the HTTP request itself.
	// To test for a code, give errors.Is a [Reason].
	Reason int `json:"reason,omitempty"`
	// ReasonName is IBM MQ's name for Reason, such as MQRC_Q_FULL.
	ReasonName string `json:"reason_name,omitempty"`
	// XACode is set if a call of a [Branch] is refused.
	XACode XACode `json:"xa_code,omitempty"`

	fromInstance  bool
	tooOld        bool
	loginWantedBy string
	answer        string // The whole body, which may say more.
}

func (e *Error) Error() string {
	if e.Reason == 0 {
		return e.Message
	}
	return fmt.Sprintf("%s (%d %s)", e.Message, e.Reason, e.ReasonName)
}

func newError(status int, code reason.Code, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...), Reason: int(code), ReasonName: code.Name()}
}

// Is makes the error match its [Reason], [ErrTooOld], and [ErrOutcomeUnknown] if the queue manager itself does not know the outcome.
func (e *Error) Is(target error) bool {
	return e.Reason != 0 && target == Reason(e.Reason) ||
		target == ErrOutcomeUnknown && e.Reason == int(reason.OutcomePending) ||
		target == ErrTooOld && e.tooOld
}

// unknownRequest matches the words with which every release refuses a path, a method or a query parameter that it lacks.
// A path with an empty segment comes from an empty name, which no release knows.
var unknownRequest = regexp.MustCompile(
	`^(?:there is nothing at "(/v1(?:/[^/"]+)+)"|this path takes .*, not "(\w+)"|(?:there is no query parameter|this request takes no query parameters, such as) "(\w+)")`)

// noteIfTooOld rewords such a refusal, since the client sends only what its own release knows.
func (e *Error) noteIfTooOld() {
	if lacks := unknownRequest.FindStringSubmatch(e.Message); lacks != nil && e.Reason == 0 {
		e.tooOld = true
		e.Message = fmt.Sprintf("%v, and does not know %s: upgrade it", ErrTooOld, strings.Join(lacks[1:], ""))
	}
}

func refusal(address string, response *http.Response, answer []byte) error {
	if err := redirection(address, response); err != nil {
		return err
	}
	var body struct {
		Error *Error `json:"error"`
	}
	if json.Unmarshal(answer, &body) == nil && body.Error != nil {
		body.Error.Status, body.Error.fromInstance = response.StatusCode, response.Header.Get(InstanceHeader) != ""
		body.Error.loginWantedBy = response.Header.Get(LoginWantedHeader)
		body.Error.answer = string(answer)
		body.Error.noteIfTooOld()
		return body.Error
	}
	if bytes.Contains(answer, []byte("HTTP request to an HTTPS server")) { // What net/http says.
		return fmt.Errorf("%s uses TLS: write its address with https://, and trust its authority, as with --ca or FERRY_CA", address)
	}
	err := fmt.Errorf("%s answered %q, and not like a Ferry queue manager", address, response.Status)
	if response.StatusCode >= http.StatusInternalServerError {
		// A proxy may have passed the request on before it failed.
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return err
}

// isTransient reports whether a later try may get an answer where this one got none.
func isTransient(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		code := reason.Code(refused.Reason)
		return refused.Status == http.StatusServiceUnavailable && code != reason.ClusterResolutionError && code != reason.ChannelNotAvailable
	}
	return errors.Is(err, ErrUnreachable) || errors.Is(err, ErrOutcomeUnknown)
}

// isFailingOver reports whether a request has reached only standbys, or an active instance that is giving up its role.
func isFailingOver(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.fromInstance && reason.Code(refused.Reason) == reason.QMgrQuiescing
	}
	return errors.As(err, new(*standbyError)) || errors.Is(err, errTakenOver)
}

// connectionWatch tells a request that cannot have arrived from one that may have. The error alone cannot:
// net/http repeats some requests by itself, and reports only its last failure.
type connectionWatch struct{ tried, connected atomic.Bool }

func watchConnection(ctx context.Context) (context.Context, *connectionWatch) {
	watch := new(connectionWatch)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { watch.tried.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { watch.connected.Store(true) },
	}), watch
}

func (w *connectionWatch) failure(address string, r request, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	record, _ := errors.AsType[tls.RecordHeaderError](err)
	if bytes.HasPrefix(record.RecordHeader[:], []byte("AMQP")) || strings.Contains(err.Error(), `malformed HTTP response "AMQP`) { // What net/http says.
		return fmt.Errorf("%s is a port for AMQP clients, and not the HTTP API: use the queue manager's HTTP address, whose port is 9080 unless --http says otherwise", address)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		err = fmt.Errorf("%w; that port has no TLS: give the queue manager a tls block, or write its address with http://, which sends any password or token in the clear", err)
	}
	if r.method == http.MethodGet && w.connected.Load() && errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w: %w", ErrSilent, err)
	}
	if r.method == http.MethodGet || (w.tried.Load() && !w.connected.Load()) {
		return fmt.Errorf("%w at %s: %w", ErrUnreachable, address, err)
	}
	return fmt.Errorf("%w: no complete answer came from %s: %w", ErrOutcomeUnknown, address, err)
}
