package catalog_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func TestDefinitionsOfAReleaseThatIgnoredThemOpenAndAreReported(t *testing.T) {
	r := qmgrtest.New(t, "QM1")
	for _, stored := range []string{
		`{"v":1,"type":"QMGR","name":"QM1","attributes":{"SSLFIPS":["YES"]}}`,
		`{"v":1,"type":"CHANNEL","chltype":"SVRCONN","name":"SYSTEM.DEF.SVRCONN"}`,
		`{"v":1,"type":"CHANNEL","chltype":"AMQP","name":"SYSTEM.DEF.AMQP","attributes":{"MAXMSGL":["100"]}}`,
	} {
		var def object.Definition
		must(t, json.Unmarshal([]byte(stored), &def))
		must(t, r.Catalog.Define(def))
	}
	expect := func(r *qmgrtest.Rig, want [3]int) {
		t.Helper()
		http, _ := r.Catalog.Definition(object.Channels, object.DefaultHTTPChannel)
		amqp, _ := r.Catalog.Definition(object.Channels, object.DefaultAMQPChannel)
		if got := [3]int{object.MaxHandles.Of(r.Catalog.QMgrDefinition()), object.MaxMsgLength.Of(http), object.MaxMsgLength.Of(amqp)}; got != want {
			t.Errorf("the limits are %v, not %v", got, want)
		}
	}
	expect(r.AfterPowerLoss(), [3]int{256, 4 << 20, 100}) // An administrator has set them in this release.

	must(t, table.Open[bool](r.Tables(), table.SystemObjects).Erase("upgrade/client limits"))
	before := r.Catalog.Dates(r.Catalog.QMgrDefinition())
	r = r.AfterPowerLoss()
	expect(r, [3]int{999999999, 0, 100})
	if after := r.Catalog.Dates(r.Catalog.QMgrDefinition()); !after.Altered.Equal(before.Altered) {
		t.Errorf("the upgrade has changed the dates from %v to %v", before, after)
	}
	expect(r.AfterPowerLoss(), [3]int{999999999, 0, 100})

	if got := r.Catalog.RefusedValues(); len(got) != 1 || !strings.Contains(got[0], "SSLFIPS(YES) of QMGR(QM1) has no effect") {
		t.Errorf("got %q", got)
	}
	must(t, r.Catalog.Define(object.NewQMgr("QM1")))
	if got := r.Catalog.RefusedValues(); got != nil {
		t.Errorf("after the cure, got %q", got)
	}
}
