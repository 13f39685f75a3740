// Package ippattern matches IP addresses as channel authentication records do.
package ippattern

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Pattern is either a network, or a range of values for each part of an address.
type Pattern struct {
	network netip.Prefix
	parts   [][2]uint64 // Four for IPv4, eight for IPv6, and none for any address.
}

// Parse reads 192.0.2.6, 192.0.*, 192.*.6, 192.0.2.0-24, the same forms in IPv6, and 192.0.2.0/24.
func Parse(text string) (p Pattern, err error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return Pattern{network: netip.PrefixFrom(address, address.BitLen())}, nil
	}
	if p.network, err = netip.ParsePrefix(text); err == nil || text == "*" || text == "" {
		return p, nil
	}
	separator, count, base, bits := ".", 4, 10, 8
	if strings.Contains(text, ":") {
		separator, count, base, bits = ":", 8, 16, 16
	}
	words := strings.Split(text, separator)
	if star := slices.Index(words, "*"); star >= 0 && len(words) < count {
		words = slices.Insert(words, star, slices.Repeat([]string{"*"}, count-len(words))...)
	}
	for _, word := range words {
		from, to, isRange := strings.Cut(word, "-")
		if word == "*" {
			from, to = "0", strconv.FormatUint(1<<bits-1, base)
		} else if !isRange {
			to = from
		}
		low, lowErr := strconv.ParseUint(from, base, bits)
		high, highErr := strconv.ParseUint(to, base, bits)
		if lowErr != nil || highErr != nil || low > high || len(words) != count {
			return p, fmt.Errorf(
				"%s is no IP address or pattern, such as 192.0.2.6, 192.0.2.*, 192.0.2.0-24 or 192.0.2.0/24; Ferry does not trust host names", object.Quote(text))
		}
		p.parts = append(p.parts, [2]uint64{low, high})
	}
	return p, nil
}

func (p Pattern) Contains(address netip.Addr) bool {
	if p.network.IsValid() || p.parts == nil {
		return !p.network.IsValid() || p.network.Contains(address)
	}
	if !address.IsValid() || address.Is4() != (len(p.parts) == 4) {
		return false
	}
	raw := address.AsSlice()
	for i, part := range p.parts {
		value := uint64(raw[i])
		if address.Is6() {
			value = uint64(raw[2*i])<<8 | uint64(raw[2*i+1])
		}
		if value < part[0] || value > part[1] {
			return false
		}
	}
	return true
}

// Size returns roughly how many addresses match. The smaller of two patterns is the more specific.
func (p Pattern) Size() float64 {
	if p.network.IsValid() {
		return math.Exp2(float64(p.network.Addr().BitLen() - p.network.Bits()))
	}
	if p.parts == nil {
		return math.Inf(1)
	}
	size := 1.0
	for _, part := range p.parts {
		size *= float64(part[1] - part[0] + 1)
	}
	return size
}
