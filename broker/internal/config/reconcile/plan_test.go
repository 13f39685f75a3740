package reconcile

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

var seeds = flag.Int("seeds", 8, "how many random histories to plan and apply")

// The blocks of one row are alternatives for one thing. They are few and refer to each other, so that they often collide.
var randomBlocks = [][]string{
	{`queue "A" {}`, `queue "A" { max_depth = 7 }`, `queue "A" { usage = "XMITQ" }`, `queue "A" { type = "alias" }`, `queue "A" { share = false }`},
	{`queue "B" { description = "b" }`, `queue "B" { cluster = "C" }`, `queue "B" { type = "model" }`},
	{`queue "X" { usage = "XMITQ" }`},
	{`queue "SYSTEM.DEFAULT.LOCAL.QUEUE" { max_depth = 77 }`, `queue "SYSTEM.DEFAULT.LOCAL.QUEUE" { defprty = 3 }`},
	{`queue "SYSTEM.CLUSTER.HOLD.Q" {}`},
	{`queue_manager { deadq = "A" }`, `queue_manager { psmode = "DISABLED" }`, `queue_manager { parent = "QM" }`},
	{sender(""), sender("start = false"), sender("batchsz = 3"), `channel "S" { type = "RCVR" }`},
	{`topic "T" { topicstr = "t" }`, `topic "T" { topicstr = "u" }`, "topic \"T\" {\ntopicstr = \"t\"\ndursub = \"NO\"\n}"},
	{`topic "U" { topicstr = "t" }`, `topic "U" { topicstr = "u" }`},
	{`subscription "D" { topicstr = "t" }`, `subscription "D" { topicobj = "T" }`, "subscription \"D\" {\ntopicstr = \"t\"\ndest = \"A\"\n}"},
	{`cluster "C" {}`},
	{authority(`"put"`), authority(`"get", "inq"`)},
	{rule("NOACCESS"), rule("CHANNEL")},
	{"channel_auth_record {\nprofile = \"*\"\ntype = \"BLOCKUSER\"\nusers = [\"eve\"]\n}"},
}

func authority(rights string) string {
	return "authority_record {\nobject_type = \"QUEUE\"\nprofile = \"A\"\ngroup = \"g\"\nrights = [" + rights + "]\n}\n"
}

func rule(source string) string {
	return "channel_auth_record {\nprofile = \"S\"\ntype = \"ADDRESSMAP\"\naddress = \"*\"\nuser_source = \"" + source + "\"\n}\n"
}

// randomCommands serve for the scripts and for the operator.
var randomCommands = []string{
	"DEFINE QLOCAL(A)", "DEFINE QLOCAL(A) MAXDEPTH(9) REPLACE", "ALTER QLOCAL(A) MAXDEPTH(8)", "DELETE QLOCAL(A)", "DEFINE QALIAS(B)", "DELETE QUEUE(B)",
	"DEFINE QLOCAL(E) LIKE(A)", "ALTER QLOCAL(E) DEFPRTY(2)", "DELETE QLOCAL(E)", "ALTER QLOCAL(B) DESCR('x')", "ALTER QMGR DEADQ(E)",
	"START CHANNEL(S)", "STOP CHANNEL(S)", "DEFINE CHANNEL(R) CHLTYPE(RCVR)", "STOP CHANNEL(R)", "DELETE CHANNEL(R)",
	"DEFINE TOPIC(V) TOPICSTR('t')", "DELETE TOPIC(V)", "DELETE TOPIC(T)", "DEFINE SUB(F) TOPICOBJ(V) DESTCLAS(MANAGED)", "DELETE SUB(F)", "DELETE SUB(D)",
	"SET AUTHREC PROFILE(A) OBJTYPE(QUEUE) GROUP('g') AUTHADD(BROWSE)", "DELETE AUTHREC PROFILE(A) OBJTYPE(QUEUE) GROUP('g')",
	"SET CHLAUTH(S) TYPE(ADDRESSMAP) ADDRESS('*') MCAUSER('ann')", "SET CHLAUTH(S) TYPE(ADDRESSMAP) ADDRESS('*') ACTION(REMOVE)",
	"SET CHLAUTH('*') TYPE(BLOCKUSER) USERLIST('mallory')",
}

func TestThePlanIsWhatAReloadDoes(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{node: newNode(t, fakefs.New()), random: rand.New(rand.NewPCG(uint64(seed), 0)), blocks: make([]string, len(randomBlocks))}
			h.start("")
			for range 12 {
				h.operate()
				h.edit()
				h.reloadAndCheck(h.random.IntN(3) == 0)
			}
		})
	}
}

