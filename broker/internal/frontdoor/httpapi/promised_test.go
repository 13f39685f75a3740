package httpapi

import (
	"testing"

	"github.com/ferrymq/ferry/test/promised"
)

func TestPromisedRoutesRemain(t *testing.T) {
	var names []string
	for _, e := range routes(withQueue(t).config) {
		names = append(names, e.Method+" "+e.Path)
		for _, parameter := range e.Parameters {
			names = append(names, e.Method+" "+e.Path+"?"+parameter)
		}
	}
	promised.Check(t, "routes", names)
}
