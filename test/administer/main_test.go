//go:build administer

package administer

import (
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

var must = ferrytest.Must
