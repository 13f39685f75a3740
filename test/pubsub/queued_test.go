package pubsub

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// queuedClient uses IBM MQ's queued publish/subscribe interface, whose commands are messages with an RFH header.
type queuedClient struct {
	*ferrytest.Node
	t         *testing.T
	bigEndian bool
}

func startQueuedClient(t *testing.T) queuedClient {
	return queuedClient{Node: startNode(t, "DEF QL(REPLY)\nDEF QL(A)\nDEF QL(B)\nALTER QMGR PSRTYCNT(0)"), t: t}
}

// command builds a message from names and values. A name that starts in upper case gets the prefix MQPS. The data follows a colon.
func (b queuedClient) command(text string) client.Message {
	text, data, _ := strings.Cut(text, ": ")
	header := client.RFH{BigEndian: b.bigEndian, Format: client.FormatText, Data: []byte(data)}
	for pair := range slices.Chunk(strings.Fields("Command "+text), 2) {
		if pair[0][0] < 'a' {
			pair[0] = "MQPS" + pair[0]
		}
		header.Pairs = append(header.Pairs, client.NameValue{Name: pair[0], Value: pair[1]})
	}
	m, err := header.Message()
	must(b.t, err)
	m.Type, m.ReplyToQueue, m.CorrelationID = 1, "REPLY", client.ID{7}
	return m
}

func (b queuedClient) put(queue string, m client.Message) client.ID {
	result, err := b.Client().Put(b.t.Context(), queue, client.PutOptions{}, m)
	must(b.t, err)
	return result.MessageIDs[0]
}

func (b queuedClient) next(queue string) (client.Message, client.RFH) {
	b.t.Helper()
	got, err := b.Client().Get(b.t.Context(), queue, client.GetOptions{Wait: testwait.Timeout})
	if err != nil || len(got) == 0 {
		b.t.Fatalf("nothing came to %s: %v", queue, err)
	}
	header, err := client.ReadRFH(got[0])
	must(b.t, err)
	return got[0], header
}

// request sends a request to its usual queue, unless another is given, and checks the reason in the response.
func (b queuedClient) request(text, reason string, queue ...string) client.RFH {
	b.t.Helper()
	usual := client.ControlQueue
	if strings.HasPrefix(text, "Publish") || strings.HasPrefix(text, "DeletePub") {
		usual = client.DefaultStream
	}
	id := b.put(append(queue, usual)[0], b.command(text))
	m, response := b.next("REPLY")
	if response.Pairs[0].Name != "MQPSCompCode" || response.Pairs[1] != (client.NameValue{Name: "MQPSReason", Value: cmp.Or(reason, "0")}) ||
		response.Pairs[2].Name != "MQPSReasonText" || m.CorrelationID != id || response.BigEndian != b.bigEndian {
		b.t.Fatalf("%s: %+v", text, response)
	}
	return response
}

// expect checks all that a subscriber's queue holds, each as its header's values and then its data.
func (b queuedClient) expect(queue string, publications ...string) {
	b.t.Helper()
	for _, wanted := range publications {
		_, header := b.next(queue)
		var words []string
		for _, p := range header.Pairs[1:] {
			words = append(words, p.Value)
		}
		if got := strings.Join(words, " ") + ": " + string(header.Data); got != wanted || header.Value("MQPSCommand") != "Publish" || header.BigEndian != b.bigEndian {
			b.t.Fatalf("%s got %q, not %q", queue, got, wanted)
		}
	}
	wantMessages(b.t, b.Node, queue, "")
}

func TestPublicationsCrossBetweenTheQueuedInterfaceAndTheOthers(t *testing.T) {
	b := startQueuedClient(t)
	subscribe(b.Node, "PLAIN", "Sport/#", "SELECTOR('team IS NOT NULL')")
	for _, b.bigEndian = range []bool{false, true} {
		b.request("RegSub Topic Sport/* Topic News QName A RegOpts InclStreamName", "")
		b.request("Publish Topic Sport/Soccer SeqNum 4 team red: goal", "")
		publish(t, b.Node, "News")
		b.expect("A", "Sport/Soccer SYSTEM.BROKER.DEFAULT.STREAM 4 red: goal", "News SYSTEM.BROKER.DEFAULT.STREAM: News")
		b.Expect("", "get PLAIN --json", 0, `"text":"goal"`, `"topic":"Sport/Soccer"`)
		b.AwaitDepth("PLAIN", 0)
		b.Kill()
		b.Start()
		b.request("DeregSub QName A RegOpts DeregAll", "")
		b.request("DeregSub QName A Topic News", "3073")
	}
}

