package httpapi

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/console"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/client"
)

// listInstances needs no login, since a standby knows none of the active instance's cookies.
func (c ProcessConfig) listInstances(x *web.Exchange) error {
	var status client.Replication
	if c.Replica != nil {
		status = c.Replica.Status()
	}
	return x.ReplyOK(openPartOf(status))
}

// openPartOf returns what anybody may know: where the instances are, and what a standby's redirections and refusals tell.
// Those name the instances that are down only while none is active.
func openPartOf(status client.Replication) client.InstanceList {
	list := client.InstanceList{Instance: status.Instance, Active: status.Active, Instances: []client.InstanceSummary{}, Console: console.Version()}
	if status.Active == "" && len(status.Warnings) > 0 {
		list.Problem = status.Warnings[0]
	}
	for _, instance := range status.Instances {
		summary := client.InstanceSummary{Name: instance.Name, URL: instance.URL}
		if status.Active == "" || instance.Name == status.Instance {
			summary.Role = instance.Role
		}
		list.Instances = append(list.Instances, summary)
	}
	return list
}

// instanceURLs returns the HTTP addresses of the instances that are known, this one's too.
func instanceURLs(replica *replication.Node) []string {
	urls := []string{replica.HTTP}
	for _, other := range replica.OtherURLs() {
		urls = append(urls, other.HTTP)
	}
	return urls
}

// serveConsole adds the console to a router. Its page goes to any host name, but names the instances only past the guard.
func (c ProcessConfig) serveConsole(router *web.Router) {
	console.Register(router.Mux, func(r *http.Request) []string {
		if c.Replica == nil || router.Guard(r, false) != nil {
			return nil
		}
		return instanceURLs(c.Replica)
	})
}

// admitOtherConsole lets the console of another instance read the list of instances, to find the active one when its
// own has failed. It returns the request without its origin, which the guard would refuse.
func admitOtherConsole(w http.ResponseWriter, r *http.Request, replica *replication.Node) *http.Request {
	if r.Method != http.MethodGet || r.URL.Path != console.InstancesPath {
		return r
	}
	origin := r.Header.Get("Origin")
	if !slices.ContainsFunc(instanceURLs(replica), func(address string) bool { return isSameOrigin(origin, address) }) {
		return r
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	r = r.Clone(r.Context())
	r.Header.Del("Origin")
	return r
}

// isSameOrigin takes localhost for 127.0.0.1, as the console does.
func isSameOrigin(a, b string) bool {
	normal := func(address string) string {
		at, err := url.Parse(strings.ToLower(address))
		if err != nil || at.Host == "" {
			return ""
		}
		host := at.Hostname()
		if ip, err := netip.ParseAddr(host); err == nil {
			host = ip.String()
		} else if host == "localhost" {
			host = "127.0.0.1"
		}
		return at.Scheme + " " + host + " " + cmp.Or(at.Port(), map[string]string{"http": "80", "https": "443"}[at.Scheme])
	}
	return normal(a) != "" && normal(a) == normal(b)
}
