package mqsc

import "testing"

func TestAStarMayStandAnywhereInAPattern(t *testing.T) {
	for pattern, want := range map[string]bool{
		"billing": true, "bill": false, "*": true, "bill*": true, "*ing": true, "*ll*": true, "b*l*g": true, "*x*": false, "billing*g": false, "*ng*ll*": false,
	} {
		if got := MatchAnywhere(pattern, "billing"); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
}
