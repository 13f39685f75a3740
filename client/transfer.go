package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/mq/msgfile"
)

// Selection picks the messages of a save, a load or a move: those that fit all of its fields. The zero value picks all.
type Selection struct {
	// Selector is a JMS selector.
	Selector string
	// MessageIDs and StoredIDs each list up to MaxBatch, of which a message must have one.
	MessageIDs      []ID
	StoredIDs       []string
	CorrelationID   ID
	CorrelationText string
	GroupID         ID
	// Count, unless zero, picks only the first so many.
	Count int
}

func (s Selection) query() query {
	ids := make([]string, len(s.MessageIDs))
	for i, id := range s.MessageIDs {
		ids[i] = id.String()
	}
	q := query{
		"selector": s.Selector, "message_id": strings.Join(ids, ","), "stored_id": strings.Join(s.StoredIDs, ","),
		"correlation_id": s.CorrelationID, "correlation_text": s.CorrelationText, "group_id": s.GroupID, "count": s.Count,
	}
	if len(s.StoredIDs) > 0 && q["stored_id"] == "" {
		q["stored_id"] = "," // The queue manager refuses that, whereas no value would select every message.
	}
	return q
}

// SaveOptions say what [Client.Save] saves.
type SaveOptions struct {
	Selection
	// Progress, unless nil, is called with the count so far, and the depth that the queue had at the start.
	Progress func(saved, depth int)
}

// Saved is what a save has written.
type Saved struct {
	QMgr     string `json:"qmgr"`
	Messages int    `json:"messages"`
	// Held counts the selected messages that were left out because a consumer or a channel held them, and Uncommitted the puts to
	// the queue that had not been committed.
	Held        int `json:"held"`
	Uncommitted int `json:"uncommitted"`
}

// Save writes the messages that are on a local queue as a file for [Client.Load], and leaves them there. It fails unless the file
// is complete. Config.Timeout does not limit it.
func (c *Client) Save(ctx context.Context, queue string, to io.Writer, options SaveOptions) (saved Saved, err error) {
	progress := func(header msgfile.Header, records int) {
		if options.Progress != nil {
			options.Progress(records, header.Depth)
		}
	}
	receive := func(answer io.Reader) error {
		header, end, err := msgfile.Copy(to, answer, progress)
		if err != nil {
			return fmt.Errorf("the save is incomplete: %w", err) // It is not tried again, since a part has been written.
		}
		saved = Saved{QMgr: header.QMgr, Messages: end.Messages, Held: end.Held, Uncommitted: end.Uncommitted}
		return nil
	}
	err = c.do(ctx, request{method: http.MethodGet, path: "/v1/queues/" + segment(queue) + "/save", query: options.query(), receive: receive})
	return saved, err
}

// Transfer is what a load or a move has done. It counts only what is committed.
type Transfer struct {
	// QMgr is the queue manager that does it.
	QMgr string `json:"qmgr"`
	// Put counts the messages that this request has put, and NonPersistent those of them that a restart discards.
	Put           int `json:"put"`
	NonPersistent int `json:"non_persistent"`
	// Earlier counts those that an earlier try of the same load or move has put.
	Earlier int `json:"earlier"`
	// Expired counts those that a load has left out, because they have expired since the save.
	Expired int `json:"expired"`
	// Held counts the selected messages that a move has left because a consumer or a channel held them, and Uncommitted the puts
	// to its queue that had not been committed.
	Held        int `json:"held"`
	Uncommitted int `json:"uncommitted"`
	// Examined is how many messages have been looked at, of at most Total.
	Examined int `json:"examined"`
	Total    int `json:"total"`
	// Done is set once it has finished, and Error if it has stopped before that.
	Done  bool   `json:"done"`
	Error *Error `json:"error,omitempty"`
	// Status is the HTTP status of the result, which follows any progress in the same answer. It is zero in progress.
	Status int `json:"status,omitempty"`
}

