package replication

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Reports of instances in various states.
var (
	room    = new(int64(1 << 30))
	empty   = report{Role: replstatus.InstanceWaiting, Room: room}
	alone   = report{Role: replstatus.InstanceWaiting, Room: room, QMID: "QM_1"}
	damaged = report{Role: replstatus.InstanceWaiting, Damage: "segment 3"}
	standby = report{Role: replstatus.InstanceStandby, Room: room, QMID: "QM_1", Group: "g", Last: journal.Mark{Term: 1, Index: 7}}
	active  = report{Role: replstatus.InstanceActive, Room: room, QMID: "QM_1", Group: "g", Last: journal.Mark{Term: 1, Index: 10}, Applied: 10}
	foreign = report{Role: replstatus.InstanceStandby, Room: room, QMID: "QM_1", Group: "h"}
	hung    = report{Role: replstatus.InstanceDown, Group: "g", HungFor: time.Minute}
	down    = report{Role: replstatus.InstanceDown, Error: "no answer"}
)

// viewOf is what instance a sees, given the reports of a, b and c.
func viewOf(reports ...report) groupView {
	v := groupView{qmgr: "QM", self: "a", names: []string{"a", "b", "c"}, reports: make(map[string]report), follows: reports[0].Group != ""}
	for i, r := range reports {
		v.reports[v.names[i]] = r
		if r.Role == replstatus.InstanceActive {
			v.active = v.names[i]
		}
	}
	return v
}

// matches reports whether got has the wanted text, or both are blank.
func matches(got, want string) bool {
	return strings.Contains(got, want) && (got == "") == (want == "")
}

func TestAnInstancesRole(t *testing.T) {
	t.Parallel()
	for c, want := range map[condition]replstatus.InstanceRole{
		{}:                           replstatus.InstanceWaiting,
		{inGroup: true}:              replstatus.InstanceJoining,
		{inGroup: true, votes: true}: replstatus.InstanceStandby,
		{inGroup: true, votes: true, serving: true}: replstatus.InstanceActive,
		{receiving: true}: replstatus.InstanceCopying,
		{inGroup: true, votes: true, receiving: true}:   replstatus.InstanceCopying,
		{inGroup: true, serving: true, diskFails: true}: replstatus.InstanceDown,
		{receiving: true, diskFails: true}:              replstatus.InstanceDown,
	} {
		if got := c.role(); got != want {
			t.Errorf("%+v is %s, want %s", c, got, want)
		}
	}
}

func TestWhyNoInstanceIsActive(t *testing.T) {
	t.Parallel()
	for want, view := range map[string]groupView{
		"they are not a group yet":       viewOf(alone, empty, empty),
		"in no group; start c":           viewOf(alone, empty, down),
		"in different groups":            viewOf(standby, standby, foreign),
		"cannot reach b or c":            viewOf(standby, down, down),
		"the disk hangs or is full at b": viewOf(standby, hung, down),
		"b and c cannot vote":            viewOf(standby, empty, empty),
		"electing one":                   viewOf(standby, standby, down),
		"electing one, or copying":       viewOf(standby, standby, hung),
	} {
		if why, soon := view.whyNoActive(); !matches(why, want) || soon != strings.HasPrefix(want, "electing") {
			t.Errorf("got %q and %t, want %q", why, soon, want)
		}
	}
}

func TestAnInstancesStatusAndWarning(t *testing.T) {
	t.Parallel()
	full, otherFile, expiring := standby, standby, standby
	full.Full, otherFile.Ordered, expiring.Certificates = true, "another digest", "the certificate expires"
	for _, c := range []struct {
		report    report
		confirmed uint64
		copyError string
		role      replstatus.InstanceRole
		lag       uint64
		warning   string
	}{
		{standby, 0, "", replstatus.InstanceStandby, 3, ""},
		{standby, 9, "", replstatus.InstanceStandby, 1, ""},
		{standby, 11, "an old failure", replstatus.InstanceStandby, 0, ""},
		{down, 0, "", replstatus.InstanceDown, 10, "b is down: no answer"},
		{hung, 0, "", replstatus.InstanceDown, 10, "since its disk"},
		{full, 0, "", replstatus.InstanceStandby, 3, "is full"},
		{foreign, 0, "", replstatus.InstanceWaiting, 10, "in different groups"},
		{damaged, 0, "", replstatus.InstanceWaiting, 10, "is rebuilt"},
		{empty, 0, "no space", replstatus.InstanceWaiting, 10, "cannot be brought up to date: no space"},
		{otherFile, 0, "", replstatus.InstanceStandby, 3, "define different objects"},
		{expiring, 0, "", replstatus.InstanceStandby, 3, "at instance b, the certificate expires"},
	} {
		view := viewOf(active, c.report, standby)
		got, warning := view.instance("b", "", c.confirmed), view.warning("b", c.copyError)
		if got.Role != c.role || got.Lag != c.lag || !matches(warning, c.warning) {
			t.Errorf("%+v: got %+v and %q", c, got, warning)
		}
	}
}
