//go:build multinode

// Package replication runs replicated queue managers as real processes.
package replication

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must