// history is a node with its present file.
type history struct {
	*node
	random         *rand.Rand
	blocks, script []string
	input          *qmgr.Input
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (h *history) operate() {
	for range h.random.IntN(4) {
		command := pick(h.random, randomCommands)
		h.t.Log("operator:", command, h.admin.RunText(auth.With(h.t.Context(), auth.System), command, 1).Err())
	}
	queue := "A"
	if s := h.config.Topics.Index.ByName(pick(h.random, []string{"D", "F", "none"})); s != nil {
		queue = s.Destination().Queue
	}
	def, _ := h.Catalog.Definition(object.Queues, queue)
	switch choice := h.random.IntN(6); {
	case def.Type() != object.QLocal || object.Usage.Of(def) == object.UsageXmitQ:
	case choice < 2:
		h.Put(queue, qmgrtest.Text("precious"))
	case choice == 2:
		_, _ = h.Catalog.Clear(queue) // It fails while the queue is open.
	case h.input != nil:
		h.input.Close()
		h.input = nil
	case choice == 3 && queue == "A":
		h.input, _ = h.OpenInput(queue, qmgr.InputOptions{})
	}
}

func (h *history) edit() {
	for range 1 + h.random.IntN(5) {
		i := h.random.IntN(len(randomBlocks))
		h.blocks[i] = pick(h.random, append([]string{""}, randomBlocks[i]...))
	}
	for range h.random.IntN(3) {
		if at := h.random.IntN(len(h.script) + 1); at < len(h.script) && h.random.IntN(2) == 0 {
			h.script = slices.Delete(h.script, at, at+1)
		} else {
			h.script = slices.Insert(h.script, at, pick(h.random, randomCommands))
		}
	}
}

func (h *history) messages() (count int) {
	for _, def := range h.Catalog.Definitions(object.Queues) {
		status, _ := h.QueueStatus(def.Name())
		count += status.Depth
	}
	return count
}

func (h *history) reloadAndCheck(force bool) {
	file, messages := strings.Join(h.blocks, "\n"), h.messages()
	h.t.Logf("force %t, file:\n%s\nscript:\n%s", force, file, strings.Join(h.script, "\n"))
	h.t.Log("steps:\n" + strings.Join(h.reload(force, file, h.script...), "\n"))
	if now := h.messages(); now != messages {
		h.t.Fatalf("there were %d messages, and there are %d", messages, now)
	}
	// A step that failed may succeed next time, once a later step has made way for it.
	again := h.config
	again.Force = false
	for _, step := range h.run(Plan, again).Steps {
		hasFailed := func(done client.Step) bool {
			return done.Error != "" && done.Kind == step.Kind && done.Name == step.Name
		}
		if !slices.ContainsFunc(h.applied.Steps, hasFailed) {
			h.t.Fatalf("the plan after the reload has the step %s", step)
		}
	}
}

func (n *node) reloads(force bool, hcl string, want ...string) {
	n.t.Helper()
	n.compare("steps", n.reload(force, hcl), want)
}

func TestForceMakesTheFileWinAndDiscardsNoMessage(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	file := sender("") + "queue \"ALTERED\" { max_depth = 1 }\nqueue \"DELETED\" {}\n" + authority(`"put"`)
	n.start(file + "queue \"FULL\" {}\nqueue \"KEPT\" {}")
	n.operator("ALTER QLOCAL(ALTERED) MAXDEPTH(2) DEFPRTY(2)", "DELETE QLOCAL(DELETED)", "STOP CHANNEL(S)", "ALTER QLOCAL(KEPT) MAXDEPTH(2)", "DEFINE QLOCAL(OWN)",
		"SET AUTHREC PROFILE(A) OBJTYPE(QUEUE) GROUP('g') AUTHADD(GET)")
	n.Put("FULL", qmgrtest.Text("precious"))
	const full = "cannot delete QLOCAL(FULL): it holds messages"
	n.reloads(false, file, full, "cannot delete QLOCAL(KEPT): "+errAltered.Error())
	n.reloads(true, file, full, "delete QLOCAL(KEPT)", "start CHANNEL(S)", "change QLOCAL(ALTERED)", "create QLOCAL(DELETED)",
		"change AUTHREC PROFILE('A') OBJTYPE(QUEUE) GROUP('g')")
	n.has("QLOCAL(ALTERED) DEFPRTY(2) MAXDEPTH(1)", "QLOCAL(DELETED)", "QLOCAL(FULL)", "QLOCAL(OWN)", senderState+" started",
		"SET AUTHREC PROFILE('A') OBJTYPE(QUEUE) GROUP('g') AUTHADD(PUT)")
	n.reloads(true, file, full)
	n.compare("unknown", n.applied.Unknown(), []string{"QLOCAL(ALTERED) has DEFPRTY(2), which the file does not set", "QLOCAL(OWN)"})
}

func TestNoReloadDiscardsASubscriptionsPublications(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(`subscription "D" { topicstr = "t" }`)
	queue := n.config.Topics.Index.ByName("D").Destination().Queue
	n.Put(queue, qmgrtest.Text("precious"))
	testwait.Until(t, func() error {
		if time.Since(n.config.Topics.Index.ByName("D").Created) <= time.Second/10 {
			return errors.New("the subscription is younger than the shortest EXPIRY")
		}
		return nil
	})
	n.reloads(true, "subscription \"D\" {\ntopicstr = \"t\"\nexpiry = 1\n}",
		`cannot change SUB(D): publications wait for the subscription "D", and that EXPIRY would end it at once: get them first`)
	n.reloads(true, "", "cannot delete SUB(D): it holds messages")
	if steps := n.reload(true, "", "DELETE SUB(D)"); len(steps) != 1 || !strings.Contains(steps[0], "deleting it would discard them") {
		t.Errorf("the steps are %q", steps)
	}
	n.Holds(queue, "precious")
}

func TestARemovedClusterBlockIsReportedUntilTheMemberHasLeft(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(`cluster "C" { role = "full" }`)
	const member = "QM is still a member: run ferry leave QM --cluster C, which first moves its messages"
	n.reloads(true, "", "cannot leave cluster C: "+member)
	n.start("")
	n.has("QMGR(QM) REPOS(C)", "CHANNEL(C.QM) CLUSTER(C)")
	n.drifts("cluster C is no longer in the file, but " + member)
	qmgrtest.Must(t, n.config.Clusters.Leave(t.Context(), "C", nil))
	n.drifts()
	n.reloads(false, "", "delete CHANNEL(C.QM)")
	n.has()
}

func TestARemovedBlockOfASystemObjectResetsIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const template = "queue \"SYSTEM.DEFAULT.LOCAL.QUEUE\" { max_depth = 77 }\n"
	n.start(template + `queue "Q" {}`)
	n.reloads(false, `queue "Q" {}`, "change QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE)")
	n.compare("unknown", n.applied.Unknown(), nil)
	n.reloads(false, "", "delete QLOCAL(Q)") // Nobody has altered it, although it differs from the default object.
}

