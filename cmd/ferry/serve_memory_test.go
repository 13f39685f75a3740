package main

import "testing"

func TestHeadroomGrowsWithConnectionsButNotWithDepth(t *testing.T) {
	const mib = 1 << 20
	if got := headroom(150*mib, 68*mib); got < 150*mib {
		t.Errorf("10,000 queues and 5,000 connections get %d MiB, which is less than Go's default", got/mib)
	}
	if got := headroom(67*mib, 10*mib); got > 10*mib {
		t.Errorf("a backlog of 1,000,000 gets %d MiB", got/mib)
	}
}
