package certs

import (
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}

var hostName = regexp.MustCompile(`^(\*\.)?[a-z0-9_.-]{1,253}$`)

// NormalHost returns a host name or IP address in the form in which hosts are compared.
func NormalHost(host string) (string, error) {
	normal := strings.ToLower(strings.TrimSpace(host))
	if ip := net.ParseIP(normal); ip != nil {
		return ip.String(), nil
	}
	if !hostName.MatchString(normal) {
		return "", fmt.Errorf("%q is not a host name or IP address: give it in ASCII, and without a port", host)
	}
	return normal, nil
}

func normalHosts(hosts []string) (normal []string, _ error) {
	for _, host := range hosts {
		host, err := NormalHost(host)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(normal, host) {
			normal = append(normal, host)
		}
	}
	return normal, nil
}

func splitHosts(hosts []string) (names []string, addresses []net.IP) {
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			addresses = append(addresses, ip)
		} else {
			names = append(names, host)
		}
	}
	return names, addresses
}

func hostsOf(c *x509.Certificate) (hosts []string) {
	for _, name := range c.DNSNames {
		hosts = append(hosts, strings.ToLower(name))
	}
	for _, ip := range c.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}

// droppedScheme is that of the URIs by which a certificate tells a running node that it lacks a host on purpose.
const droppedScheme = "ferry-dropped"

func markDropped(hosts []string) (marks []*url.URL) {
	for _, host := range hosts {
		marks = append(marks, &url.URL{Scheme: droppedScheme, Opaque: host})
	}
	return marks
}

func droppedBy(c *x509.Certificate) (hosts []string) {
	for _, mark := range c.URIs {
		if mark.Scheme == droppedScheme {
			hosts = append(hosts, mark.Opaque)
		}
	}
	return hosts
}

// CertifiedURL returns one of the node's own URLs, with a host that its certificate has. A company's authority seldom
// signs for loopback.
func (s *Store) CertifiedURL(address string) string {
	leaf := s.current.Load().own.leaf
	hosts := slices.DeleteFunc(hostsOf(leaf), func(host string) bool { return strings.HasPrefix(host, "*") })
	parsed, err := url.Parse(address)
	if err != nil || len(hosts) == 0 || leaf.VerifyHostname(parsed.Hostname()) == nil {
		return address
	}
	parsed.Host = net.JoinHostPort(hosts[0], parsed.Port())
	return parsed.String()
}
