//go:build service

package service

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestAConsumerElsewhereIsAConsumerOfEachInstance(t *testing.T) {
	asker, a, b := startInstances(t, "CLWLCONS(NO)")
	remote, local := idleConsumer(t, asker, "", 100), idleConsumer(t, a, "", 100)
	b.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(1)")
	a.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(2)")
	a.AwaitMQSC("DIS QSTATUS(Q) TYPE(HANDLE) ALL", "CONN(QM1)", "INPUT(YES)")

	// One message at a time never leaves a surplus, so each consumer gets one only by taking its turn.
	var here, there int
	testwait.Until(t, func() error {
		a.MustRun("turn", "put", "Q")
		testwait.Until(t, func() error {
			if m := local.Prefetched(); m != nil {
				here++
				return local.AcceptMessage(t.Context(), m)
			}
			if m := remote.Prefetched(); m != nil {
				there++
				return remote.AcceptMessage(t.Context(), m)
			}
			return errors.New("no consumer has the message")
		})
		if min(here, there) < 5 {
			return fmt.Errorf("the local consumer has had %d messages, and the other %d", here, there)
		}
		return nil
	})
	must(t, remote.Close(t.Context()))
	b.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(0)")
}

func TestAGetMovesNoMoreThanItWants(t *testing.T) {
	asker, a, b := startInstances(t, "CLWLCONS(NO)")
	a.MustRun(ferrytest.Numbered(0, 20), "put", "Q")
	b.MustRun(ferrytest.Numbered(20, 40), "put", "Q")
	began := time.Now()
	got := asker.MustRun("", "get", "Q", "--count=1") + asker.MustRun("", "get", "Q", "--count=1", "--wait=1m") + asker.MustRun("", "get", "Q", "--count=25")
	stalled := time.Since(began) >= 5*time.Second // Another host is then asked in place of the slow one.
	var moved uint64
	for _, host := range []*ferrytest.Node{a, b} {
		queue, err := host.Client().Queue(t.Context(), "Q")
		must(t, err)
		moved += queue.Status.Gets
	}
	if count := strings.Count(got, "\n"); count != 27 || moved != 27 && !stalled {
		t.Errorf("gets of 27 messages have returned %d, and moved %d", count, moved)
	}
	wantEachNumberOnce(t, 40, got, asker, a, b)
}

func TestManyGetsWaitByCorrelationID(t *testing.T) {
	asker, a, b := startInstances(t, "CLWLCONS(NO)")
	const count = 300
	idOf := func(i int) client.ID { return client.ID{1, byte(i >> 8), byte(i)} }
	var getting sync.WaitGroup
	defer getting.Wait()
	for i, c := 0, asker.Client(); i < count; i++ {
		getting.Go(func() {
			got, err := c.Get(t.Context(), "Q", client.GetOptions{CorrelationID: idOf(i), Wait: time.Minute})
			if err != nil || len(got) != 1 || got[0].CorrelationID != idOf(i) {
				t.Errorf("get %d: %v, %v", i, got, err)
			}
		})
	}
	for half, host := range []*ferrytest.Node{a, b} {
		host.AwaitMQSC("DIS QSTATUS(Q)", fmt.Sprintf("IPPROCS(%d)", count-half*count/2))
		var replies []client.Message
		for i := half; i < count; i += 2 {
			replies = append(replies, client.Message{Descriptor: client.Descriptor{CorrelationID: idOf(i)}})
		}
		_, err := host.Client().Put(t.Context(), "Q", client.PutOptions{}, replies...)
		must(t, err)
	}
}

func TestAHostAdmitsADemandAsItWouldAChannel(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(2, 1, `user "partner" { role = "application" }`)
	asker, host := nodes[0], nodes[1]
	const rights = "SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) PRINCIPAL('partner') "
	host.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)\nALTER CHL(C.QM2) MCAUSER('partner')\n" + rights + "AUTHADD(GET,PUT)")
	for _, change := range []struct{ refuse, reason, allow string }{
		{rights + "AUTHRMV(GET)", "2035", rights + "AUTHADD(GET)"},
		{rights + "AUTHRMV(PUT)", "2035", rights + "AUTHADD(PUT)"},
		{"ALTER QL(Q) GET(DISABLED)", "2016", "ALTER QL(Q) GET(ENABLED)"},
		{"ALTER QL(Q) CLWLGET(NO)", "2085", "ALTER QL(Q) CLWLGET(YES)"},
		{"ALTER CHL(C.QM2) SSLPEER('CN=OTHER')", "2035", "ALTER CHL(C.QM2) SSLPEER(' ')"},
		{"SET CHLAUTH(C.QM2) TYPE(QMGRMAP) QMNAME(QM1) USERSRC(NOACCESS)", "2035", "SET CHLAUTH(C.QM2) TYPE(QMGRMAP) QMNAME(QM1) ACTION(REMOVE)"},
	} {
		host.MustRun("allowed", "put", "Q")
		asker.Await("", []string{"get", "Q", "--count=1"}, "allowed")
		host.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(0)")
		ended := make(chan string)
		go func() {
			output, _ := asker.Run("", "get", "Q", "--count=1", "--wait=1m")
			ended <- output
		}()
		host.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(1)")
		host.MQSC(change.refuse)
		host.MustRun("kept", "put", "Q")
		if output := testwait.Receive(t, ended); !strings.Contains(output, change.reason) {
			t.Fatalf("after %s, the waiting get says: %s", change.refuse, output)
		}
		asker.Await("", []string{"get", "Q"}, change.reason)
		host.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(0)", "CURDEPTH(1)")
		host.MQSC(change.allow)
		asker.Await("", []string{"get", "Q", "--count=1"}, "kept")
	}
}

func TestAHostKeepsItsMessagesWhileItsChannelIsStopped(t *testing.T) {
	asker, a, b := startInstances(t, "CLWLCONS(NO)")
	a.MustRun("first", "put", "Q")
	receiver := idleConsumer(t, asker, "", 1)
	wantDrawn(t, receiver, "first")
	a.MQSC("STOP CHL(C.QM1)")
	a.MustRun("delayed", "put", "Q")
	a.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(0)", "CURDEPTH(1)")
	b.MustRun("passes", "put", "Q")
	wantDrawn(t, receiver, "passes")
	a.MQSC("START CHL(C.QM1)")
	wantDrawn(t, receiver, "delayed")
}

func TestAMemberThatHangsKeepsNoMessageFromTheOthers(t *testing.T) {
	asker, a, _ := startInstances(t, "CLWLCONS(NO)")
	idleConsumer(t, asker, "", 100)
	a.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(1)")
	defer asker.Pause()()
	a.MustRun(ferrytest.Numbered(0, 10), "put", "Q")
	a.AwaitMQSC("DIS QSTATUS(Q)", "IPPROCS(0)", "CURDEPTH(10)")
	a.Expect("", "get Q --count=10 --wait=1m", 0, ferrytest.Numbered(0, 10))
}
