package httpapi

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// readPage makes room before it reads, since any number of browsers may read the same large message. It first finds
// a message, so that a long search holds no room. It does not wait for messages, and ends when the client goes.
func (s *Server) readPage(x *exchange, name string, after queue.Key, want queue.Want, selector queue.Selector) ([]queue.Browsed, error) {
	browser, err := s.config.QMgr.OpenBrowser(name, after, want.Match, selector)
	if err != nil {
		return nil, err
	}
	if more, err := browser.HasNext(x.ctx); !more {
		return nil, err
	}
	if err := x.answerRoom.await(x.ctx, want.MaxBytes+s.maxMessageLength()); err != nil {
		return nil, err
	}
	want.Wait = 0
	found, err := browser.Next(x.ctx, want)
	size := 0
	for _, browsed := range found {
		size += len(browsed.Message.Content)
	}
	x.answerRoom.resize(size)
	return found, err
}

func (s *Server) browse(x *exchange) error {
	want := wantOf(x.query, 100)
	return s.replyPage(x, func(after queue.Key) ([]queue.Browsed, error) {
		return s.readPage(x, x.r.PathValue("queue"), after, want, nil)
	})
}

func (s *Server) replyPage(x *exchange, read func(after queue.Key) ([]queue.Browsed, error)) error {
	q := x.query
	after, err := strconv.ParseUint(cmp.Or(q.text("cursor"), "0"), 16, 64)
	if err != nil {
		q.reject("cursor", "the cursor of an earlier answer")
	}
	if q.err != nil {
		return q.err
	}
	found, err := read(queue.Key(after))
	if err != nil {
		return err
	}
	answer := messagesJSON{Messages: make([]messageJSON, len(found))}
	for i, browsed := range found {
		s.requests.remember(browsed.Message)
		answer.Messages[i], after = toJSON(browsed.Message), uint64(browsed.Key)
		answer.Messages[i].StoredID = s.config.QMgr.StoredID(browsed).String()
	}
	answer.Cursor = strconv.FormatUint(after, 16)
	return x.reply(http.StatusOK, answer)
}
