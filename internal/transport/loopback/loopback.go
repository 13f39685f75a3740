// Package loopback tells which addresses a secret may be sent to without TLS.
package loopback

import "net/netip"

// IsHost reports whether a host, without its port, is certainly on the loopback interface. It resolves no name, since
// the answer could change before the connection is made. These are also the hosts for which net/http uses no proxy.
func IsHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
