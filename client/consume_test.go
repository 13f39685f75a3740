package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/client"
)

// scripted answers each get with the next of its answers, and then with no message. It records all other calls.
type scripted struct {
	mu      sync.Mutex
	gets    []string            // A get's answer, "down", "silent", or an error's "STATUS REASON".
	refuses map[string][]string // The same, for the first calls of "ack" or "extend".
	asked   int
	calls   []string
	clients []string // The ids with which the gets came.
}

func held(bodies ...string) string {
	return `{"hold": "h", "messages": [{"text": "` + strings.Join(bodies, `"}, {"text": "`) + `"}]}`
}

func (s *scripted) next(r *http.Request) (answer string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pop := func(list []string) []string {
		if len(list) == 0 {
			return nil
		}
		answer = list[0]
		return list[1:]
	}
	if action, onHold := strings.CutPrefix(r.URL.Path, "/v1/holds/h/"); onHold {
		s.calls, answer = append(s.calls, strings.TrimSuffix(action+"?"+r.URL.RawQuery, "?")), "{}"
		if s.refuses != nil {
			s.refuses[action] = pop(s.refuses[action])
		}
		return answer
	}
	s.asked++
	s.clients = append(s.clients, r.Header.Get("Ferry-Client"))
	s.gets = pop(s.gets)
	return answer
}

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, status, code := s.next(r), http.StatusOK, 0
	if late, isLate := strings.CutPrefix(answer, "late "); isLate || answer == "" {
		time.Sleep(time.Second)
		answer = map[bool]string{true: late, false: `{"messages": []}`}[isLate]
	}
	if answer == "silent" {
		<-r.Context().Done()
	}
	if err := map[string]error{"closed": http.ErrServerClosed, "no TLS": http.ErrSchemeMismatch}[answer]; err != nil {
		return nil, err
	}
	if answer == "down" || r.Context().Err() != nil {
		return nil, io.ErrUnexpectedEOF
	}
	if n, _ := fmt.Sscan(answer, &status, &code); n == 2 {
		answer = fmt.Sprintf(`{"error": {"message": "refused", "reason": %d}}`, code)
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(answer))}, nil
}

// consume runs for the given time, in which a message's body says what its handler does.
func (s *scripted) consume(limit time.Duration, options client.ConsumeOptions) (reported int, err error) {
	c, err := client.New(client.Config{HTTPClient: &http.Client{Transport: s}})
	check(err)
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	options.OnError = func(error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		reported++
	}
	err = c.Consume(ctx, "Q", options, func(ctx context.Context, m client.Message) error {
		switch string(m.Body) {
		case "fail":
			return errors.New("it failed")
		case "panic":
			panic("it panicked")
		case "slow":
			time.Sleep(20 * time.Second)
		case "block":
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})
	return reported, err
}

func TestConsumeSettlesEachMessageAsItsHandlerEnded(t *testing.T) {
	for name, c := range map[string]struct {
		script   *scripted
		limit    time.Duration
		calls    string
		reported int
	}{
		"success":              {&scripted{gets: []string{held("a")}}, time.Minute, "ack", 0},
		"an error and a panic": {&scripted{gets: []string{held("fail"), held("panic")}}, time.Minute, "release?failed=true&seen=1 release?failed=true&seen=1", 2},
		"an error in a batch":  {&scripted{gets: []string{held("a", "fail", "b")}}, time.Minute, "ack?count=1&failed=true&seen=2", 1},
		"a stop in a batch":    {&scripted{gets: []string{held("a", "block", "b")}}, time.Second, "ack?count=1&failed=false&seen=2", 0},
		"a stop in a get":      {&scripted{gets: []string{"late " + held("a")}}, time.Millisecond, "release?failed=false&seen=0", 0},
		"work past the stop":   {&scripted{gets: []string{held("slow")}}, time.Second, "extend extend ack", 0},
		"a failed extension":   {&scripted{gets: []string{held("slow")}, refuses: map[string][]string{"extend": {"down"}}}, time.Minute, "extend extend ack", 0},
		"a lost hold":          {&scripted{gets: []string{held("block")}, refuses: map[string][]string{"extend": {"409 2003"}}}, time.Minute, "extend release?failed=false&seen=1", 1},
		"a lost answer":        {&scripted{gets: []string{held("a")}, refuses: map[string][]string{"ack": {"down", "503 2161"}}}, time.Minute, "ack ack ack", 0},
		"a dead connection":    {&scripted{gets: []string{held("a")}, refuses: map[string][]string{"ack": {"silent", "429 0"}}}, time.Minute, "ack ack ack", 0},
		"a hold out of reach":  {&scripted{gets: []string{held("block")}, refuses: map[string][]string{"extend": slices.Repeat([]string{"down"}, 9)}}, time.Minute, "extend extend extend extend release?failed=false&seen=1", 1},
		"a refused ack":        {&scripted{gets: []string{held("a")}, refuses: map[string][]string{"ack": {"409 2003"}}}, time.Minute, "ack", 1},
		"passing trouble":      {&scripted{gets: []string{"down", "503 2059", "409 2016", "409 2042", "429 2102", held("a")}}, time.Minute, "ack", 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			reported, err := c.script.consume(c.limit, client.ConsumeOptions{})
			if calls := strings.Join(c.script.calls, " "); err != nil || calls != c.calls || reported != c.reported {
				t.Errorf("%s: called %q, reported %d errors, and returned %v", name, calls, reported, err)
			}
		})
	}
}

