package httpapi

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/promised"
)

func TestPromisedRoutesRemain(t *testing.T) {
	var names []string
	for _, e := range slices.Concat(new(Server).endpoints(), new(Server).ibmEndpoints()) {
		names = append(names, e.method+" "+e.path)
		for parameter := range strings.FieldsSeq(e.parameters) {
			names = append(names, e.method+" "+e.path+"?"+parameter)
		}
	}
	promised.Check(t, "routes", names)
}
