package client_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
)

// network stands in for every host. It records the origin of each request, and answers as it is told.
type network struct {
	origins []string
	answer  func(*http.Request) (status int, header http.Header)
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	n.origins = append(n.origins, r.URL.Scheme+"://"+r.URL.Host)
	status, header := n.answer(r)
	body := `{"error": {"message": "refused"}}`
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
}

func (n *network) client(t *testing.T, config client.Config) *client.Client {
	config.HTTPClient = &http.Client{Transport: n}
	c, err := client.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASecretNeedsTLSBeyondLoopbackUnlessHTTPIsWritten(t *testing.T) {
	for given, want := range map[string]string{
		"": client.DefaultURL, "localhost:1": "http://localhost:1", "127.0.0.2:1": "http://127.0.0.2:1", "[::1]:1": "http://[::1]:1",
		"mq:9080": "https://mq:9080", "192.0.2.1:1": "https://192.0.2.1:1", "localhost.example:1": "https://localhost.example:1",
		"127.0.0.1.example": "https://127.0.0.1.example", "http://mq:9080": "http://mq:9080", "HTTP://mq": "http://mq", "mq:1, http://other:1": "https://mq:1",
	} {
		for _, config := range []client.Config{{URL: given, Token: "t"}, {URL: given, User: "ann", Password: "p"}} {
			if c, err := client.New(config); err != nil || c.URL() != want {
				t.Errorf("%q gave %v, %v", given, c, err)
			}
		}
	}
}

func TestAStandbyCannotRedirectASecretIntoTheClear(t *testing.T) {
	for _, c := range []struct {
		url, token, active string
		want               []string
		refusal            string
	}{
		{"127.0.0.1:1", "t", "http://active:1", []string{"http://127.0.0.1:1"}, "in the clear"},
		{"http://127.0.0.1:1", "t", "http://active:1", []string{"http://127.0.0.1:1"}, "in the clear"},
		{"standby:1", "t", "http://active:1", []string{"https://standby:1"}, "has no TLS"},
		{"127.0.0.1:1,127.0.0.1:2", "t", "http://active:1", []string{"http://127.0.0.1:1", "http://127.0.0.1:2"}, ""},
		{"127.0.0.1:1", "t", "http://127.0.0.1:2", []string{"http://127.0.0.1:1", "http://127.0.0.1:2"}, ""},
		{"127.0.0.1:1", "", "http://active:1", []string{"http://127.0.0.1:1", "http://active:1"}, ""},
		{"http://standby:1", "t", "http://active:1", []string{"http://standby:1", "http://active:1"}, ""},
		{"standby:1", "t", "https://active:1", []string{"https://standby:1", "https://active:1"}, ""},
	} {
		n := new(network)
		n.answer = func(*http.Request) (int, http.Header) {
			if len(n.origins) > 1 {
				return http.StatusOK, nil
			}
			return http.StatusTemporaryRedirect, http.Header{"Location": {c.active}, client.InstanceHeader: {"a"}}
		}
		_, err := n.client(t, client.Config{URL: c.url, Token: c.token}).WhoAmI(t.Context())
		if !slices.Equal(n.origins, c.want) || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v called %v, and gave %v", c, n.origins, err)
		}
	}
}

// countedLogin counts how often it is asked.
type countedLogin int

func (c *countedLogin) LoginFor(string) (client.Credentials, error) {
	*c++
	return client.Credentials{Username: "ann", Password: "p"}, nil
}

func TestAMemberLoginIsAskedForOnceAndNeverSentInTheClear(t *testing.T) {
	for url, wantAsked := range map[string]countedLogin{"https://mq": 1, "localhost:1": 1, "http://mq": 1, "mq:1": 0} {
		n := &network{answer: func(r *http.Request) (int, http.Header) {
			if r.Header.Get(client.MemberLoginHeader) == "QM2 Basic YW5uOnA=" {
				return http.StatusOK, nil
			}
			return http.StatusForbidden, http.Header{client.LoginWantedHeader: {"QM2"}}
		}}
		var asked countedLogin
		c := n.client(t, client.Config{URL: url, MemberLogin: &asked})
		for range 2 {
			if _, err := c.For("QM2").WhoAmI(t.Context()); (err == nil) != (wantAsked == 1) || asked != wantAsked {
				t.Errorf("%s: asked %d times, and gave %v", url, asked, err)
			}
		}
	}
}
