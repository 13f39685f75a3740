// Package compat holds Ferry to its two promises: that programs keep working, and that data keeps opening.
package compat

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
