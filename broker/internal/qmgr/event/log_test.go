package event

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// define takes settings such as "CHLEV=ENABLED".
func define(t *testing.T, def object.Definition, settings ...string) object.Definition {
	t.Helper()
	for _, setting := range settings {
		keyword, value, _ := strings.Cut(setting, "=")
		var err error
		if def, err = def.Set(keyword, value); err != nil {
			t.Fatal(err)
		}
	}
	return def
}

func logWith(t *testing.T, settings ...string) *Log {
	qmgr := define(t, object.New(object.QMgr, "QM1"), settings...)
	return NewLog(func() object.Definition { return qmgr })
}

func all(l *Log) []Event { return l.After(Cursor{}, Filter{}, maxEvents).Events }

func TestEachSwitchTurnsOnItsKinds(t *testing.T) {
	for setting, want := range map[string]string{
		"STRSTPEV=ENABLED": "qmgr/started qmgr/stopping",
		"PERFMEV=ENABLED":  "queue/full queue/high queue/low",
		"CHLEV=ENABLED":    "channel/started channel/stopped channel/stopped_by_user refused/connection refused/warning",
		"CHLEV=EXCEPTION":  "channel/stopped channel/stopped_by_user refused/connection",
		"AUTHOREV=ENABLED": "refused/authority refused/login",
		"SSLEV=ENABLED":    "refused/tls",
		"CONFIGEV=ENABLED": "config/changed config/created config/deleted config/reload_failed config/reloaded",
		"CMDEV=ENABLED":    "command/displayed command/ran",
		"CMDEV=NODISPLAY":  "command/ran",
		"INHIBTEV=ENABLED": "refused/inhibited",
		"LOCALEV=ENABLED":  "refused/local",
		"REMOTEEV=ENABLED": "refused/remote",
	} {
		l := logWith(t, "STRSTPEV=DISABLED", setting)
		got := slices.DeleteFunc(Kinds(), func(kind string) bool { return !l.IsOn(kind) || strings.HasPrefix(kind, "member/") })
		if strings.Join(got, " ") != want || !l.IsOn(MemberDown) {
			t.Errorf("%s turns on %v, want %s", setting, got, want)
		}
	}
	l := logWith(t, "CHLEV=EXCEPTION")
	l.Emit(Event{Kind: ChannelStopped, Qualifier: StoppedOK})
	l.Emit(Event{Kind: ChannelStopped, Qualifier: StoppedRetry})
	if got := all(l); len(got) != 1 || got[0].Qualifier != StoppedRetry || got[0].Reason != 2283 {
		t.Errorf("with EXCEPTION, got %+v", got)
	}
	if off, command := Off(l.qmgr(), Filter{Kinds: []string{"channel", QueueFull}}); len(off) != 2 || command != "ALTER QMGR CHLEV(ENABLED) PERFMEV(ENABLED)" {
		t.Errorf("%v are off, until %s", off, command)
	}
}

func TestAFloodIsCountedAndEndsWithItsLastEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := logWith(t, "AUTHOREV=ENABLED", "PERFMEV=ENABLED")
		for port := range 50 {
			l.Emit(Event{Kind: RefusedLogin, From: fmt.Sprint("10.0.0.1:", port)})
		}
		l.Emit(Event{Kind: RefusedLogin, From: "10.0.0.2:1"})
		for range 100 {
			l.Emit(Event{Kind: QueueHigh, Object: "Q"})
			l.Emit(Event{Kind: QueueLow, Object: "Q"})
		}
		if written, suppressed := l.Counts(); written != 11+120 || suppressed != 40+80 {
			t.Fatalf("%d were written, and %d suppressed", written, suppressed)
		}
		time.Sleep(limitPeriod)
		synctest.Wait()
		late := all(l)[131:]
		if len(late) != 2 || late[0].From != "10.0.0.1:49" || late[0].Suppressed != 39 || late[1].Kind != QueueLow || late[1].Suppressed != 79 {
			t.Errorf("got %+v", late)
		}
		for host := range 1000 {
			l.Emit(Event{Kind: RefusedLogin, From: fmt.Sprint("host", host)})
		}
		if subjects := len(l.limiter.bySubject); subjects != 101 {
			t.Errorf("the limiter remembers %d subjects", subjects)
		}
		l.Flush()
		if got := all(l)[133:]; len(got) != 101 || got[100].Suppressed != 899 {
			t.Errorf("got %d events, the last %+v", len(got), got[len(got)-1])
		}
	})
}

