package httpapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestQueueResources(t *testing.T) {
	n, ctx := withQueue(t), t.Context()
	n.curl("PUT /v1/queues/Q.ALIAS", `{"type": "alias", "target": "Q"}`).is(201)
	n.curl("PUT /v1/queues/Q.ALIAS", `{"description": "é"}`).is(200, `"type":"alias"`, `"target":"Q"`, `"description":"é"`)
	changed := ok(n.SetQueue(ctx, "Q", client.Attributes{"max_depth": 7, "DEFPSIST": true, "QSVCINT": 10}))(t)
	if changed.Attributes["max_depth"] != 7.0 || len(changed.Warnings) != 1 {
		t.Errorf("got %+v", changed)
	}
	ok(n.SetQueue(ctx, "COPY", changed.Attributes))(t)
	n.curl("POST /v1/mqsc", "DISPLAY QLOCAL(COPY) MAXDEPTH DEFPSIST").is(200, "MAXDEPTH(7)", `"defpsist":"YES"`)

	ok(n.Put(ctx, "Q.ALIAS", client.PutOptions{}, texts("a", "b")...))(t)
	if queues := ok(n.Queues(ctx, "Q*"))(t); len(queues) != 2 || queues[0].Status.Depth != 2 || queues[1].Status != nil {
		t.Errorf("got %+v", queues)
	}
	n.curl("GET /v1/queues?type=remote&name=Q*", "").is(200, `{"queues":[],"total":0}`)
	n.must(n.ClearQueue(ctx, "Q"))
	n.holds()
	n.put("c")
	n.must(n.DeleteQueue(ctx, "Q", true))
	n.refused(second(n.Queue(ctx, "Q")), reason.UnknownObjectName)
}

func TestMQSCErrorsCountFromTheGivenLine(t *testing.T) {
	n := withQueue(t)
	result := ok(n.MQSCAt(t.Context(), "DEFINE QLOCAL(A) +\n MAXDEPHT(1)", 40))(t)
	if result.Reason != int(reason.ParameterSyntaxError) || !strings.Contains(strings.Join(result.Text, "\n"), "line 41, column 2") {
		t.Errorf("got %+v", result)
	}
}

func TestStatusAndMetrics(t *testing.T) {
	n := withQueue(t, "ALTER QLOCAL(Q) MAXDEPTH(2)")
	n.put("a", "b")
	n.hold(1, 0)
	status := ok(n.Status(t.Context()))(t)
	if status.Name != "QM1" || status.Messages != 2 || status.Deepest[0].Name != "Q" || !slices.Equal(status.Drift, []string{"a drift"}) ||
		len(status.Warnings) != 1 || !strings.Contains(status.Warnings[0], "Q is full") {
		t.Errorf("got %+v", status)
	}
	n.curl("GET /metrics", "").is(200, `ferry_queue_depth{queue="Q"} 2`, "ferry_http_open_units 1", "go_goroutines")
	n.curl("GET /v1/openapi.yaml", "").is(200, "openapi: 3")
	n.must(n.Ping(t.Context()))
}

func TestStatusCountsEachMessageOnATransmissionQueueOnce(t *testing.T) {
	n := withQueue(t, "DEFINE QLOCAL(PARIS) USAGE(XMITQ)", "DEFINE QLOCAL(NOWHERE) USAGE(XMITQ)",
		"DEFINE CHANNEL(TO.PARIS) CHLTYPE(SVR) XMITQ(PARIS)")
	n.put("local")
	ok(n.Put(t.Context(), "Q", client.PutOptions{QMgr: "PARIS"}, texts("a", "b")...))(t)
	ok(n.Put(t.Context(), "Q", client.PutOptions{QMgr: "NOWHERE"}, texts("c", "d", "e")...))(t)
	if status := ok(n.Status(t.Context()))(t); len(status.Channels) != 1 || status.Channels[0].Waiting != 2 || status.Unserved != 3 {
		t.Errorf("got %+v", status)
	}
}

