package auth

import (
	"cmp"
	"context"
	"io"

	"github.com/hashicorp/go-hclog"
)

// NewAuditLog writes a line of JSON for each record.
func NewAuditLog(to io.Writer) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: to, JSONFormat: true, JSONEscapeDisabled: true})
}

// Audit records an administrative change, with the user who made it. The details must hold no secret.
func (a *Authority) Audit(ctx context.Context, command string, details ...any) {
	if a.audit == nil {
		return
	}
	from, _ := ctx.Value(originKey{}).(string)
	a.audit.Info(command, append([]any{"user", From(ctx).User(), "from", cmp.Or(from, "the node")}, details...)...)
}

type originKey struct{}

// WithOrigin returns a context whose changes the audit log attributes to from, such as an address or a file.
func WithOrigin(ctx context.Context, from string) context.Context {
	return context.WithValue(ctx, originKey{}, from)
}