func TestACursorTellsOfEveryGap(t *testing.T) {
	l := logWith(t, "CONFIGEV=ENABLED")
	start := l.Latest(Filter{}, 1).Next
	for i := range maxEvents + 5 {
		l.Emit(Event{Kind: ConfigCreated, Object: fmt.Sprint("Q", i+1)})
	}
	first := l.After(start, Filter{Object: "Q1*"}, 2)
	if first.Missed != 5 || first.Restarted || !first.More || first.Events[1].Object != "Q11" {
		t.Errorf("got %+v", first)
	}
	cursor, valid := ParseCursor(first.Next.String())
	if next := l.After(cursor, Filter{Object: "Q12"}, 2); !valid || next.Missed != 0 || next.More || len(next.Events) != 1 || next.Next.Sequence != maxEvents+5 {
		t.Errorf("got %+v", next)
	}
	if other := l.After(Cursor{"earlier", 7}, Filter{}, 1); !other.Restarted || other.Events[0].Sequence != 6 {
		t.Errorf("got %+v", other)
	}
	for range maxBytes / maxText {
		l.Emit(Event{Kind: ConfigCreated, Text: strings.Repeat("x", 2*maxText)})
	}
	if kept := all(l); len(kept)*len(kept[0].Text) > maxBytes || len(kept[0].Text) != maxText+len("...") {
		t.Errorf("it keeps %d events of %d bytes", len(kept), len(kept[0].Text))
	}
}

func TestAChangeShowsNoSecret(t *testing.T) {
	before := define(t, object.NewChannel(object.Sender, "C"), "PASSWORD=first")
	after := define(t, before, "PASSWORD=second", "BATCHSZ=7")
	for _, e := range []Event{OfDefinition(object.Definition{}, before), OfDefinition(before, after), OfDefinition(after, object.Definition{})} {
		if text := fmt.Sprint(e); strings.Contains(text, "first") || strings.Contains(text, "second") || !strings.Contains(text, "PASSWORD:********") {
			t.Errorf("got %s", text)
		}
	}
}

func TestTurningConfigurationEventsOffIsTheirLast(t *testing.T) {
	l := logWith(t)
	before := define(t, l.qmgr(), "CONFIGEV=ENABLED")
	for _, log := range []*Log{l, nil} {
		log.EmitChange(before, OfDefinition(before, l.qmgr()))
		log.EmitChange(l.qmgr(), OfDefinition(l.qmgr(), define(t, l.qmgr(), "DESCR=later")))
	}
	if got := all(l); len(got) != 1 || got[0].After["CONFIGEV"] != "DISABLED" {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseCursor(f *testing.F) {
	f.Add("abc-12")
	f.Fuzz(func(t *testing.T, text string) {
		if c, valid := ParseCursor(text); valid && text != oldest {
			if again, _ := ParseCursor(c.String()); again != c {
				t.Errorf("%q is read as %v, and then as %v", text, c, again)
			}
		}
	})
}

func TestAtExceptionEveryStopCommandIsReportedButNoNormalEnd(t *testing.T) {
	l := logWith(t, "CHLEV=EXCEPTION")
	l.Emit(Event{Kind: ChannelStopped, Qualifier: StoppedOK})
	l.Emit(Event{Kind: ChannelStoppedByUser, Qualifier: StoppedOK})
	if got := all(l); len(got) != 1 || got[0].Kind != ChannelStoppedByUser {
		t.Errorf("got %+v", got)
	}
}