// LoadOptions say what [Client.Load] puts, and where.
type LoadOptions struct {
	Selection
	// QMgr names the queue manager that owns the queue.
	QMgr string
	// StripHeader removes dead-letter and transmission headers.
	StripHeader bool
	// Edited accepts a file from which lines have been deleted, or that has been changed otherwise, on purpose.
	Edited bool
	// Again is any name for a further load of a file that has been loaded to the queue. A repeat gives the same name.
	Again string
	// Progress, unless nil, is called a few times a second once the file has been checked.
	Progress func(Transfer)
}

// Load puts the messages of a file that [Client.Save] has written. The queue manager checks the whole file first, and leaves out
// the messages that it has loaded to that queue before. So after any error, call Load again. It does so itself for Config.RetryFor,
// if the file is also an [io.ReaderAt] with a Size method, as an [io.SectionReader] is.
//
// The result is valid after an error too. After [ErrOutcomeUnknown], more may have been put. Config.Timeout does not limit it.
func (c *Client) Load(ctx context.Context, queue string, file io.Reader, options LoadOptions) (Transfer, error) {
	r := request{method: http.MethodPost, path: "/v1/queues/" + segment(queue) + "/load", query: options.query()}
	r.query["qmgr"], r.query["strip_header"], r.query["edited"], r.query["again"] = options.QMgr, options.StripHeader, options.Edited, options.Again
	if whole, ok := file.(sizedReaderAt); ok {
		r.repeatable, r.upload = true, func() io.Reader { return io.NewSectionReader(whole, 0, whole.Size()) }
	} else {
		reader := new(atomic.Pointer[singleUse])
		r.upload = func() io.Reader { return &singleUse{file, reader} }
	}
	return c.transfer(ctx, r, options.Progress)
}

type sizedReaderAt interface {
	io.ReaderAt
	Size() int64
}

// singleUse gives a stream to the first of several requests that reads from it. Those that a standby redirects usually do not.
type singleUse struct {
	from   io.Reader
	reader *atomic.Pointer[singleUse]
}

func (s *singleUse) Read(into []byte) (int, error) {
	s.reader.CompareAndSwap(nil, s)
	if s.reader.Load() != s {
		return 0, errors.New("a part of the input has gone to another instance, and cannot be read again")
	}
	return s.from.Read(into)
}

// MoveOptions say what [Client.Move] moves, and where.
type MoveOptions struct {
	Selection
	// QMgr names the queue manager that owns the target queue.
	QMgr string
	// StripHeader removes dead-letter and transmission headers.
	StripHeader bool
	// IdempotencyKey makes a repeat go on where the move stopped, and lets Move repeat itself for Config.RetryFor.
	// Only the queue manager that has done the move knows the key. So if a repeat of a move with a Count could reach another member,
	// name one with [Client.For].
	IdempotencyKey string
	// Progress, unless nil, is called a few times a second.
	Progress func(Transfer)
}

// Move moves the messages that are on a local queue to another queue, each exactly once. It stops at the first that is refused.
//
// The result is valid after an error too. After [ErrOutcomeUnknown], more may have been moved. Config.Timeout does not limit it.
func (c *Client) Move(ctx context.Context, from, to string, options MoveOptions) (Transfer, error) {
	r := request{
		method: http.MethodPost, path: "/v1/queues/" + segment(from) + "/move", query: options.query(),
		key: options.IdempotencyKey, repeatable: options.IdempotencyKey != "",
	}
	r.query["to"], r.query["to_qmgr"], r.query["strip_header"] = to, options.QMgr, options.StripHeader
	return c.transfer(ctx, r, options.Progress)
}

// transfer always asks for progress, so that it knows how far the work had come if the connection breaks.
func (c *Client) transfer(ctx context.Context, r request, progress func(Transfer)) (latest Transfer, err error) {
	r.query["progress"] = true
	r.receive = func(answer io.Reader) error {
		for lines := json.NewDecoder(answer); ; {
			var line Transfer
			if err := lines.Decode(&line); err != nil {
				return fmt.Errorf("%w: no complete answer came from %s: %w", ErrOutcomeUnknown, c.URL(), err)
			}
			latest = line
			switch {
			case line.Error != nil:
				line.Error.Status = line.Status
				return line.Error
			case line.Done:
				return nil
			case progress != nil:
				progress(line)
			}
		}
	}
	err = c.do(ctx, r)
	return latest, err
}
