package object

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// DefaultPort is the port of a CONNAME that names none.
const DefaultPort = 1414

// ParseConnName turns a CONNAME such as "host(1414),other" into host:port addresses. A blank
// CONNAME gives none. "(1415)", which only a cluster receiver may use, gives ":1415".
func ParseConnName(conname string) ([]string, error) {
	if strings.TrimSpace(conname) == "" {
		return nil, nil
	}
	var addresses []string
	for entry := range strings.SplitSeq(conname, ",") {
		address, err := parseConnEntry(strings.TrimSpace(entry))
		if err != nil {
			return nil, reason.Errorf(reason.AttributeValueError, "CONNAME %s is not valid: %v", Quote(conname), err)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// FormatConnName turns a host:port address into a CONNAME.
func FormatConnName(address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return address
	}
	return host + "(" + port + ")"
}

func parseConnEntry(entry string) (string, error) {
	if entry == "" {
		return "", errors.New("an entry of the list is empty")
	}
	host, rest, hasPort := strings.Cut(entry, "(")
	host = strings.TrimSpace(host)
	port := DefaultPort
	if hasPort {
		digits, closed := strings.CutSuffix(rest, ")")
		if !closed {
			return "", errors.New("write each entry as host(port), with commas between entries")
		}
		number, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 16)
		if err != nil || number == 0 {
			return "", fmt.Errorf("the port %s is not a number from 1 to 65535", Quote(digits))
		}
		port = int(number)
	}
	bare := strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")
	if _, err := netip.ParseAddr(bare); err == nil {
		host = bare
	} else if err := checkHostName(host); err != nil {
		return "", err
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}

func checkHostName(host string) error {
	if _, _, err := net.SplitHostPort(host); err == nil {
		return fmt.Errorf("the port goes in parentheses, as in %s", Quote(FormatConnName(host)))
	}
	for _, r := range host {
		if !isAlphanumeric(r) && !strings.ContainsRune(".-_", r) {
			return fmt.Errorf("a host name cannot contain %q", r)
		}
	}
	return nil
}
