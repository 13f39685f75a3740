//go:build faults

// Package faults tests what needs root, a million messages or a long wait: `make test-faults`.
package faults

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must
