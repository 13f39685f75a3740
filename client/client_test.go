package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/client"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func TestAddresses(t *testing.T) {
	for given, want := range map[string]string{
		"": client.DefaultURL, "mq:9080": "http://mq:9080", "https://mq/ferry/\r": "https://mq/ferry", "[::1]:1": "http://[::1]:1",
		"amqp://mq": "", "mq(9080):x": "", "http://": "", "http://mq?x=1": "", "http://ann:secret@mq": "",
	} {
		c, err := client.New(client.Config{URL: given})
		if err != nil && (want != "" || strings.Contains(err.Error(), "secret")) || err == nil && c.URL() != want {
			t.Errorf("%q gave %v, %v", given, c, err)
		}
	}
}

func TestErrorsSayWhetherAPutMayHaveHappened(t *testing.T) {
	for name, c := range map[string]struct {
		serve   func(*httptest.Server, http.ResponseWriter)
		inDoubt bool
	}{
		"another program": {func(_ *httptest.Server, w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }, false},
		"a failing proxy": {func(_ *httptest.Server, w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }, true},
		"a crash":         {func(*httptest.Server, http.ResponseWriter) { panic(http.ErrAbortHandler) }, true},
		"a crash, and then refused connections": {func(s *httptest.Server, _ http.ResponseWriter) {
			_ = s.Listener.Close()
			panic(http.ErrAbortHandler)
		}, true},
	} {
		server := httptest.NewUnstartedServer(nil)
		server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { c.serve(server, w) })
		server.Start()
		ferry, err := client.New(client.Config{URL: server.URL, RetryFor: 50 * time.Millisecond})
		check(err)
		_, err = ferry.Put(t.Context(), "Q", client.PutOptions{IdempotencyKey: "k"}, client.Text("a"))
		if err == nil || errors.Is(err, client.ErrOutcomeUnknown) != c.inDoubt {
			t.Errorf("%s: got %v", name, err)
		}
		server.Close()
	}
}

func TestAReadSoonGivesUpOnAFrozenServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		frozen := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, far) }()
			return near, nil
		}}
		c, err := client.New(client.Config{HTTPClient: &http.Client{Transport: frozen}})
		check(err)
		start := time.Now()
		_, err = c.Status(t.Context())
		if took := time.Since(start); !errors.Is(err, client.ErrSilent) || !errors.Is(err, client.ErrUnreachable) || took != 10*time.Second {
			t.Errorf("after %v: %v", took, err)
		}
	})
}

func TestAnOlderServerIsNamedAsTheCause(t *testing.T) {
	for message, tooOld := range map[string]bool{
		`there is no query parameter "selector": use wait or max`:          true,
		`this request takes no query parameters, such as "lease"`:          true,
		`there is nothing at "/v1/queues/Q/messages/1": see the paths`:     true,
		`this path takes GET or POST, not "DELETE"`:                        true,
		`there is nothing at "/v1/queues/": see the paths`:                 false,
		`there is nothing at "/wrong/v1/queues/Q/messages": see the paths`: false,
		`the query parameter max is empty`:                                 false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			check(json.NewEncoder(w).Encode(map[string]client.Error{"error": {Message: message}}))
		}))
		c, err := client.New(client.Config{URL: server.URL})
		check(err)
		if _, err = c.Status(t.Context()); errors.Is(err, client.ErrTooOld) != tooOld || strings.Contains(err.Error(), "too old") != tooOld {
			t.Errorf("%s: got %v", message, err)
		}
		server.Close()
	}
}
