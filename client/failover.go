package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// InstanceHeader names the instance of a replicated queue manager that an answer comes from.
const InstanceHeader = "Ferry-Instance"

// probeAfter is how long an answer may take before the other instances are asked whether one has taken over.
const probeAfter = time.Second

var (
	errSeveralURLs = errors.New("name only the instance whose data counts, not several")
	errTakenOver   = errors.New("another instance has taken over")
)

// standbyError is a redirection to the active instance.
type standbyError struct {
	standby, active string
	withheld        bool // It was not followed, because the password or token would have left this machine without TLS.
}

func (e *standbyError) Error() string {
	if e.withheld {
		return fmt.Sprintf("the standby at %s sends its clients to %s, where the password or token would travel in the clear: "+
			"give every instance a tls block, or accept that by giving that address, with http://", e.standby, e.active)
	}
	return fmt.Sprintf("%v at %s, which the standby at %s calls the active instance", ErrUnreachable, e.active, e.standby)
}

func (e *standbyError) Unwrap() error { return ErrUnreachable }

// redirection returns nil unless a standby has answered. A redirection out of TLS is an error, to protect the credentials.
func redirection(base string, response *http.Response) error {
	to, err := response.Location()
	if response.StatusCode != http.StatusTemporaryRedirect || response.Header.Get(InstanceHeader) == "" || err != nil {
		return nil //nolint:nilerr // It is some other answer.
	} else if to.Scheme != "https" && strings.HasPrefix(base, "https:") {
		return fmt.Errorf("the standby at %s sends its clients to %s, which has no TLS: give every instance a tls block", base, to.Host)
	}
	return &standbyError{standby: base, active: to.Scheme + "://" + to.Host}
}

func isNoneActive(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && reason.Code(refused.Reason) == reason.QMgrNotAvailable
}

// each tries one instance after another, following the standbys' redirections, until a request may have been carried out.
func (e *endpoints) each(try func(base string) error) error {
	var tried, redirects []string
	var explanation error
	for base := *e.best.Load(); ; {
		err := try(base)
		tried = append(tried, base)
		standby, redirected := errors.AsType[*standbyError](err)
		switch {
		case redirected && slices.Contains(e.urls, standby.active):
			redirects = slices.Insert(redirects, 0, standby.active)
		case redirected && e.hasSecret && !e.acceptsSecrets(standby.active):
			standby.withheld = true
			if len(e.urls) == 1 {
				return errors.New(standby.Error()) // No other instance is known, so another try would end in the same way.
			}
		case redirected && len(tried) <= 2*len(e.urls):
			redirects = slices.Concat(redirects, e.urls, []string{standby.active}) // The configured URLs come first, since one may be another name for it.
		case isNoneActive(err), errors.Is(err, ErrUnreachable):
		case errors.Is(err, ErrOutcomeUnknown):
			return err
		default:
			e.best.Store(&base)
			return err
		}
		if redirected || isNoneActive(err) && !isFailingOver(explanation) {
			explanation = err
		}
		left := slices.DeleteFunc(slices.Concat([]string{*e.best.Load()}, redirects, e.urls), func(u string) bool { return slices.Contains(tried, u) })
		if len(left) == 0 {
			return cmp.Or(explanation, err)
		}
		base = left[0]
	}
}

// watchOthers calls takenOver if an instance other than the one at base is found active. An instance that is paused or cut
// off would otherwise hold a request until its time-out.
func (c *Client) watchOthers(ctx context.Context, base string, takenOver func()) (stop func() bool) {
	if slices.Equal(c.endpoints.urls, []string{base}) {
		return func() bool { return false }
	}
	return time.AfterFunc(probeAfter, func() {
		for _, other := range c.endpoints.urls {
			if other != base {
				go c.awaitActive(ctx, other, takenOver)
			}
		}
	}).Stop
}

func (c *Client) awaitActive(ctx context.Context, base string, found func()) {
	for pause := probeAfter / 8; ; pause = min(2*pause, probeAfter) {
		probe, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/readyz", nil)
		if err != nil {
			return
		}
		if response, err := c.config.HTTPClient.Do(probe); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK && response.Header.Get(InstanceHeader) != "" {
				c.endpoints.best.Store(&base)
				found()
				return
			}
		}
		if !wake.Sleep(ctx, pause) {
			return
		}
	}
}
