// Package xa tests distributed transactions. The tests with the tag xa need database servers and Java: make test-xa.
package xa

import (
	"os"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// asWorker, if the environment has workerVariable, runs in place of the tests.
var asWorker func()

const workerVariable = "FERRY_TEST_WORKER"

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		asWorker()
	}
	ferrytest.Main(m)
}

var must = ferrytest.Must
