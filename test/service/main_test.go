//go:build service

package service

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

const deadLetters = ferrytest.DeadLetterQueue

var must = ferrytest.Must
