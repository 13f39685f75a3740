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
	loopback   = "127.0.0.1"
	everywhere = "0.0.0.0" // Go binds IPv6 too for it.
)

// place is where a listener takes calls.
type place struct {
	host string
	port int
}

func (p place) String() string { return net.JoinHostPort(p.host, strconv.Itoa(p.port)) }

func (p place) isEverywhere() bool { return net.ParseIP(p.host).IsUnspecified() }

// overlaps reports that two places cannot both be bound.
func (p place) overlaps(other place) bool {
	return p.port == other.port && (p.host == other.host || p.isEverywhere() || other.isEverywhere())
}

// choosePlace decides where a listener with that IPADDR and PORT takes calls: at one of the places already served,
// if it would clash with that. The note says how the result differs from what was asked.
func choosePlace(address string, port int, served []place, insecure bool) (chosen place, note string, err error) {
	asked := place{canonicalHost(address), cmp.Or(port, object.DefaultPort)}
	for _, other := range served {
		if !asked.overlaps(other) {
			continue
		}
		if other.host != asked.host && !other.isEverywhere() {
			note = fmt.Sprintf("port %d is served already, on %s only", other.port, other.host)
		}
		return other, note, nil
	}
	switch {
	case insecure, net.ParseIP(asked.host).IsLoopback():
		return asked, "", nil
	case strings.TrimSpace(address) == "":
		return place{loopback, asked.port}, "it listens on " + loopback + " only: other machines can reach it only with a tls block, or insecure = true", nil
	}
	return place{}, "", fmt.Errorf("IPADDR(%s) is beyond loopback, where anybody who can connect may do anything: "+
		"give %s, add a tls block, or accept that with insecure = true", address, loopback)
}

// canonicalHost looks nothing up: a name could resolve to another address by the time that it is bound.
func canonicalHost(address string) string {
	host := strings.ToLower(strings.Trim(address, " []"))
	switch ip := net.ParseIP(host); {
	case host == "", host == "*", ip.IsUnspecified():
		return everywhere
	case host == "localhost":
		return loopback
	case ip != nil:
		return ip.String()
	}
	return host
}
