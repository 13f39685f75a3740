// Package queuemanager tests, through real processes, what an IBM MQ administrator expects of a queue manager.
package queuemanager

import (
	"log"
	"os"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asProgram {
		if err := program(os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	ferrytest.Main(m)
}

var must = ferrytest.Must
