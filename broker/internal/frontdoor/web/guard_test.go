package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

func TestWhichRequestsAreCrossOrigin(t *testing.T) {
	for _, c := range []struct {
		method, origin, fetchSite string
		refused                   bool
	}{
		{"POST", "", "", false},
		{"POST", "http://localhost:9080", "", false},
		{"POST", "http://localhost:9080", "same-origin", false},
		{"POST", "http://localhost:9081", "", true},
		{"POST", "http://localhost:9081", "same-site", true},
		{"POST", "null", "", true},
		{"POST", "", "cross-site", true},
		{"POST", "http://page.example", "same-origin", true},
		{"POST", "http://page.example", "none", true},
		{"POST", "null", "same-origin", true},
		{"GET", "http://page.example", "same-origin", true},
		{"GET", "http://page.example", "", true},
		{"GET", "http://page.example", "cross-site", true},
		{"GET", "", "cross-site", false}, // A link that a user follows.
	} {
		r := httptest.NewRequestWithContext(t.Context(), c.method, "http://localhost:9080/", nil)
		r.Header.Set("Origin", c.origin)
		r.Header.Set("Sec-Fetch-Site", c.fetchSite)
		if err := NewRouter(Config{}).Guard(r, false); (err != nil) != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAPageWhoseNameResolvesHereIsRefused(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://page.example:9080/", nil)
	r.Header.Set("Origin", "http://page.example:9080")
	r.Header.Set("Sec-Fetch-Site", "same-origin")
	if NewRouter(Config{}).Guard(r, false) == nil {
		t.Error("a host name that is not configured was admitted")
	}
	if err := NewRouter(Config{AllowedHosts: []string{"page.example"}}).Guard(r, false); err != nil {
		t.Error(err)
	}
}

func TestARouteWithoutALoginActsAsNobody(t *testing.T) {
	for _, traits := range []Traits{0, Probe} {
		served := false
		router := NewRouter(Config{Routes: []Route{Get("/open", "", traits, nil, func(x *Exchange) error {
			served = true
			if x.Principal() != nil || auth.From(x.Context()) != nil || x.Session != nil || x.Err() == nil {
				t.Error("the request has authority")
			}
			return nil
		})}})
		router.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/open", nil))
		if !served {
			t.Error("the route was not served")
		}
	}
}
