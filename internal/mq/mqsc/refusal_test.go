package mqsc

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestValuesThatWouldMisleadAreRefusedAndIBMsDefaultsAreNot(t *testing.T) {
	for command, values := range map[string]struct{ refused, accepted string }{
		"ALTER QMGR": {
			"SSLFIPS(YES) SSLCRLNL(N) SUITEB(128_BIT) SSLRKEYC(1) SSLCRYP('hidden') INITKEY('hidden') SCHINIT(MANUAL) SCMDSERV(MANUAL)",
			"SSLFIPS(NO) SSLCRLNL('') SUITEB(NONE) SSLRKEYC(0) SSLCRYP('') SCHINIT(QMGR) SCMDSERV(QMGR) MAXHANDS(256) CCSID(819) " +
				"SSLKEYR('/var/mqm/qmgrs/QM1/ssl/key') CERTLABL('ibmwebspheremqqm1') CERTVPOL(ANY)",
		},
		"ALTER CHANNEL(SYSTEM.DEF.SENDER) CHLTYPE(SDR)": {"CONVERT(YES) PROPCTL(NONE) LOCLADDR('10.0.0.1')", "CONVERT(NO) PROPCTL(COMPAT) PROPCTL(ALL) LOCLADDR('')"},
		"ALTER CHANNEL(SYSTEM.DEF.AMQP) CHLTYPE(AMQP)":  {"USECLTID(YES) LOCLADDR('127.0.0.1') TMPQPRFX('APP.*')", "USECLTID(NO) TMPQPRFX('AMQP.*') TMPQPRFX('AMQ.*') TMPQPRFX('')"},
		"ALTER QLOCAL(SYSTEM.CLUSTER.TRANSMIT.QUEUE)": {
			"PUT(DISABLED) GET(DISABLED) MAXDEPTH(100000) MAXMSGL(1000) MAXFSIZE(20) CAPEXPRY(5) CUSTOM('CAPEXPRY(5)')",
			"PUT(ENABLED) GET(ENABLED) MAXDEPTH(999999999) MAXDEPTH(5000) MAXMSGL(4194304) MAXMSGL(104857600) MAXFSIZE(DEFAULT) CAPEXPRY(NOLIMIT)",
		},
		"DEFINE QLOCAL(Q)":                    {"CUSTOM('A(1),CAPEXPRY(5)')", "CUSTOM('CAPEXPRY(5)') CUSTOM('A(1)') MAXFSIZE(DEFAULT) PUT(DISABLED)"},
		"DEFINE TOPIC(T) TOPICSTR('t')":       {"CUSTOM('CAPEXPRY(5)')", "CUSTOM('')"},
		"DEFINE SUB(S) TOPICSTR('t') DEST(Q)": {"PUBAPPID('x')", "PUBAPPID('') PUBACCT(0431) VARUSER(FIXED)"},
		"DEFINE COMMINFO(C)":                  {"MCPROP(NONE) NSUBHIST(ALL) CCSID(37) ENCODING(S390)", "MCPROP(ALL) NSUBHIST(NONE) CCSID(ASPUB) ENCODING(ASPUB) BRIDGE(DISABLED)"},
	} {
		for want, settings := range map[reason.Code]string{reason.NotSupported: values.refused, reason.None: values.accepted} {
			for setting := range strings.FieldsSeq(settings) {
				statement, _ := NewReader(strings.NewReader(command + " " + setting)).Next()
				result := NewChecker().Check(statement)
				if result.Reason != want || strings.Contains(result.Cause, "hidden") {
					t.Errorf("%s %s: got %v, want %v", command, setting, result.Err(), want)
				}
			}
		}
	}
}

func TestABriefDumpShowsAChannelsMAXMSGLOnlyWhereANewQueueManagerWouldGiveAnother(t *testing.T) {
	limited := object.NewChannel(object.AMQP, "APP")
	for _, c := range []struct {
		definitions []object.Definition
		want        bool
	}{
		{append(object.SystemObjects(), object.NewQMgr("QM1"), limited.WithoutClientLimits()), false},
		{append(object.SystemObjects(), limited), true},
		{[]object.Definition{limited}, true}, // Its template was deleted, which the script cannot repeat.
	} {
		if script := (Dump{QMgr: "QM1", Definitions: c.definitions, Brief: true}).Script(); strings.Contains(script, "MAXMSGL") != c.want {
			t.Errorf("got\n%s", script)
		}
	}
}

func TestADumpLeavesOutWhatWouldBeRefused(t *testing.T) {
	var stored object.Definition
	if err := json.Unmarshal([]byte(`{"v":1,"type":"QMGR","name":"QM1","attributes":{"SSLFIPS":["YES"],"INITKEY":["hidden"]}}`), &stored); err != nil {
		t.Fatal(err)
	}
	for _, brief := range []bool{false, true} {
		script := Dump{QMgr: "QM1", Definitions: []object.Definition{stored}, Brief: brief}.Script() // Every SYSTEM object was deleted.
		if !strings.Contains(script, "* SSLFIPS(YES) has no effect") || !strings.Contains(script, "MAXHANDS(256)") || strings.Contains(script, "hidden") {
			t.Errorf("got\n%s", script)
		}
		checker, reader := NewChecker(), NewReader(strings.NewReader(script))
		for statement, err := reader.Next(); err == nil; statement, err = reader.Next() {
			if result := checker.Check(statement); result.Failed() {
				t.Errorf("%s: %v", statement.Text, result.Err())
			}
		}
	}
}
