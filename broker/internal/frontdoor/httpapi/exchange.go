package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	// maxAdminBody bounds a request that holds no message.
	maxAdminBody = 256 << 10
	// transferTime is how long a client may take to send a body, or to receive one.
	transferTime = 2 * time.Minute
)

// exchange is one request and its answer.
type exchange struct {
	w http.ResponseWriter
	r *http.Request
	// ctx also ends when the server closes.
	ctx    context.Context
	cancel context.CancelCauseFunc
	query  *query
	user   *auth.Principal

	socket *socket // May be nil.
	// followsPlainGet says that the connection's previous request was a plain get that found messages.
	followsPlainGet bool

	bodyRoom, answerRoom share
	answerSize           int // Of the headers and the body, once they are written.
}

// body reads the whole body, and refuses one that is too long before reading it if it can.
func (x *exchange) body(limit int, tooLong error) ([]byte, error) {
	if x.r.ContentLength > int64(limit) {
		return nil, tooLong
	}
	if encoding := x.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Encoding %s is not supported: send the body as it is", object.Quote(encoding))
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(transferTime))
	body, err := x.readInRoom(http.MaxBytesReader(x.w, x.r.Body, int64(limit)), limit)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLong
	} else if _, refused := errors.AsType[*httpError](err); refused || errors.Is(err, context.Canceled) {
		return nil, err
	} else if err != nil {
		return nil, badRequest("cannot read the request's body: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// readInRoom reads a large body only once there is room for it. One of unknown length counts as the limit until it ends.
func (x *exchange) readInRoom(from io.Reader, limit int) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(from, smallBody+1))
	if err != nil || len(start) <= smallBody {
		return start, err
	}
	if x.r.ContentLength >= 0 {
		limit = int(x.r.ContentLength)
	}
	if err := x.bodyRoom.await(x.ctx, limit); err != nil {
		if x.ctx.Err() == nil {
			_, _ = io.Copy(io.Discard, from) // A client that is still sending would see a broken connection, not the refusal.
		}
		return nil, err
	}
	body := bytes.NewBuffer(start)
	body.Grow(int(max(x.r.ContentLength, 0)) + bytes.MinRead)
	_, err = body.ReadFrom(from)
	x.bodyRoom.resize(body.Len())
	return body.Bytes(), err
}

// adminBody reads the body of a request that is not a message.
func (x *exchange) adminBody() ([]byte, error) {
	return x.body(maxAdminBody, refuse(http.StatusRequestEntityTooLarge, "the request's body is longer than the limit of %d bytes", maxAdminBody))
}

// expectNoBody refuses options that were sent as JSON, which would otherwise be ignored.
func (x *exchange) expectNoBody() error {
	if x.r.ContentLength == 0 {
		return nil
	}
	unwanted := badRequest("this request takes no body: give its options in the query, as in ?name=value")
	body, err := x.body(len("{}\r\n"), unwanted)
	if text := string(bytes.TrimSpace(body)); text != "" && text != "{}" {
		return unwanted
	}
	return err
}

func (x *exchange) decode(into any) error {
	body, err := x.adminBody()
	if err != nil {
		return err
	}
	return decodeStrictly(body, into)
}

// decodeStrictly refuses what encoding/json would drop or alter in silence.
func decodeStrictly(body []byte, into any) error {
	if !utf8.Valid(body) {
		return badRequest("the JSON is not in UTF-8: convert it, and send bytes as base64")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return badRequest("the body is not JSON: %v at byte %d", syntax, syntax.Offset)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := "the body"
		if mismatch.Field != "" {
			field = "the field " + object.Quote(mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:])
		}
		return badRequest("%s takes %s, not this %.40s", field, jsonKind(mismatch.Type), mismatch.Value)
	}
	switch {
	case errors.Is(err, io.EOF):
		return badRequest("the body is empty: send a JSON object")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return badRequest("the JSON ends too early: close its quotes and brackets")
	case err != nil:
		return badRequest("the JSON is not valid here: %.200s%s", strings.TrimPrefix(err.Error(), "json: "), fieldHint(err, reflect.TypeOf(into)))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return badRequest("something follows the JSON object: send only one")
	}
	return nil
}

func jsonKind(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return "true or false"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "a whole number that fits " + kind.String()
	case kind == reflect.Struct || kind == reflect.Map:
		return "an object"
	case (kind == reflect.Slice || kind == reflect.Array) && t.Elem().Kind() != reflect.Uint8:
		return "an array"
	default:
		return "a string"
	}
}

func (x *exchange) reply(status int, value any) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return x.replyBytes(status, "application/json", body.Bytes())
}

// replyBytes returns nil even if the client has gone: nobody is left to tell.
func (x *exchange) replyBytes(status int, contentType string, body []byte) error {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(transferTime))
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.answerSize = headerSize(x.w.Header()) + len(body)
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body)
	return nil
}

func (x *exchange) replyEmpty(status int) error {
	x.w.WriteHeader(status)
	return nil
}

// cause says why a call was cut short, if it was.
func (x *exchange) cause(err error) error {
	if errors.Is(err, context.Canceled) {
		return cmp.Or(context.Cause(x.ctx), err)
	}
	return err
}