func TestATopicIsDefinedAgainOnceItMakesWayForItsNewString(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	n.start(`topic "T" { topicstr = "t" }`)
	n.reloads(false, `topic "U" { topicstr = "t" }`, "delete TOPIC(T)", "create TOPIC(U)")
	const changed = `topic "U" { topicstr = "u" }`
	n.reloads(false, changed, "cannot change TOPIC(U): the TOPICSTR of TOPIC(U) cannot change: delete the topic, and define it again")
	n.operator("DELETE TOPIC(U)")
	n.reloads(false, changed, "create TOPIC(U)")
}

func TestRecordsFollowTheFileAsObjectsDo(t *testing.T) {
	t.Parallel()
	n := newNode(t, fakefs.New())
	const record, mapping = "AUTHREC PROFILE('A') OBJTYPE(QUEUE) GROUP('g')", "CHLAUTH('S') TYPE(ADDRESSMAP) ADDRESS('*')"
	n.start("")
	n.reloads(false, authority(`"put"`)+rule("NOACCESS"), "create "+record, "create "+mapping)
	n.reloads(false, authority(`"get"`)+rule("NOACCESS"), "change "+record)
	n.operator("SET "+mapping+" MCAUSER('ann') ACTION(REPLACE)", "SET AUTHREC PROFILE(B) OBJTYPE(QUEUE) GROUP('g') AUTHADD(GET)")
	n.reloads(false, authority(`"get"`)+rule("NOACCESS"))
	n.drifts(mapping+" has USERSRC(MAP); the file says USERSRC(NOACCESS)", mapping+" has MCAUSER(ann); the file says MCAUSER()")
	n.reloads(false, "", "delete "+record, "cannot delete "+mapping+": "+errAltered.Error())
	n.start("")
	n.drifts(keptBecause(mapping, errAltered.Error()))
	n.reloads(true, "", "delete "+mapping)
	n.compare("unknown", n.applied.Unknown(), []string{"AUTHREC PROFILE('B') OBJTYPE(QUEUE) GROUP('g')"})
}

func TestALongListIsChangedWithoutUnblockingWhatStays(t *testing.T) {
	t.Parallel()
	file := func(first int, description string) string {
		var users []string
		for i := range auth.MaxBlockedAtOnce + 2 {
			users = append(users, fmt.Sprint("u", first+i))
		}
		return fmt.Sprintf("channel_auth_record {\nprofile = \"*\"\ntype = \"BLOCKUSER\"\ndescription = %q\nusers = [\"%s\"]\n}", description, strings.Join(users, `", "`))
	}
	n := newNode(t, fakefs.New())
	n.start(file(0, "old"))
	for _, command := range ruleCommands(*n.read(file(1, "new")).Records[0].Rule, &n.config.Auth.Rules()[0]) {
		if strings.HasSuffix(command, "(REPLACE)") {
			t.Errorf("a part replaces the whole list: %s", command)
		}
	}
	n.reloads(false, file(1, "new"), "change CHLAUTH('*') TYPE(BLOCKUSER)")
	n.drifts()
}
