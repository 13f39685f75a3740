package catalog_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var must = qmgrtest.Must

func TestWatchersSeeEveryChangeThatTheGuardsAllow(t *testing.T) {
	r := qmgrtest.New(t, "QM1")
	var changes []string
	r.Catalog.Watch(func(before, after object.Definition) { changes = append(changes, before.Name()+">"+after.Name()) })
	r.Catalog.Guard(func(_, after object.Definition) error {
		if after.Name() == "GUARDED" {
			return reason.Errorf(reason.NotAuthorized, "refused")
		}
		return nil
	})
	generation := r.Catalog.Generation()
	r.Set("QLOCAL Q", "QLOCAL Q MAXDEPTH=1")
	for i, c := range []struct {
		err  error
		want reason.Code
	}{
		{r.Catalog.Define(object.New(object.QLocal, "GUARDED")), reason.NotAuthorized},
		{r.Catalog.Define(object.New(object.QAlias, "Q")), reason.ObjectTypeError},
		{r.Catalog.Define(object.New(object.QMgr, "QM2")), reason.QMgrNameError},
		{r.Catalog.Delete(object.QMgrs, "QM1", false), reason.ObjectTypeError},
		{r.Catalog.Delete(object.Queues, "GUARDED", false), reason.UnknownObjectName},
	} {
		if !errors.Is(c.err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.err, c.want)
		}
	}
	must(t, r.Catalog.Delete(object.Queues, "Q", false))
	if !slices.Equal(changes, []string{">Q", "Q>Q", "Q>"}) || r.Catalog.Generation() != generation+3 {
		t.Fatalf("the watcher saw %q, in %d generations", changes, r.Catalog.Generation()-generation)
	}
}

func TestADeletedSystemObjectStaysDeleted(t *testing.T) {
	r := qmgrtest.New(t, "QM1")
	must(t, r.Catalog.Delete(object.Queues, object.DeadLetterQueue, false))
	if r.AfterPowerLoss().Catalog.Find(object.Queues, object.DeadLetterQueue) != nil {
		t.Fatal("the restart made it again")
	}
}

func TestTheNameOfADeletedTemporaryQueueIsFreeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QMODEL TEMP")
		_, err := r.Catalog.CreateDynamic("TEMP", "Q", "")
		must(t, err)
		r.Put("Q", qmgrtest.Text("old"))
		held := r.Take(r.Input("Q"), queue.Want{})[0]
		r.Catalog.DeleteTemporary("Q")
		r.Set("QLOCAL Q")
		held.Release() // The old queue leaves the journal here, and must not take the new definition with it.
		synctest.Wait()
		r.Catalog.DeleteTemporary("Q")
		r.Put("Q", qmgrtest.Text("new"))
		r.AfterPowerLoss().Holds("Q", "new")
	})
}