func TestRetainedPublicationsByCommand(t *testing.T) {
	b := startQueuedClient(t)
	b.request("Publish Topic a Topic b PubOpts RetainPub: kept", "")
	b.request("RegSub Topic * QName A RegOpts InformIfRet", "")
	b.expect("A", "a IsRetainedPub: kept", "b IsRetainedPub: kept")
	b.request("RegSub Topic a QName A RegOpts NewPubsOnly", "")
	b.request("RegSub Topic * QName B RegOpts PubOnReqOnly RegOpts CorrelAsId RegOpts NonPers", "")
	b.request("Publish Topic c QName A PubOpts OtherSubsOnly: own", "")
	b.expect("A")
	b.request("ReqUpdate Topic b QName B", "3073")
	b.request("ReqUpdate Topic b QName B RegOpts CorrelAsId", "")
	if m, header := b.next("B"); m.CorrelationID != (client.ID{7}) || m.Persistence != client.NonPersistent || header.Value("MQPSTopic") != "b" {
		t.Errorf("%+v", m)
	}
	b.request("DeletePub Topic ?", "")
	b.request("ReqUpdate Topic * QName B RegOpts CorrelAsId", "3077")
	b.expect("B")
}

func TestStreamsKeepTheirTopicsApart(t *testing.T) {
	b := startQueuedClient(t)
	b.MQSC("DEF QL(SPORT)\nDEF TOPIC(SPORT) TOPICSTR('sport')\nDEF QL(BARE)\nALTER NL(SYSTEM.QPUBSUB.QUEUE.NAMELIST) NAMES(SYSTEM.BROKER.DEFAULT.STREAM,SPORT,BARE)")
	b.request("RegSub Topic * QName A", "")
	b.request("RegSub Topic * QName B StreamName SPORT", "")
	b.request("Publish Topic x: default", "")
	b.request("Publish Topic x: sport", "", "SPORT")
	b.request("Publish Topic x: bare", "", "BARE")
	publish(t, b.Node, "sport/y")
	b.request("Publish Topic sport/x", "3075")
	b.expect("A", "x: default")
	b.expect("B", "x: sport", "y: sport/y")
}

func TestPublishersAreKeptAndShown(t *testing.T) {
	b := startQueuedClient(t)
	b.request("RegPub Topic a QName A RegOpts Anon", "")
	b.request("Publish Topic b QName B", "")
	b.request("Publish Topic c QName B PubOpts NoReg", "")
	b.AwaitDepth("REPLY", 0) // A get removes its message only after it has answered.
	b.Kill()
	if shown := b.Start().MQSC("DIS TPSTATUS('#') TYPE(PUB)"); !strings.Contains(shown, "REGOPTS(Anon)") || !strings.Contains(shown, "QNAME(B)") || strings.Contains(shown, "TOPICSTR(c)") {
		t.Error(shown)
	}
	b.request("DeregPub Topic a QName B", "3073")
	b.request("DeregPub Topic a QName A", "")
	b.request("DeregPub QName B RegOpts DeregAll", "")
	b.Expect("DIS TPSTATUS('#') TYPE(PUB)", "mqsc", 10)
}

