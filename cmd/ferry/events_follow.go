package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	eventWait       = 15 * time.Second
	eventRetryPause = 500 * time.Millisecond
	// memberListPause is how often --member '*' looks for members that have joined or left.
	memberListPause = 5 * time.Second
)

// followAll returns nil after an interrupt.
func (e *eventsCommand) followAll(answers []answer[eventSource]) error {
	if !e.flags.everyMember {
		return advise(e.followOne(e.Context(), answers[0].value))
	}
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, fail := context.WithCancelCause(e.Context())
	defer fail(nil)
	following := map[string]context.CancelFunc{} // By name.
	begin := func(source eventSource) {
		ctx, cancel := context.WithCancel(ctx)
		following[source.QMgr] = cancel
		followers.Go(func() {
			if err := e.followOne(ctx, source); isOutputError(err) {
				fail(err)
			} else if err != nil {
				e.note("%s is not followed any more: %s", source.QMgr, err.Error())
			}
		})
	}
	for _, a := range answers {
		begin(a.value)
	}
	relay := answers[0].value.client.For("")
	for wake.Sleep(ctx, memberListPause) {
		listed, err := relay.Members(ctx)
		if isRefusedCaller(err) {
			return advise(err)
		}
		for _, m := range listed.Members {
			if following[m.Name] == nil {
				begin(eventSource{client.EventPage{QMgr: m.Name, Cursor: client.OldestEvent}, relay.For(m.QMID)})
			}
		}
		for name, cancel := range following {
			isListed := slices.ContainsFunc(listed.Members, func(m client.Membership) bool { return m.Name == name })
			if !isListed && len(listed.Members) > 0 && len(listed.Incomplete) == 0 {
				e.note("%s is not followed while it is not listed as a member", name)
				cancel()
				delete(following, name)
			}
		}
	}
	if e.Context().Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}

// followOne prints a queue manager's events after the source's page, until ctx ends. It outlasts every failure but a refusal of
// the caller.
func (e *eventsCommand) followOne(ctx context.Context, source eventSource) error {
	options, last, lost := e.options, source.EventPage, false
	options.Max = eventsInPage
	for {
		options.Cursor, options.Wait = last.Cursor, eventWait
		if lost {
			options.Wait = 0
		}
		page, err := source.client.Events(ctx, options)
		switch {
		case ctx.Err() != nil:
			return nil
		case isRefusedCaller(err):
			return err
		case err != nil:
			if !lost {
				e.note("cannot read the events of %s, and will keep trying: %s", last.QMgr, err.Error())
			}
			lost = true
			wake.Sleep(ctx, eventRetryPause)
			continue
		case lost:
			e.note("the events of %s can be read again", page.QMgr)
		}
		e.noteLosses(last, page)
		if !slices.Equal(last.Off, page.Off) {
			e.noteOff([]answer[eventSource]{{value: eventSource{EventPage: page}}})
		}
		if err := e.print(page.Events); err != nil {
			return err
		}
		last, lost = page, false
	}
}

func isRefusedCaller(err error) bool {
	refusal, refused := errors.AsType[*client.Error](err)
	return refused && (refusal.Status == http.StatusUnauthorized || refusal.Status == http.StatusForbidden)
}
