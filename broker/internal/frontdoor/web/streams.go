package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// A stream may have any length, and so take any time. Each of its reads and writes has the time that a whole body has otherwise.

// NDJSON is the media type of lines of JSON.
const NDJSON = "application/x-ndjson"

// lingerTime is how long the rest of a refused upload is read. A client that is still sending may miss the refusal.
const lingerTime = 2 * time.Second

// Upload is a request's body as a stream. Close it before answering.
type Upload struct {
	x            *Exchange
	control      *http.ResponseController
	begun, ended bool
	stopWatching func() bool
}

func (x *Exchange) Upload() (*Upload, error) {
	if encoding := x.Request.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, Refuse(http.StatusUnsupportedMediaType, "Content-Encoding %s is not supported: send the body as it is", object.Quote(encoding))
	}
	u := &Upload{x: x, control: http.NewResponseController(x.Writer)}
	u.stopWatching = context.AfterFunc(x.Context(), func() { _ = u.control.SetReadDeadline(time.Now()) })
	return u, nil
}

func (u *Upload) Read(into []byte) (int, error) {
	if u.ended {
		return 0, io.EOF
	}
	u.begun = true
	_ = u.control.SetReadDeadline(time.Now().Add(transferTimeout))
	if err := u.x.Context().Err(); err != nil {
		return 0, err
	}
	n, err := u.x.Request.Body.Read(into)
	if errors.Is(err, io.EOF) {
		u.ended = true
		_ = u.control.SetReadDeadline(time.Time{}) // It would end the request's context, since the server goes on reading.
	} else if err != nil {
		err = cmp.Or(u.x.Context().Err(), BadRequest("cannot read the request's body: %v", err))
	}
	return n, err
}

// Reserve waits until the request may have that much of its body in memory.
func (u *Upload) Reserve(bytes int) error { return u.x.bodyMemory.Await(u.x.Context(), bytes) }

func (u *Upload) Close() {
	u.stopWatching()
	if waitsToSend := !u.begun && u.x.Request.Header.Get("Expect") != ""; !u.ended && !waitsToSend && u.x.Context().Err() == nil {
		_ = u.control.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, u.x.Request.Body)
	}
}

// Stream is an answer whose parts are sent as they are written.
type Stream struct {
	x *Exchange
	// Begun says that something has been written, so that the status can no longer change.
	Begun bool
}

func (x *Exchange) Stream() *Stream { return &Stream{x: x} }

func (s *Stream) Write(data []byte) (int, error) {
	s.Begun = true
	s.x.ExtendWriteDeadline()
	n, err := s.x.Writer.Write(data)
	return n, cmp.Or(err, s.x.flush())
}
