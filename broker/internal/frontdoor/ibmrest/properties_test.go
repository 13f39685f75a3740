package ibmrest

import (
	"maps"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/rest"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

func FuzzIBMProperties(f *testing.F) {
	f.Add(`s;"a;b,\"c\\";string, n; 5; integer,bare;text`)
	read := func(header string) ([]message.Property, error) {
		properties, err := parseProperties([]string{header})
		if err != nil {
			return nil, err
		}
		m, err := rest.NewMessage(client.Descriptor{Properties: properties}, message.Body{})
		if err != nil {
			return nil, err
		}
		return m.Content.Properties(), nil
	}
	values := func(properties []message.Property) map[string]string {
		byName := map[string]string{}
		for _, p := range properties {
			byName[p.Name] = p.Value.String()
		}
		return byName
	}
	f.Fuzz(func(t *testing.T, header string) {
		first, err := read(header)
		if err != nil {
			return
		}
		written := formatProperties(first)
		if again, err := read(written); err != nil || !maps.Equal(values(first), values(again)) {
			t.Errorf("%q is written as %q, which reads as %v, %v", header, written, again, err)
		}
	})
}
