package httpapi

import "testing"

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