func TestConsumeEndsOnARefusalThatWaitingCannotMend(t *testing.T) {
	for answer, want := range map[string]error{
		"closed": http.ErrServerClosed, "no TLS": http.ErrSchemeMismatch,
		"404 2085": client.ReasonUnknownObjectName, "400 2459": client.ReasonSelectorSyntaxError,
		"401 2035": client.ReasonNotAuthorized, "409 2009": client.ReasonConnectionBroken,
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := (&scripted{gets: []string{answer}}).consume(time.Minute, client.ConsumeOptions{Concurrency: 3}); !errors.Is(err, want) {
				t.Errorf("%s: got %v", answer, err)
			}
		})
	}
}

func TestConsumeNeverSpins(t *testing.T) {
	for name, c := range map[string]struct {
		answer      string
		concurrency int
		most        int
	}{
		"an empty queue":           {"", 8, 70},
		"a server that is down":    {"down", 8, 30},
		"a message that is poison": {`{"hold": "h", "messages": [{"text": "fail", "backout_count": 4000}]}`, 1, 13},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &scripted{gets: slices.Repeat([]string{c.answer}, 1000)}
			if _, err := s.consume(time.Minute, client.ConsumeOptions{Concurrency: c.concurrency}); err != nil || s.asked > c.most || s.asked < 10 {
				t.Errorf("%s: %d gets in a minute, and then %v", name, s.asked, err)
			}
		})
	}
}

func TestAFailedMessageIsKeptFromOtherWorkersDuringItsPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{gets: []string{`{"hold": "h", "messages": [{"text": "fail", "backout_count": 6}]}`}}
		var consuming sync.WaitGroup
		consuming.Go(func() {
			_, err := s.consume(time.Minute, client.ConsumeOptions{Concurrency: 4})
			check(err)
		})
		for _, want := range []string{"", "release?failed=true&seen=1"} {
			time.Sleep(3 * time.Second)
			s.mu.Lock()
			if calls := strings.Join(s.calls, " "); calls != want {
				t.Errorf("called %q, want %q", calls, want)
			}
			s.mu.Unlock()
		}
		consuming.Wait()
	})
}

func TestConsumersThatShareAClientCanBeStoppedApart(t *testing.T) {
	s := &scripted{gets: []string{"409 2009", "409 2009"}}
	c, err := client.New(client.Config{HTTPClient: &http.Client{Transport: s}})
	check(err)
	for range 2 {
		_ = c.Consume(t.Context(), "Q", client.ConsumeOptions{}, func(context.Context, client.Message) error { return nil })
	}
	if len(s.clients) != 2 || s.clients[0] == s.clients[1] {
		t.Errorf("their gets came from %q", s.clients)
	}
}

func TestConsumeRunsHandlersSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{gets: []string{"", "", "", held("slow"), held("slow"), held("slow"), held("slow")}}
		_, err := s.consume(10*time.Second, client.ConsumeOptions{Concurrency: 3, HoldFor: time.Hour})
		if acks := strings.Count(strings.Join(s.calls, " "), "ack"); err != nil || acks != 3 {
			t.Errorf("%d handlers ran, and then %v", acks, err)
		}
	})
}
