package queuemanager

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// scrambler gives objects random attributes. It sends them as JSON, so it shares no quoting with the dump.
type scrambler struct {
	t      *testing.T
	node   *ferrytest.Node
	random *rand.Rand
}

var awkwardTexts = []string{"é", "日本", "'", "''", " ", "\t", ",", "(", ")", "+", "-", " +", ";", "*", "#", `"`, "\u00a0", "\u2028", "a", "Z", "END"}

func (s scrambler) pick(choices []string) string { return choices[s.random.IntN(len(choices))] }

// randomValue returns a value that the attribute is likely to accept.
func (s scrambler) randomValue(a *object.Attribute) []string {
	limits := strings.Fields(strings.ReplaceAll(a.Range(), ",", ""))
	one := func() string {
		switch {
		case a.Kind == object.Flag:
			return s.pick([]string{"YES", "NO"})
		case a.Kind != object.Text && !strings.Contains(a.Range(), "up to"):
			return s.pick(limits)
		case strings.Contains(a.Range(), "name"):
			return s.pick([]string{"", "lower.case", "UPPER/%_", strings.Repeat("n", object.MaxNameLength)})
		}
		text := ""
		for range s.random.IntN(12) {
			text += s.pick(awkwardTexts)
		}
		return text
	}
	texts := []string{one()}
	for a.Kind == object.List && len(texts) < 256 && s.random.IntN(4) > 0 {
		texts = append(texts, one())
	}
	return texts
}

func commandType(def object.Definition) string {
	objectType, _, _ := strings.Cut(def.String(), "(")
	return objectType
}

// scramble defines or replaces an object. It leaves alone what would make the node call an unknown address or join a cluster,
// and what needs TLS.
func (s scrambler) scramble(def object.Definition) {
	s.t.Helper()
	request := map[string]any{"type": "runCommandJSON", "command": "ALTER", "qualifier": commandType(def)}
	parameters := map[string][]string{}
	if def.Type() != object.QMgr {
		request["command"], request["name"], parameters["REPLACE"] = "DEFINE", def.Name(), []string{"YES"}
	}
	for a, v := range def.All() {
		switch texts := s.randomValue(a); {
		case a.Keyword == "CHLTYPE":
			parameters[a.Keyword] = v.Items()
		case a.Keyword == "CONNAME":
			parameters[a.Keyword] = []string{fmt.Sprintf("127.0.0.1(%d)", s.node.Port)}
		case a.Keyword == "XMITQ":
			parameters[a.Keyword] = []string{"xmit"}
		case a.Keyword == "DESTCLAS" || a.Keyword == "AUTHTYPE": // IDPWLDAP needs an ldap block.
			parameters[a.Keyword] = v.Items()
		case a.Keyword == "TOPICSTR" || a.Keyword == "DEST":
			parameters[a.Keyword] = []string{def.Name()}
		case a.ReadOnly || a.Secret || slices.Contains([]string{"TOPICOBJ", "SELECTOR", "EXPIRY", "PSMODE", "PARENT", "CLUSTER", "CLUSNL", "REPOS", "REPOSNL", "IPADDR", "LOCLADDR", "SSLCIPH", "SSLPEER"}, a.Keyword):
		case s.random.IntN(4) == 0:
			parameters[a.Keyword] = a.Default.Items()
		default:
			if _, err := def.Set(a.Keyword, texts...); err == nil && s.random.IntN(3) > 0 {
				parameters[a.Keyword] = texts
			}
		}
	}
	request["parameters"] = parameters
	body, _ := json.Marshal(request)
	post, _ := http.NewRequest(http.MethodPost, s.node.URL()+"/ibmmq/rest/v2/admin/action/qmgr/"+s.node.Name+"/mqsc", bytes.NewReader(body))
	post.Header.Set("Ferry-CSRF", "1")
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	var reply map[string]any
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || reply["overallCompletionCode"] != 0.0 {
		s.t.Fatalf("%s\ngave %v, %v", body, reply, err)
	}
}

// scrambleAll changes each template between two objects that are made from it.
func (s scrambler) scrambleAll() {
	for i, form := range object.Forms() {
		s.scramble(form.Renamed(fmt.Sprint("BEFORE.", i)))
		s.scramble(form)
		s.scramble(form.Renamed(fmt.Sprint("after/%", i)))
	}
}

// displayed returns every object as DISPLAY shows it, without the ids, dates and times.
func displayed(t *testing.T, node *ferrytest.Node) map[string]any {
	t.Helper()
	all := map[string]any{}
	for _, form := range object.Forms() {
		objectType, command := commandType(form), "DISPLAY QMGR ALL"
		if form.Type() != object.QMgr {
			command = "DISPLAY " + objectType + "(*) ALL"
		}
		result, err := node.Client().MQSC(t.Context(), command)
		if err != nil || len(result.Objects) == 0 {
			t.Fatalf("%s: %v, %v", command, result.Text, err)
		}
		for i, found := range result.Objects {
			maps.DeleteFunc(found, func(key string, _ any) bool {
				return key == "qmid" || key == "subid" || strings.HasSuffix(key, "date") || strings.HasSuffix(key, "time")
			})
			all[fmt.Sprint(objectType, " ", i)] = found
		}
	}
	return all
}

