package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	// maxAdminBody bounds a request that holds no message.
	maxAdminBody = 256 << 10
	// transferTimeout is how long a client may take to send a body, or to receive one.
	transferTimeout = 2 * time.Minute
)

// Exchange is one request and its answer. Its context also ends when the router stops.
type Exchange struct {
	*session.Login // It is nobody's on a route that needs no login.
	// Session is for messaging. Config.AfterLogin sets it, where there is a queue manager.
	Session *session.Session

	Writer       http.ResponseWriter
	Request      *http.Request
	Query        *Query
	AnswerMemory Memory
	WasRelayed   bool // Another queue manager has passed the request on.
	// FollowsPlainGet says that the connection's previous request was a plain get that found messages.
	FollowsPlainGet bool
	// Decorate, if set, adds to what Context returns.
	Decorate func(context.Context) context.Context

	router     *Router
	socket     *socket // May be nil.
	bodyMemory Memory
	answerSize int // Of the headers and the body, once they are written.
}

func (rt *Router) newExchange(w http.ResponseWriter, r *http.Request) *Exchange {
	x := &Exchange{
		Login: session.NewLogin(auth.WithOrigin(r.Context(), r.RemoteAddr)), Writer: w, Request: r, router: rt, socket: socketOf(r),
		bodyMemory: Memory{budget: rt.bodies}, AnswerMemory: Memory{budget: rt.answers}, WasRelayed: wasRelayed(r),
	}
	x.FollowsPlainGet = x.socket != nil && x.socket.afterPlainGet.Swap(false)
	return x
}

func (x *Exchange) close() {
	x.AnswerMemory.Resize(0)
	x.bodyMemory.Resize(0)
	x.Close()
}

// NotePlainGet sets FollowsPlainGet in the connection's next request.
func (x *Exchange) NotePlainGet() {
	if x.socket != nil {
		x.socket.afterPlainGet.Store(true)
	}
}

// Context is that of the login.
func (x *Exchange) Context() context.Context {
	if x.Decorate != nil {
		return x.Decorate(x.Login.Context())
	}
	return x.Login.Context()
}

func (x *Exchange) Path(name string) string { return x.Request.PathValue(name) }

// Stopping reports whether the queue manager is stopping, or its channel or an administrator has ended the request.
func (x *Exchange) Stopping() bool {
	return x.router.running.Context().Err() != nil || x.EndedHere()
}

// Cause replaces the error of a call that was cancelled with the reason for that, such as the end of the login.
func (x *Exchange) Cause(err error) error {
	if errors.Is(err, context.Canceled) {
		return cmp.Or(context.Cause(x.Context()), err)
	}
	return err
}

// Body reads the whole body. If the request states a length over the limit, it is refused without reading.
func (x *Exchange) Body(limit int, tooLong error) ([]byte, error) {
	if x.Request.ContentLength > int64(limit) {
		return nil, tooLong
	}
	if encoding := x.Request.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, Refuse(http.StatusUnsupportedMediaType, "Content-Encoding %s is not supported: send the body as it is", object.Quote(encoding))
	}
	control := http.NewResponseController(x.Writer)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := x.readWithinBudget(http.MaxBytesReader(x.Writer, x.Request.Body, int64(limit)), limit)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLong
	} else if _, refused := errors.AsType[*client.Error](err); refused || errors.Is(err, context.Canceled) {
		return nil, err
	} else if err != nil {
		return nil, BadRequest("cannot read the request's body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// readWithinBudget reads a large body only once there is memory for it. One of unknown length counts as the limit until it ends.
func (x *Exchange) readWithinBudget(from io.Reader, limit int) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(from, smallBody+1))
	if err != nil || len(start) <= smallBody {
		return start, err
	}
	if x.Request.ContentLength >= 0 {
		limit = int(x.Request.ContentLength)
	}
	if err := x.bodyMemory.Await(x.Context(), limit); err != nil {
		if x.Context().Err() == nil {
			_, _ = io.Copy(io.Discard, from) // A client that is still sending would see a broken connection, not the refusal.
		}
		return nil, err
	}
	body := bytes.NewBuffer(start)
	body.Grow(int(max(x.Request.ContentLength, 0)) + bytes.MinRead)
	_, err = body.ReadFrom(from)
	x.bodyMemory.Resize(body.Len())
	return body.Bytes(), err
}

// AdminBody reads the body of a request that is not a message.
func (x *Exchange) AdminBody() ([]byte, error) {
	return x.Body(maxAdminBody, Refuse(http.StatusRequestEntityTooLarge, "the request's body is longer than the limit of %d bytes", maxAdminBody))
}

// expectNoBody refuses options that were sent as JSON, which would otherwise be ignored.
func (x *Exchange) expectNoBody() error {
	if x.Request.ContentLength == 0 {
		return nil
	}
	unwanted := BadRequest("this request takes no body: give its options in the query, as in ?name=value")
	body, err := x.Body(len("{}\r\n"), unwanted)
	if text := string(bytes.TrimSpace(body)); text != "" && text != "{}" {
		return unwanted
	}
	return err
}

func (x *Exchange) ReplyOK(value any) error { return x.Reply(http.StatusOK, value) }

func (x *Exchange) Reply(status int, value any) error {
	var body bytes.Buffer
	if err := encodeJSON(&body, value); err != nil {
		return err
	}
	return x.ReplyBytes(status, "application/json", body.Bytes())
}

// ReplyResult is Reply, unless the work that made the value has failed with err.
func (x *Exchange) ReplyResult(status int, value any, err error) error {
	if err != nil {
		return err
	}
	return x.Reply(status, value)
}

// WriteLine sends a value at once, as a line of JSON in a stream.
func (x *Exchange) WriteLine(value any) error {
	x.ExtendWriteDeadline()
	return cmp.Or(encodeJSON(x.Writer, value), x.flush())
}

func encodeJSON(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// ReplyBytes returns nil even if the client has gone, since there is then nobody to tell of the error.
func (x *Exchange) ReplyBytes(status int, contentType string, body []byte) error {
	x.ExtendWriteDeadline()
	x.Writer.Header().Set("Content-Type", contentType)
	x.Writer.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.answerSize = HeaderSize(x.Writer.Header()) + len(body)
	x.Writer.WriteHeader(status)
	_, _ = x.Writer.Write(body)
	return nil
}

func (x *Exchange) ReplyEmpty(status int) error {
	x.Writer.WriteHeader(status)
	return nil
}

// ReplyDone answers with the status 204, unless the request's work has failed with err.
func (x *Exchange) ReplyDone(err error) error {
	if err != nil {
		return err
	}
	return x.ReplyEmpty(http.StatusNoContent)
}

// ExtendWriteDeadline gives the client the full time to receive what is written next.
func (x *Exchange) ExtendWriteDeadline() {
	_ = http.NewResponseController(x.Writer).SetWriteDeadline(time.Now().Add(transferTimeout))
}

func (x *Exchange) flush() error { return http.NewResponseController(x.Writer).Flush() }

// HeaderSize counts the bytes that headers take on the wire.
func HeaderSize(header http.Header) (size int) {
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	return size
}
