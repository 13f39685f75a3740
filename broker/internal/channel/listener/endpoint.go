package listener

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	loopback      = "127.0.0.1"
	allInterfaces = "0.0.0.0" // Go also listens on IPv6 for this address.
)

// endpoint is the host and port on which a listener accepts connections.
type endpoint struct {
	host string
	port int
}

func (p endpoint) String() string { return net.JoinHostPort(p.host, strconv.Itoa(p.port)) }

func (p endpoint) isOnAllInterfaces() bool { return net.ParseIP(p.host).IsUnspecified() }

// overlaps reports whether two endpoints cannot both be bound.
func (p endpoint) overlaps(other endpoint) bool {
	return p.port == other.port && (p.host == other.host || p.isOnAllInterfaces() || other.isOnAllInterfaces())
}

// chooseEndpoint decides where a listener with that IPADDR and PORT accepts connections. If that overlaps an endpoint that
// is bound already, the listener shares it. The warning says how the result differs from what was asked.
func chooseEndpoint(address string, port int, bound []endpoint, insecure bool) (chosen endpoint, warning string, err error) {
	asked := endpoint{canonicalHost(address), cmp.Or(port, object.DefaultPort)}
	for _, other := range bound {
		if !asked.overlaps(other) {
			continue
		}
		if other.isOnAllInterfaces() && !asked.isOnAllInterfaces() {
			warning = fmt.Sprintf("port %d is served already, on every address and not only on %s", other.port, asked.host)
		} else if other.host != asked.host {
			warning = fmt.Sprintf("port %d is served already, on %s only", other.port, other.host)
		}
		return other, warning, nil
	}
	switch {
	case insecure, net.ParseIP(asked.host).IsLoopback():
		return asked, "", nil
	case strings.TrimSpace(address) == "":
		return endpoint{loopback, asked.port}, "it listens on " + loopback + " only: other machines can reach it only with a tls block, or insecure = true", nil
	}
	return endpoint{}, "", fmt.Errorf("IPADDR(%s) is beyond loopback, where anybody who can connect may do anything: "+
		"give %s, add a tls block, or accept that with insecure = true", address, loopback)
}

// canonicalHost does not resolve names: a name could resolve to another address by the time that it is bound.
func canonicalHost(address string) string {
	host := strings.ToLower(strings.Trim(address, " []"))
	switch ip := net.ParseIP(host); {
	case host == "", host == "*", ip.IsUnspecified():
		return allInterfaces
	case host == "localhost":
		return loopback
	case ip != nil:
		return ip.String()
	}
	return host
}