func expectDisplayed(t *testing.T, when string, node *ferrytest.Node, want map[string]any) {
	t.Helper()
	got := displayed(t, node)
	for key := range want {
		if !reflect.DeepEqual(got[key], want[key]) {
			t.Fatalf("%s, %s is\n%#v\nand not\n%#v", when, key, got[key], want[key])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s, there are %d objects and not %d", when, len(got), len(want))
	}
}

func TestDumpOfRandomDefinitionsLoadsBack(t *testing.T) {
	t.Parallel()
	source, fresh := ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM1").Start()
	s := scrambler{t, source, rand.New(rand.NewPCG(1, 2))}
	s.scrambleAll()
	source.MQSC("DELETE QLOCAL(SYSTEM.DEFAULT.INITIATION.QUEUE)\nDELETE QALIAS(SYSTEM.DEFAULT.ALIAS.QUEUE)")
	want := displayed(t, source)
	full, brief := source.MustRun("", "dump"), source.MustRun("", "dump", "--brief")

	fresh.MQSC(brief)
	expectDisplayed(t, "after the brief dump on a new queue manager", fresh, want)
	if again := fresh.MustRun("", "dump"); again != full {
		t.Errorf("the copy's dump is\n%s\nand not\n%s", again, full)
	}
	source.MQSC(brief)
	expectDisplayed(t, "after the brief dump on the same queue manager", source, want)

	s.scrambleAll()
	if reflect.DeepEqual(displayed(t, source), want) {
		t.Fatal("scrambling changed nothing")
	}
	source.MQSC(full)
	expectDisplayed(t, "after the full dump over later changes", source, want)
}

func TestDumpKeepsStartsAndStopsAndLeavesOutSecretsAndTemporaryQueues(t *testing.T) {
	t.Parallel()
	source, fresh := ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM1").Start()
	if brief := source.MustRun("", "dump", "--brief"); strings.Count(brief, "\n") != 1 {
		t.Errorf("the brief dump of a new queue manager is more than its heading:\n%s", brief)
	}
	source.MQSC(fmt.Sprintf(`DEF QL(X) USAGE(XMITQ)
DEF QL(KEPT)
DEF CHL('out') CHLTYPE(SDR) XMITQ(X) CONNAME('127.0.0.1(%[1]d)') PASSWORD('hunter2')
DEF CHL(IN) CHLTYPE(RCVR)
ALTER QMGR REPOS(C)
DEF CHL(TO.QM1) CHLTYPE(CLUSRCVR) CLUSTER(C) CONNAME('127.0.0.1(%[1]d)')
START CHL('out')
STOP CHL(IN)
SUSPEND QMGR CLUSTER(C) MODE(FORCE)`, source.Port))
	source.MustRun("precious\n", "put", "KEPT")
	temporary := openTemporaryQueue(t, source)

	dump := source.MustRun("", "dump")
	commands := "STOP CHANNEL('IN') IGNSTATE(YES)\nSUSPEND QMGR CLUSTER('C') MODE(FORCE)\nSTART CHANNEL('out') IGNSTATE(YES)\n"
	if !strings.HasSuffix(dump, commands) || !strings.Contains(dump, "* PASSWORD is secret") ||
		strings.Contains(dump, "hunter2") || strings.Contains(dump, temporary) {
		t.Errorf("with the temporary queue %s, the dump is\n%s", temporary, dump)
	}
	if plain := source.MustRun("", "dump", "--definitions-only"); strings.Contains(plain, "START CHANNEL") || !strings.HasPrefix(dump, plain) {
		t.Errorf("--definitions-only gives\n%s", plain)
	}
	source.MQSC(dump)
	if depth := source.Depth("KEPT"); depth != 1 {
		t.Errorf("loading the dump left %d messages", depth)
	}
	fresh.MQSC(dump)
	if again := fresh.MustRun("", "dump"); again != source.MustRun("", "dump") || !strings.HasSuffix(again, commands) {
		t.Errorf("the copy's dump is\n%s", again)
	}
}

func TestDumpLeavesOutBacklogs(t *testing.T) {
	t.Parallel()
	member, repository := ferrytest.NewNode(t, "QM1").Start(), ferrytest.NewNode(t, "QM2").Start()
	const channel = "DEF CHL(TO.%s) CHLTYPE(%s) CLUSTER(C) CONNAME('127.0.0.1(%d)')\n"
	repository.MQSC("ALTER QMGR REPOS(C)\n" + fmt.Sprintf(channel, "QM2", "CLUSRCVR", repository.Port))
	member.MQSC(fmt.Sprintf(channel+channel, "QM1", "CLUSRCVR", member.Port, "QM2", "CLUSSDR", repository.Port))
	const backlog = "SYSTEM.CLUSTER.TRANSMIT.TO.QM2"
	testwait.Until(t, func() error {
		_, err := member.Client().Queue(t.Context(), backlog)
		return err
	})
	dump := member.MustRun("", "dump", "--brief")
	if strings.Contains(dump, backlog) || !strings.Contains(dump, "CHANNEL('TO.QM2') CHLTYPE(CLUSSDR)") {
		t.Errorf("the dump is\n%s", dump)
	}
	member.MQSC(dump)
}

func openTemporaryQueue(t *testing.T, node *ferrytest.Node) string {
	t.Helper()
	receiver, err := node.AMQPSession().NewReceiver(t.Context(), "", &amqp.ReceiverOptions{DynamicAddress: true})
	must(t, err)
	name, _, _ := strings.Cut(receiver.Address(), "@")
	node.MQSC("DISPLAY QLOCAL('" + name + "')")
	return name
}