func TestChannelResourcesAndTheHeadersOfMessagesInTransit(t *testing.T) {
	n, ctx := withQueue(t, "DEFINE QLOCAL(QM2) USAGE(XMITQ)"), t.Context()
	far := newNode(t, "QM2")
	ok(far.SetChannel(ctx, "TO.QM2", client.Attributes{"type": "RCVR"}))(t)
	ok(n.SetChannel(ctx, "TO.QM2", client.Attributes{"type": "sdr", "connection_name": far.conname(), "XMITQ": "QM2"}))(t)
	ok(n.Put(ctx, "NOWHERE", client.PutOptions{QMgr: "QM2"}, client.Text("a")))(t)
	if header := n.browse("QM2")[0].Transmission; header == nil || header.Queue != "NOWHERE" || header.QMgr != "QM2" {
		t.Errorf("the transmission header is %+v", header)
	}

	n.must(n.StartChannel(ctx, "TO.QM2"))
	n.must(n.StartChannel(ctx, "TO.QM2"))
	n.until("the message is sent", func() bool {
		status := ok(n.Channel(ctx, "TO.QM2"))(t).Status
		return len(status) == 1 && status[0].State == "RUNNING" && status[0].Messages == 1 && status[0].Partner == "QM2"
	})
	if header := far.browse("SYSTEM.DEAD.LETTER.QUEUE")[0].DeadLetter; header == nil || header.Reason != 2085 || header.Queue != "NOWHERE" {
		t.Errorf("the dead-letter header is %+v", header)
	}
	far.curl("GET /v1/status", "").is(200, "dead letters")
	n.curl("GET /metrics", "").is(200, `ferry_channels{state="RUNNING",type="SDR"} 1`,
		`ferry_channel_messages_total{channel="TO.QM2",partner="QM2",type="SDR"} 1`)

	n.refused(n.DeleteChannel(ctx, "TO.QM2"), reason.ChannelInUse)
	n.must(n.StopChannel(ctx, "TO.QM2", client.Force))
	n.until("it stops", func() bool { return ok(n.Channels(ctx, "TO.*"))(t)[0].Status[0].State == "STOPPED" })
	n.must(n.DeleteChannel(ctx, "TO.QM2"))
	n.curl("POST /v1/channels/TO.QM2/start", "").is(404)
}

func TestClusterResources(t *testing.T) {
	full, ctx := withQueue(t), t.Context()
	partial := newNode(t, "QM2", "DEFINE QLOCAL(Q)")
	ok(full.SetQMgr(ctx, client.Attributes{"REPOS": "C"}))(t)
	for _, n := range []*node{full, partial} {
		n.run(fmt.Sprintf("DEFINE CHANNEL(TO.%s) CHLTYPE(CLUSRCVR) CLUSTER(C) CONNAME('%s')", n.name, n.conname()))
	}
	partial.run(fmt.Sprintf("DEFINE CHANNEL(TO.QM1) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('%s')", full.conname()))
	for _, n := range []*node{full, partial} {
		n.run("ALTER QLOCAL(Q) CLUSTER(C) CLWLUSEQ(ANY)")
	}
	members := func() []client.Member { return ok(full.Cluster(ctx, "C"))(t).Members }
	full.until("both instances are known", func() bool { return len(ok(full.ClusterQueues(ctx, "C"))(t)) == 2 })
	if raft := ok(full.Clusters(ctx))(t)[0].Raft; raft == nil || raft.State != "leader" || raft.Voters[0].Name != "QM1" {
		t.Errorf("Raft is %+v", raft)
	}
	full.curl("GET /v1/clusters/C/members", "").is(200, `"name":"QM2"`, `"role":"partial"`, partial.conname())
	full.refused(second(full.Cluster(ctx, "D")), reason.UnknownObjectName)

	depths := func() [2]int { return [2]int{full.queueStatus().Depth, partial.queueStatus().Depth} }
	ten := texts(strings.Split("0123456789", "")...)
	ok(full.Put(ctx, "Q", client.PutOptions{}, ten...))(t)
	full.until("a batch is spread", func() bool { return depths() == [2]int{5, 5} })
	ok(full.Put(ctx, "Q", client.PutOptions{Bind: true}, ten...))(t)
	full.until("a bound batch is not", func() bool { return depths() == [2]int{15, 5} || depths() == [2]int{5, 15} })

	partial.put("makes it look the name up")
	partial.until("it is cached", func() bool {
		return slices.ContainsFunc(ok(partial.ClusterCache(ctx, "C"))(t), func(e client.CacheEntry) bool { return e.Name == "Q" && e.Instances > 0 })
	})

	full.refused(full.Suspend(ctx, "C", "QM2", ""), reason.HostNotAvailable)
	partial.must(partial.Suspend(ctx, "C", "QM2", client.Quiesce))
	full.until("it is suspended", func() bool { return members()[1].Suspended })
	partial.must(partial.Resume(ctx, "C", "QM2"))
	full.until("it is resumed", func() bool { return !members()[1].Suspended })
	full.refused(full.ForceRemove(ctx, "C", "QM9"), reason.UnknownObjectName)
	full.must(full.ForceRemove(ctx, "C", ok(partial.QMgr(ctx))(t).QMID))
	full.until("it is gone", func() bool { return len(members()) == 1 })
}
