package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

type request struct {
	method     string
	path       string
	query      query
	body       any    // Sent as JSON.
	text       string // Sent as it is.
	key        string // The idempotency key.
	wait       time.Duration
	repeatable bool // It is safe to send again after an unknown outcome.
	asksOthers bool // The answer waits for other queue managers, so readTimeout does not apply.
	continues  bool // Another command of the same script follows at once.
	ifMatch    string
	createOnly bool
	// upload opens a body of any length, for each try. receive reads an answer of any length. With that, no time limit applies.
	upload  func() io.Reader
	receive func(answer io.Reader) error
}

// call makes a request and decodes its answer.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var result T
	answer, err := c.send(ctx, r)
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(answer, &result); err != nil {
		return result, c.unreadable(r, err)
	}
	return result, nil
}

// list makes a GET request, and returns the array in the given field of the answer.
func list[T any](ctx context.Context, c *Client, path, field, pattern string) ([]T, error) {
	r := request{method: http.MethodGet, path: path, query: query{"name": pattern}}
	fields, err := call[map[string]json.RawMessage](ctx, c, r)
	if err != nil {
		return nil, err
	}
	var items []T
	if err := json.Unmarshal(fields[field], &items); err != nil {
		return nil, c.unreadable(r, err)
	}
	return items, nil
}

func (c *Client) unreadable(r request, err error) error {
	err = fmt.Errorf("%s does not answer like a Ferry queue manager: %w", c.URL(), err)
	if r.method != http.MethodGet {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return err
}

// do makes a request and ignores the body of its answer.
func (c *Client) do(ctx context.Context, r request) error {
	_, err := c.send(ctx, r)
	return err
}

// send makes a request, and repeats it for RetryFor if that is safe.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	body := []byte(r.text)
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	var deadline time.Time
	inDoubt := false
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second/4) {
		var answer []byte
		err := c.endpoints.each(func(base string) (err error) {
			answer, err = c.withMemberLogin(base, func() ([]byte, error) { return c.sendTo(ctx, base, r, body) })
			return err
		})
		inDoubt = inDoubt || errors.Is(err, ErrOutcomeUnknown)
		if !isTransient(err) {
			return answer, err
		} else if deadline.IsZero() {
			deadline = time.Now().Add(c.config.RetryFor)
		}
		again := (c.retriesWithoutMajority || !isNoneActive(err)) && (r.repeatable || isFailingOver(err) && !inDoubt)
		if again && time.Now().Before(deadline) && wake.Sleep(ctx, pause) {
			continue
		}
		if inDoubt && !errors.Is(err, ErrOutcomeUnknown) {
			err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err) // A later failure says nothing of the try that got through.
		}
		return nil, err
	}
}

func (c *Client) sendTo(ctx context.Context, base string, r request, body []byte) ([]byte, error) {
	if r.receive == nil {
		limited, cancel := context.WithTimeout(ctx, c.config.Timeout+r.wait)
		defer cancel()
		ctx = limited
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer c.watchOthers(ctx, base, func() { giveUp(errTakenOver) })()
	ctx, connection := watchConnection(ctx)
	var content io.Reader = bytes.NewReader(body)
	if r.upload != nil {
		content = r.upload()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, base+r.path, content)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.encode()
	c.setHeaders(req)
	if c.config.MemberLogin != nil && c.endpoints.acceptsSecrets(base) {
		c.memberLogins.addTo(req)
	}
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if len(body) > 1<<20 || r.upload != nil {
		// Lets the server refuse an oversized request with an explanation, instead of by breaking the upload.
		req.Header.Set("Expect", "100-continue")
	}
	if r.key != "" {
		req.Header.Set("Idempotency-Key", r.key)
	}
	if r.ifMatch != "" {
		req.Header.Set("If-Match", r.ifMatch)
	}
	if r.createOnly {
		req.Header.Set("If-None-Match", "*")
	}
	if r.continues {
		req.Header.Set("Ferry-Script", "continues")
	}
	answered := func() bool { return false }
	if r.method == http.MethodGet && !r.asksOthers {
		answered = time.AfterFunc(c.readTimeout, func() { giveUp(context.DeadlineExceeded) }).Stop
	}
	response, err := c.config.HTTPClient.Do(req)
	answered()
	if err != nil {
		return nil, connection.failure(base, r, err)
	}
	defer response.Body.Close()
	if r.receive != nil && response.StatusCode == http.StatusOK {
		return nil, r.receive(response.Body)
	}
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, connection.failure(base, r, err)
	}
	if response.StatusCode/100 != 2 {
		return nil, refusal(base, response, answer)
	}
	return answer, nil
}

// query holds a request's options. Zero values are left out, and the others are written as fmt.Sprint writes them.
type query map[string]any

func (q query) encode() string {
	values := url.Values{}
	for name, value := range q {
		if !reflect.ValueOf(value).IsZero() {
			values.Set(name, fmt.Sprint(value))
		}
	}
	return values.Encode()
}

// segment escapes a name for a path. Object names may hold slashes, and may be nothing but dots.
func segment(name string) string {
	if strings.Trim(name, ".") == "" {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}
