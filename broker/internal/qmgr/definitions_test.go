package qmgr_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestNamesResolve(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL QM2 USAGE=XMITQ", "QLOCAL HUB USAGE=XMITQ", "QLOCAL PLAIN", "QMODEL MODEL",
		"QREMOTE R RNAME=FAR RQMNAME=QM2", "QREMOTE VIA RNAME=FAR RQMNAME=QM7 XMITQ=HUB", "QREMOTE HOME RNAME=Q RQMNAME=QM1",
		"QREMOTE NOXQ RNAME=FAR RQMNAME=QM7 XMITQ=MISSING", "QREMOTE ANY", "QREMOTE OLD RQMNAME=QM2", "QREMOTE QM8 RQMNAME=QM8 XMITQ=HUB",
		"QREMOTE LOOP RNAME=LOOP", "QALIAS A TARGET=R", "QALIAS AA TARGET=A", "QALIAS LOST TARGET=NOTHING")
	resolve := func(name string) string {
		queueName, manager, _ := strings.Cut(name, "@")
		found, err := r.Resolve(t.Context(), route.Request{Address: route.Address{Queue: queueName, QMgr: manager}})
		switch {
		case err != nil:
			return fmt.Sprint(int(reason.Of(err)))
		case found.Onward == nil:
			return found.Queue
		}
		return fmt.Sprintf("%s to %s@%s", found.Queue, found.Onward.Queue, found.Onward.QMgr)
	}
	for name, want := range map[string]string{
		"Q": "Q", "Q@QM1": "Q", "HOME": "Q", "Q@ANY": "Q",
		"R": "QM2 to FAR@QM2", "A": "QM2 to FAR@QM2", "X@QM2": "QM2 to X@QM2", "X@OLD": "QM2 to X@QM2",
		"VIA": "HUB to FAR@QM7", "X@QM8": "HUB to X@QM8",
		"NOTHING": "2085", "NOTHING@ANY": "2085", "X@QM7": "2087", "X@PLAIN": "2092", "X@A": "2091", "NOXQ": "2196",
		"AA": "2001", "LOST": "2082", "LOOP": "2184", "ANY": "2184", "MODEL": "2045",
	} {
		if got := resolve(name); got != want {
			t.Errorf("%s resolves to %s, want %s", name, got, want)
		}
	}
	r.Set("QMGR QM1 DEFXMITQ=HUB")
	if got := resolve("X@QM7"); got != "HUB to X@QM7" {
		t.Errorf("with DEFXMITQ, X@QM7 resolves to %s", got)
	}
}

func TestDeletingAQueueNeverLosesMessagesUnasked(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("old"))
	refused(t, r.Catalog.Delete(object.Queues, "Q", false), reason.QueueNotEmpty)
	in := r.Input("Q")
	refused(t, r.Catalog.Delete(object.Queues, "Q", true), reason.ObjectInUse)
	held := r.Take(in, queue.Want{})
	in.Close()
	refused(t, r.Catalog.Delete(object.Queues, "Q", true), reason.ObjectInUse)
	_, err := r.Catalog.Clear("Q")
	refused(t, err, reason.ObjectInUse)
	qmgr.Release(held)
	must(t, r.Catalog.Delete(object.Queues, "Q", true))
	r.Set("QLOCAL Q")
	r.Put("Q", text("new"))
	r.AfterPowerLoss().Holds("Q", "new")
}

func TestADynamicQueueCopiesItsModel(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QMODEL KEEP DEFTYPE=PERMDYN MAXDEPTH=7", "QMODEL TEMP")
	kept, err := r.Catalog.CreateDynamic("KEEP", "APP.*", "")
	must(t, err)
	_, err = r.Catalog.CreateDynamic("TEMP", "MINE", "")
	must(t, err)
	_, err = r.Catalog.CreateDynamic("TEMP", "MINE", "")
	refused(t, err, reason.ObjectAlreadyExists)
	r = r.AfterPowerLoss()
	if def, _ := r.Catalog.Definition(object.Queues, kept.Name()); object.MaxDepth.Of(def) != 7 || !strings.HasPrefix(def.Name(), "APP.") {
		t.Fatalf("got %v", def)
	}
	refused(t, r.TryPut("MINE", text("x")), reason.UnknownObjectName)
}

func TestADataDirectoryKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1")
	if again := r.AfterPowerLoss(); again.QMID() != r.QMID() || qmgrtest.New(t, "QM1").QMID() == r.QMID() {
		t.Fatalf("QMID %s became %s", r.QMID(), again.QMID())
	}
	if _, err := qmgr.Open(qmgrtest.Config("QM2", r.FS.AfterKill())); err == nil || !strings.Contains(err.Error(), "belongs to queue manager QM1") {
		t.Fatalf("got %v", err)
	}
}
