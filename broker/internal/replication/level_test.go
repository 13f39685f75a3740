package replication

import (
	"testing"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestALevelIsUsedOnlyOnceEveryInstanceKnowsIt(t *testing.T) {
	t.Parallel()
	const newest, first = journal.NewestLevel, journal.Level1
	old, current := report{Group: "g"}, report{Group: "g", Level: newest, AgreedLevel: first}
	for name, c := range map[string]struct {
		members []string
		reports map[string]report
		want    journal.Level
	}{
		"all are current":          {[]string{"b", "c"}, map[string]report{"b": current, "c": current}, newest},
		"one is old":               {[]string{"b", "c"}, map[string]report{"b": current, "c": old}, first},
		"one that may join is old": {[]string{"b"}, map[string]report{"b": current, "c": {}}, first},
		"a member is unheard":      {[]string{"b", "c"}, map[string]report{"b": current}, first},
		"no member is unheard":     {[]string{"b"}, map[string]report{"b": current}, newest},
		"another has heard it":     {[]string{"b", "c"}, map[string]report{"b": {Group: "g", Level: newest, AgreedLevel: newest}}, newest},
		"another group has agreed": {[]string{"b", "c"}, map[string]report{"b": {Group: "h", Level: newest, AgreedLevel: newest}}, first},
		"the others are newer":     {[]string{"b"}, map[string]report{"b": {Group: "g", Level: newest + 1, AgreedLevel: newest + 1}}, newest},
	} {
		if got := commonLevel("g", c.members, c.reports); got != c.want {
			t.Errorf("%s: level %d, want %d", name, got, c.want)
		}
	}
}
