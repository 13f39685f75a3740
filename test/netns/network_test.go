//go:build netns && linux

// Package netns_test runs nodes on hosts of their own. It needs root, ip, nft and nsenter: go test -tags netns ./test/netns
package netns_test

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/netlab"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

// loseDatagrams drops a fifth of the UDP datagrams that come in, but none of gossip's.
func loseDatagrams(h netlab.Host) {
	h.Must("nft add table ip faults ; add chain ip faults in { type filter hook input priority 0 ; } ;"+
		" add rule ip faults in udp dport != %d numgen random mod 5 0 drop", netlab.Port)
}
