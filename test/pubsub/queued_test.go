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

// broker speaks to the queued interface.
type broker struct {
	*ferrytest.Node
	t         *testing.T
	bigEndian bool
}

func newBroker(t *testing.T) broker {
	return broker{Node: single(t, "DEF QL(REPLY)\nDEF QL(A)\nDEF QL(B)\nALTER QMGR PSRTYCNT(0)"), t: t}
}

// command takes pairs of words, whose names lack MQPS unless they start in lower case. The data follows a colon.
func (b broker) command(text string) client.Message {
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

func (b broker) put(queue string, m client.Message) client.ID {
	result, err := b.Client().Put(b.t.Context(), queue, client.PutOptions{}, m)
	must(b.t, err)
	return result.MessageIDs[0]
}

func (b broker) next(queue string) (client.Message, client.RFH) {
	b.t.Helper()
	got, err := b.Client().Get(b.t.Context(), queue, client.GetOptions{Wait: testwait.Patience})
	if err != nil || len(got) == 0 {
		b.t.Fatalf("nothing came to %s: %v", queue, err)
	}
	header, err := client.ReadRFH(got[0])
	must(b.t, err)
	return got[0], header
}

// ask sends a request to its usual queue, unless another is given, and checks the reason in the response.
func (b broker) ask(text, reason string, queue ...string) client.RFH {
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
func (b broker) expect(queue string, publications ...string) {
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
	want(b.t, b.Node, queue, "")
}

func TestPublicationsCrossBetweenTheQueuedInterfaceAndTheOthers(t *testing.T) {
	b := newBroker(t)
	subscribe(b.Node, "PLAIN", "Sport/#", "SELECTOR('team IS NOT NULL')")
	for _, b.bigEndian = range []bool{false, true} {
		b.ask("RegSub Topic Sport/* Topic News QName A RegOpts InclStreamName", "")
		b.ask("Publish Topic Sport/Soccer SeqNum 4 team red: goal", "")
		publish(t, b.Node, "News")
		b.expect("A", "Sport/Soccer SYSTEM.BROKER.DEFAULT.STREAM 4 red: goal", "News SYSTEM.BROKER.DEFAULT.STREAM: News")
		b.Expect("", "get PLAIN --json", 0, `"text":"goal"`, `"topic":"Sport/Soccer"`)
		b.AwaitDepth("PLAIN", 0)
		b.Kill()
		b.Start()
		b.ask("DeregSub QName A RegOpts DeregAll", "")
		b.ask("DeregSub QName A Topic News", "3073")
	}
}

func TestRetainedPublicationsByCommand(t *testing.T) {
	b := newBroker(t)
	b.ask("Publish Topic a Topic b PubOpts RetainPub: kept", "")
	b.ask("RegSub Topic * QName A RegOpts InformIfRet", "")
	b.expect("A", "a IsRetainedPub: kept", "b IsRetainedPub: kept")
	b.ask("RegSub Topic a QName A RegOpts NewPubsOnly", "")
	b.ask("RegSub Topic * QName B RegOpts PubOnReqOnly RegOpts CorrelAsId RegOpts NonPers", "")
	b.ask("Publish Topic c QName A PubOpts OtherSubsOnly: own", "")
	b.expect("A")
	b.ask("ReqUpdate Topic b QName B", "3073")
	b.ask("ReqUpdate Topic b QName B RegOpts CorrelAsId", "")
	if m, header := b.next("B"); m.CorrelationID != (client.ID{7}) || m.Persistence != client.NonPersistent || header.Value("MQPSTopic") != "b" {
		t.Errorf("%+v", m)
	}
	b.ask("DeletePub Topic ?", "")
	b.ask("ReqUpdate Topic * QName B RegOpts CorrelAsId", "3077")
	b.expect("B")
}

func TestStreamsKeepTheirTopicsApart(t *testing.T) {
	b := newBroker(t)
	b.MQSC("DEF QL(SPORT)\nDEF TOPIC(SPORT) TOPICSTR('sport')\nDEF QL(BARE)\nALTER NL(SYSTEM.QPUBSUB.QUEUE.NAMELIST) NAMES(SYSTEM.BROKER.DEFAULT.STREAM,SPORT,BARE)")
	b.ask("RegSub Topic * QName A", "")
	b.ask("RegSub Topic * QName B StreamName SPORT", "")
	b.ask("Publish Topic x: default", "")
	b.ask("Publish Topic x: sport", "", "SPORT")
	b.ask("Publish Topic x: bare", "", "BARE")
	publish(t, b.Node, "sport/y")
	b.ask("Publish Topic sport/x", "3075")
	b.expect("A", "x: default")
	b.expect("B", "x: sport", "y: sport/y")
}

func TestPublishersAreKeptAndShown(t *testing.T) {
	b := newBroker(t)
	b.ask("RegPub Topic a QName A RegOpts Anon", "")
	b.ask("Publish Topic b QName B", "")
	b.ask("Publish Topic c QName B PubOpts NoReg", "")
	b.AwaitDepth("REPLY", 0) // A get removes its message only after it has answered.
	b.Kill()
	if shown := b.Start().MQSC("DIS TPSTATUS('#') TYPE(PUB)"); !strings.Contains(shown, "REGOPTS(Anon)") || !strings.Contains(shown, "QNAME(B)") || strings.Contains(shown, "TOPICSTR(c)") {
		t.Error(shown)
	}
	b.ask("DeregPub Topic a QName B", "3073")
	b.ask("DeregPub Topic a QName A", "")
	b.ask("DeregPub QName B RegOpts DeregAll", "")
	b.Expect("DIS TPSTATUS('#') TYPE(PUB)", "mqsc", 10)
}

func TestNamedSubscriptionsAreJoinedAndLeft(t *testing.T) {
	b := newBroker(t)
	const named = "RegSub Topic t QName A SubName N "
	b.ask("RegSub Topic t QName A", "")
	b.ask(named, "3152")
	b.ask(named+"RegOpts AddName RegOpts JoinShared SubIdentity one", "")
	if b.ask(named+"RegOpts JoinShared SubIdentity one", "3157").Value("MQPSCompCode") != "1" {
		t.Error("joining again is no warning")
	}
	b.ask(named+"RegOpts JoinExcl SubIdentity two", "3155")
	if full := b.ask(named+"RegOpts JoinExcl SubIdentity one RegOpts FullResp", ""); !slices.Contains(full.Values("MQPSRegOpts"), "Locked") {
		t.Errorf("%+v", full)
	}
	b.ask(named+"RegOpts JoinShared SubIdentity two", "3156")
	b.ask("RegSub Topic u QName A SubName N", "3153")
	b.ask("DeregSub SubName N", "3155")
	b.ask("DeregSub SubName N SubIdentity two", "3154")
	b.ask("DeregSub SubName N SubIdentity one RegOpts LeaveOnly", "")
	publish(t, b.Node, "t")
	b.expect("A", "t: t")
	b.ask("DeregSub SubName N", "")
	b.AwaitMQSC("DIS PUBSUB", "SUBCOUNT(0)")
}

func TestEachMistakeHasItsReason(t *testing.T) {
	b := newBroker(t)
	for text, reason := range map[string]string{
		"Subscribe Topic a": "2336", "RegSub Topic a Colour red": "2337", "RegSub Topic a QName A QName B": "2338", "RegSub QName A": "2339",
		"RegSub Topic a StreamName b@d": "3071", "RegSub Topic " + strings.Repeat("x", 257): "3072", `RegSub Topic a"b`: "3072", "Publish Topic a*": "3072",
		"RegSub Topic a QMgrName NOWHERE": "3074", "Publish Topic a StreamName OTHER": "3075", "RegSub Topic a QName MISSING": "3076",
		"RegSub Topic a QName " + client.DefaultStream: "3076", "RegSub Topic a StreamName NONE": "3082", "RegSub Topic a RegOpts Pers RegOpts NonPers": "3083",
		"DeregSub Topic a RegOpts DeregAll": "3083", "Publish Topic a PubOpts IsRetainedPub": "3084", "DeletePub Topic a DelOpts All": "3087",
	} {
		b.ask(text, reason)
	}
	b.ask("RegSub Topic a", "3079", client.DefaultStream)
	b.ask("Publish Topic a", "3079", client.ControlQueue)
	want(t, b.Node, deadLetters, "")
}

func TestAFailedCommandNeverBlocksItsQueueAndLosesNoData(t *testing.T) {
	b := newBroker(t)
	b.ask("RegSub Topic t QName A", "")
	b.ask("RegSub Topic u QName B", "")
	b.MQSC("ALTER QL(B) MAXDEPTH(0)")
	b.ask("Publish Topic t Topic u: for both or neither", "2502")
	b.put(client.DefaultStream, client.Text("no header"))
	quiet := b.command("Publish Topic t: quiet")
	quiet.Type, quiet.Report = 8, 2 // A datagram that wants to hear only of a failure.
	b.put(client.DefaultStream, quiet)
	b.expect("A", "t: quiet")
	b.AwaitDepth(deadLetters, 2)
	b.Expect("", "browse "+deadLetters+" --json", 0, `"reason":2502`, `"reason":2334`)

	b.MQSC("ALTER QMGR DEADQ(' ')")
	b.put(client.DefaultStream, client.Text("no header"))
	b.ask("Publish Topic t: after", "")
	b.expect("A", "t: after")
	b.AwaitDepth(client.DefaultStream, 1)
}

func TestAddNameRenamesInOneStep(t *testing.T) {
	b := newBroker(t)
	b.ask("RegSub Topic t QName A", "")
	b.ask("Publish Topic t PubOpts RetainPub: kept", "")
	b.MQSC("DEFINE TOPIC(T) TOPICSTR('t') SUB(DISABLED)")
	b.ask("RegSub Topic t QName A RegOpts AddName SubName NAMED", "")
	b.Stop()
	b.Start()
	b.ask("Publish Topic t: later", "")
	b.expect("A", "t: kept", "t: later")
	if shown := b.MQSC("DIS SUB(*)"); !strings.Contains(shown, "SUB(NAMED)") || strings.Contains(shown, "RFH:") {
		t.Error(shown)
	}
}