func TestNamedSubscriptionsAreJoinedAndLeft(t *testing.T) {
	b := startQueuedClient(t)
	const named = "RegSub Topic t QName A SubName N "
	b.request("RegSub Topic t QName A", "")
	b.request(named, "3152")
	b.request(named+"RegOpts AddName RegOpts JoinShared SubIdentity one", "")
	if b.request(named+"RegOpts JoinShared SubIdentity one", "3157").Value("MQPSCompCode") != "1" {
		t.Error("joining again is no warning")
	}
	b.request(named+"RegOpts JoinExcl SubIdentity two", "3155")
	if full := b.request(named+"RegOpts JoinExcl SubIdentity one RegOpts FullResp", ""); !slices.Contains(full.Values("MQPSRegOpts"), "Locked") {
		t.Errorf("%+v", full)
	}
	b.request(named+"RegOpts JoinShared SubIdentity two", "3156")
	b.request("RegSub Topic u QName A SubName N", "3153")
	b.request("DeregSub SubName N", "3155")
	b.request("DeregSub SubName N SubIdentity two", "3154")
	b.request("DeregSub SubName N SubIdentity one RegOpts LeaveOnly", "")
	publish(t, b.Node, "t")
	b.expect("A", "t: t")
	b.request("DeregSub SubName N", "")
	b.AwaitMQSC("DIS PUBSUB", "SUBCOUNT(0)")
}

func TestEachMistakeHasItsReason(t *testing.T) {
	b := startQueuedClient(t)
	for text, reason := range map[string]string{
		"Subscribe Topic a": "2336", "RegSub Topic a Colour red": "2337", "RegSub Topic a QName A QName B": "2338", "RegSub QName A": "2339",
		"RegSub Topic a StreamName b@d": "3071", "RegSub Topic " + strings.Repeat("x", 257): "3072", `RegSub Topic a"b`: "3072", "Publish Topic a*": "3072",
		"RegSub Topic a QMgrName NOWHERE": "3074", "Publish Topic a StreamName OTHER": "3075", "RegSub Topic a QName MISSING": "3076",
		"RegSub Topic a QName " + client.DefaultStream: "3076", "RegSub Topic a StreamName NONE": "3082", "RegSub Topic a RegOpts Pers RegOpts NonPers": "3083",
		"DeregSub Topic a RegOpts DeregAll": "3083", "Publish Topic a PubOpts IsRetainedPub": "3084", "DeletePub Topic a DelOpts All": "3087",
	} {
		b.request(text, reason)
	}
	b.request("RegSub Topic a", "3079", client.DefaultStream)
	b.request("Publish Topic a", "3079", client.ControlQueue)
	wantMessages(t, b.Node, deadLetters, "")
}

func TestAFailedCommandNeverBlocksItsQueueAndLosesNoData(t *testing.T) {
	b := startQueuedClient(t)
	b.request("RegSub Topic t QName A", "")
	b.request("RegSub Topic u QName B", "")
	b.MQSC("ALTER QL(B) MAXDEPTH(0)")
	b.request("Publish Topic t Topic u: for both or neither", "2502")
	b.put(client.DefaultStream, client.Text("no header"))
	quiet := b.command("Publish Topic t: quiet")
	quiet.Type, quiet.Report = 8, 2 // A datagram that asks for a response only after a failure.
	b.put(client.DefaultStream, quiet)
	b.expect("A", "t: quiet")
	b.AwaitDepth(deadLetters, 2)
	b.Expect("", "browse "+deadLetters+" --json", 0, `"reason":2502`, `"reason":2334`)

	b.MQSC("ALTER QMGR DEADQ(' ')")
	b.put(client.DefaultStream, client.Text("no header"))
	b.request("Publish Topic t: after", "")
	b.expect("A", "t: after")
	b.AwaitDepth(client.DefaultStream, 1)
}

func TestAddNameRenamesInOneStep(t *testing.T) {
	b := startQueuedClient(t)
	b.request("RegSub Topic t QName A", "")
	b.request("Publish Topic t PubOpts RetainPub: kept", "")
	b.MQSC("DEFINE TOPIC(T) TOPICSTR('t') SUB(DISABLED)")
	b.request("RegSub Topic t QName A RegOpts AddName SubName NAMED", "")
	b.Stop()
	b.Start()
	b.request("Publish Topic t: later", "")
	b.expect("A", "t: kept", "t: later")
	if shown := b.MQSC("DIS SUB(*)"); !strings.Contains(shown, "SUB(NAMED)") || strings.Contains(shown, "RFH:") {
		t.Error(shown)
	}
}
