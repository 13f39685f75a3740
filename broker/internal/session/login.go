package session

import (
	"context"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

var (
	errClosed = reason.Errorf(reason.ConnectionBroken, "the connection is closed")
	// ErrStopped is the cause with which STOP CONN ends a login.
	ErrStopped = reason.Errorf(reason.ConnectionBroken, "an administrator stopped the connection")
)

// Login is who an application has proved to be. It needs no queue manager, so a standby can use it too.
// It is nobody's until Authenticate or AuthenticateRelayed succeeds.
type Login struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	admission    auth.Admission
	admitted     *permit     // For the channel's rules and the right to connect. It is nil for a relayed request.
	stopWatching func() bool // Stops the watch for the admission's end. It is nil while there is no admission.
	place        channelPlace
	request      requestState
	stopped      atomic.Pointer[error] // Set by STOP CONN, and when its session is closed.
}

// NewLogin returns a login whose context is derived from ctx. Close it after use.
func NewLogin(ctx context.Context) *Login {
	l := new(Login)
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	return l
}

// Authenticate checks a caller's credentials, and its right to connect.
func (l *Login) Authenticate(authority *auth.Authority, caller auth.Caller) error {
	l.place.door = caller.Door
	l.place.security = certs.Security{Version: caller.TLSVersion, CipherSuite: caller.CipherSuite, Peer: caller.Certificate}
	generation := authority.Generation()
	admission, err := authority.Admit(l.ctx, caller)
	if err == nil {
		l.admitted = &permit{authority: authority, check: func() error {
			if _, exists := admission.Principal.Role(); !exists {
				return auth.ErrEnded
			}
			return authority.Recheck(admission)
		}}
		l.admitted.passedAt.Store(generation)
	}
	return l.admit(admission, err)
}

func (l *Login) admit(admission auth.Admission, refusal error) error {
	if refusal != nil {
		return refusal
	}
	l.admission, l.ctx = admission, auth.With(l.ctx, admission.Principal)
	l.stopWatching = admission.AfterEnd(func() { l.cancel(auth.ErrEnded) })
	return nil
}

// Principal returns who has logged in, or nil for nobody.
func (l *Login) Principal() *auth.Principal { return l.admission.Principal }

// Context carries the principal. It ends with the cause auth.ErrEnded when a reload ends the login, with
// ErrStopped on STOP CONN, and with a refusal when the right to connect is withdrawn.
func (l *Login) Context() context.Context { return l.ctx }

// Err says why the login does not hold, or is nil if it does. It takes no lock, unless authority has changed.
func (l *Login) Err() error {
	switch {
	case l.admission.Principal == nil:
		return auth.ErrNobody
	case l.admission.Ended():
		return auth.ErrEnded
	case l.stopped.Load() != nil:
		return *l.stopped.Load()
	}
	return l.admitted.Err()
}

// Interrupt ends the context, and with it the calls that are waiting. Any goroutine may call it.
func (l *Login) Interrupt() { l.cancel(nil) }

func (l *Login) stop(cause error) {
	l.stopped.CompareAndSwap(nil, &cause)
	l.cancel(cause)
}

func (l *Login) wasStopped() bool {
	cause := l.stopped.Load()
	return cause != nil && *cause == ErrStopped //nolint:errorlint // Other errors have its reason code.
}

// AgentFor describes a request to a part of the queue manager that reads a queue for it.
func (l *Login) AgentFor(r Request) qmgr.Agent {
	return qmgr.Agent{Application: clipLabel(r.Application), Address: object.FormatConnName(r.Address), User: l.Principal().User(), Stop: l.stop}
}

func (l *Login) Close() {
	if l.stopWatching != nil {
		l.stopWatching()
	}
	l.place.instance.Leave()
	l.leave()
	l.Interrupt()
}
