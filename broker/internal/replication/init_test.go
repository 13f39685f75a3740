package replication

import "testing"

func TestInitNeverHidesMessages(t *testing.T) {
	t.Parallel()
	ahead := standby
	ahead.Last.Index++
	for name, c := range map[string]struct {
		view              groupView
		refusal, ifForced string
	}{
		"all are empty":               {viewOf(empty, empty, empty), "", ""},
		"only this one has data":      {viewOf(alone, empty, empty), "", ""},
		"only another has data":       {viewOf(empty, alone, empty), "b has data that a lacks", "b has data that a lacks"},
		"one does not answer":         {viewOf(alone, empty), "c does not answer", ""},
		"another is damaged":          {viewOf(alone, damaged, empty), "instance b is damaged", ""},
		"this one is damaged":         {viewOf(damaged, empty, empty), "instance a is damaged", "instance a is damaged"},
		"this one is active":          {viewOf(active), "replicated already", "replicated already"},
		"another is active":           {viewOf(empty, active), "replicated already", "replicated already"},
		"the last survivor":           {viewOf(standby), "a is in a group already", ""},
		"a survivor that is behind":   {viewOf(standby, ahead), "a is in a group already", "b has data that a lacks"},
		"another is still in a group": {viewOf(alone, standby, empty), "b is in a group already", "b would stay in the old group"},
	} {
		for force, want := range map[bool]string{false: c.refusal, true: c.ifForced} {
			got := ""
			if err := c.view.checkInit(force); err != nil {
				got = err.Error()
			}
			if !matches(got, want) {
				t.Errorf("%s, force %t: got %q, want %q", name, force, got, want)
			}
		}
	}
}
