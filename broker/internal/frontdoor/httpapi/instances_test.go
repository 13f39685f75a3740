package httpapi

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/client"
)

func TestTheOpenListTellsWhoIsDownOnlyWhileNoInstanceIsActive(t *testing.T) {
	for active, want := range map[string]string{
		"b": `"" [{a http://a standby} {b http://b } {c http://c }]`,
		"":  `"the first" [{a http://a standby} {b http://b active} {c http://c down}]`,
	} {
		list := openPartOf(client.Replication{Instance: "a", Active: active, Warnings: []string{"the first", "the second"}, Instances: []client.Instance{
			{Name: "a", URL: "http://a", Role: client.InstanceStandby},
			{Name: "b", URL: "http://b", Role: client.InstanceActive},
			{Name: "c", URL: "http://c", Role: client.InstanceDown},
		}})
		if got := fmt.Sprintf("%q %v", list.Problem, list.Instances); got != want {
			t.Errorf("with %q active, the list is %s", active, got)
		}
	}
}

func TestAnOriginIsComparedAsABrowserWritesIt(t *testing.T) {
	for _, c := range []struct {
		origin, instance string
		same             bool
	}{
		{"https://mq1.example.com", "https://MQ1.example.com:443", true},
		{"http://[fd00::1]:9080", "http://[fd00:0::1]:9080", true},
		{"http://localhost:9080", "http://127.0.0.1:9080", true},
		{"http://mq1", "https://mq1:80", false},
		{"https://mq1.other:9080", "https://mq1:9080", false},
		{"", "", false},
	} {
		if isSameOrigin(c.origin, c.instance) != c.same {
			t.Errorf("whether %q is %q is not %v", c.origin, c.instance, c.same)
		}
	}
}
