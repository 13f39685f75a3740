package auth

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// AuditLog writes a line of JSON for each record. A record that cannot be written goes to the node's log instead: the
// change has been made by then, and refusing changes would keep an administrator from curing a full disk.
type AuditLog struct {
	records hclog.Logger
	file    *auditFile
}

func NewAuditLog(to io.Writer, logger hclog.Logger) *AuditLog {
	file := &auditFile{to: to, logger: logger}
	return &AuditLog{hclog.New(&hclog.LoggerOptions{Output: file, JSONFormat: true, JSONEscapeDisabled: true}), file}
}

// Warnings reports a failure until a record has been written again.
func (l *AuditLog) Warnings() []string {
	if l == nil {
		return nil
	}
	failure := l.file.failure.Load()
	if failure == nil {
		return nil
	}
	return []string{fmt.Sprintf("the audit log cannot be written (%v), and lacks %s since %s, which the node's log has instead: correct that, and the next change ends this warning",
		failure.cause, mqtext.Count(failure.records, "record"), failure.since.Format(time.RFC3339))}
}

// auditFile notices the errors that hclog ignores. hclog makes one call at a time, with one record.
type auditFile struct {
	to      io.Writer
	logger  hclog.Logger
	failure atomic.Pointer[auditFailure] // Nil if the last record was written.
}

type auditFailure struct {
	cause   error
	since   time.Time
	records int
}

func (f *auditFile) Write(record []byte) (int, error) {
	n, err := f.to.Write(record)
	if err != nil {
		last := cmp.Or(f.failure.Load(), &auditFailure{since: time.Now()})
		f.failure.Store(&auditFailure{err, last.since, last.records + 1})
		f.logger.Error("the audit log cannot be written, so its record is here", "error", err, "record", strings.TrimSpace(string(record)))
	} else if last := f.failure.Swap(nil); last != nil {
		f.logger.Warn("the audit log is written again", "records_missing", last.records, "since", last.since.Format(time.RFC3339))
	}
	return n, err
}

// Audit records an administrative change, with the user who made it. The details must hold no secret.
func (a *Authority) Audit(ctx context.Context, command string, details ...any) {
	if From(ctx) != nil {
		a.events.Emit(Attributed(ctx, event.Event{Kind: event.CommandRan, Text: command}))
	}
	if a.audit == nil {
		return
	}
	a.audit.records.Info(command, append([]any{"user", From(ctx).User(), "from", cmp.Or(Origin(ctx), "the node")}, details...)...)
}

type originKey struct{}

// Origin returns what WithOrigin was given, or else a blank.
func Origin(ctx context.Context) string {
	from, _ := ctx.Value(originKey{}).(string)
	return from
}

// WithOrigin returns a context whose changes the audit log attributes to from, such as an address or a file.
func WithOrigin(ctx context.Context, from string) context.Context {
	return context.WithValue(ctx, originKey{}, from)
}
