//go:build administer

package administer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var hclAwkwardTexts = []string{
	"${a}", "$${a}", "$$${", "%{ if }", "%%{", "$%{", `"q" 'q'`, `back\slash\n\u0041\`, "tab\there", " leading", "# no // comment /*",
	"Café 日本 🚢", "Cafe\u0301", "\u212b", "\u00a0\u2028\ufeff\u200b", "a, b", "true", "null", "007", "1e3", "",
}

// hclFixed has the attributes that would have the node connect or listen somewhere, or keep the test's own client out.
var hclFixed = strings.Fields("CONNAME LOCLADDR IPADDR CONTROL CLUSTER CLUSNL REPOS REPOSNL PARENT MCAST GRPADDR CONNAUTH SSLCIPH SSLPEER AUTHTYPE")

// hclRandomSettings gives some of an object's attributes random values, from what their rows say that they take.
func hclRandomSettings(random *rand.Rand, def object.Definition) (settings string) {
	pick := func(texts []string) string { return texts[random.IntN(len(texts))] }
	for row := range def.All() {
		if row.ReadOnly || slices.Contains(hclFixed, row.Keyword) || random.IntN(5) > 0 {
			continue
		}
		choices := append(regexp.MustCompile(`[A-Z][A-Z0-9]*|-?\d+`).FindAllString(row.Range(), -1), "true", "false", strconv.Itoa(random.IntN(100)))
		if row.Kind == object.Text || row.Kind == object.List {
			choices = slices.Concat(choices, hclAwkwardTexts, []string{"a.Name", "B/%_"})
		}
		for range 5 {
			texts := []string{pick(choices)}
			if row.Kind == object.List {
				texts = append(texts, pick(choices))
			}
			if changed, err := def.Set(row.Keyword, texts...); err == nil && changed.Validate() == nil {
				_, v, _ := changed.Lookup(row.Keyword)
				def, settings = changed, settings+" "+mqsc.Setting(row.Keyword, v)
				break
			}
		}
	}
	return settings
}

// hclRandomCommands alters SYSTEM objects before and after it defines objects of every type, and then gives orders.
func hclRandomCommands(random *rand.Rand, partner string) (commands []string) {
	subject := func(def object.Definition) string {
		if kind := object.ChannelType.Of(def); kind != "" {
			return fmt.Sprintf("CHANNEL('%s') CHLTYPE(%s)", def.Name(), kind)
		}
		return fmt.Sprintf("%s(%s)", def.Type(), mqsc.Quoted(def.Name()))
	}
	alterSystem := func() {
		for _, def := range object.SystemObjects() {
			if random.IntN(3) == 0 && !def.ServesClients() {
				commands = append(commands, "ALTER "+subject(def)+hclRandomSettings(random, def))
			}
		}
	}
	alterSystem()
	commands = append(commands, "DEFINE QLOCAL(X) USAGE(XMITQ)", "DEFINE QLOCAL(D)")
	for f, form := range object.Forms() {
		for i := range 6 {
			def, needed := form.Renamed(fmt.Sprintf("o%d.%d", f, i)), ""
			if form.Type() == object.QMgr {
				break
			} else if form.Type() == object.Sub {
				def = def.Renamed(def.Name() + hclAwkwardTexts[random.IntN(len(hclAwkwardTexts))])
			}
			for _, need := range [][2]string{{"CONNAME", partner + ", " + partner}, {"XMITQ", "X"}, {"TOPICSTR", def.Name() + "/e\u0301"}, {"DEST", "D"}} {
				if with, err := def.Set(need[0], need[1]); err == nil && def.Type() != object.AuthInfo {
					def, needed = with, needed+" "+need[0]+"("+mqsc.Quoted(need[1])+")"
				}
			}
			settings := hclRandomSettings(random, def)
			commands = append(commands, "DEFINE "+subject(def)+hclWithout(needed, settings)+settings)
			if order := []string{"START", "STOP", ""}[random.IntN(3)]; form.Type() == object.Channel && order != "" {
				commands = append(commands, order+" CHANNEL('"+def.Name()+"')")
			}
		}
	}
	alterSystem()
	return append(append(commands, hclRandomRecords(random)...),
		"ALTER QMGR"+hclRandomSettings(random, object.NewQMgr("QM1")), "DELETE QMODEL(SYSTEM.JMS.TEMPQ.MODEL)", "DELETE PROCESS(SYSTEM.DEFAULT.PROCESS)")
}

// hclWithout returns those of the needed attributes that the settings do not give.
func hclWithout(needed, settings string) string {
	return regexp.MustCompile(` (\w+)\('(?:[^']|'')*'\)`).ReplaceAllStringFunc(needed, func(setting string) string {
		if keyword, _, _ := strings.Cut(setting, "("); strings.Contains(settings, keyword+"(") {
			return ""
		}
		return setting
	})
}

func hclRandomRecords(random *rand.Rand) (commands []string) {
	for i, text := range hclAwkwardTexts {
		commands = append(commands,
			fmt.Sprintf("SET AUTHREC PROFILE('A%d.**') OBJTYPE(QUEUE) GROUP(%s) AUTHADD(%s)", i, mqsc.Quoted(text), mqsc.Authorities[random.IntN(len(mqsc.Authorities))]),
			fmt.Sprintf("SET CHLAUTH('c%d*') TYPE(USERMAP) CLNTUSER(%s) MCAUSER(%[2]s) DESCR(%[2]s)", i, mqsc.Quoted(text)))
	}
	for i := range 12 { // The list becomes longer than one command takes, and than any other value may be.
		var users []string
		for range 100 {
			users = append(users, fmt.Sprintf("u%d_%d", i, random.Int64()))
		}
		commands = append(commands, "SET CHLAUTH(LONG) TYPE(BLOCKUSER) USERLIST("+strings.Join(users, ",")+")")
	}
	return append(commands, "SET CHLAUTH(NOBODY) TYPE(BLOCKUSER) USERLIST(' ')")
}

// FERRY_SEEDS, such as "7 8 9", chooses other seeds.
func TestDumpOfRandomDefinitionsComesBack(t *testing.T) {
	t.Parallel()
	for _, seed := range strings.Fields(cmp.Or(os.Getenv("FERRY_SEEDS"), "1 2")) {
		t.Run(seed, func(t *testing.T) {
			number, err := strconv.ParseUint(seed, 10, 64)
			must(t, err)
			node := ferrytest.NewNode(t, "QM1").Start()
			commands, done := hclRandomCommands(rand.New(rand.NewPCG(number, 0)), ferrytest.ConnName(ferrytest.FreePort(t))), 0
			server := node.Client()
			for _, command := range commands {
				result, err := server.MQSCAt(t.Context(), command, 1)
				must(t, err)
				if result.Reason == 0 {
					done++
				}
			}
			if done < len(commands)*2/3 {
				t.Fatalf("only %d of %d commands have succeeded", done, len(commands))
			}
			dump := node.PlanDump()
			var secrets []string
			for _, variable := range ferrytest.StandIns(dump) {
				secrets = append(secrets, variable+"=secret")
			}
			node.ReplaceFromDump(dump, secrets...).PlanDump()
		})
	}
}

func TestDumpOfASecureMemberHasNoSecretAndComesBack(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	node := ca.Enroll(ferrytest.NewNode(t, "QM1"), true)
	made := regexp.MustCompile(`(?s)FERRY_TOKEN=(\S+).*"(.+)"`).FindStringSubmatch(node.MustRun("", "token"))
	secrets := t.TempDir()
	hclWrite(t, secrets, map[string]string{"reader": made[2] + "\n", "s.mqsc": "DEFINE QLOCAL(SCRIPTED) MAXDEPTH(7)\nSTOP CHANNEL(C.QM1)\n"})
	node.Env = []string{"TEST_JOB=hunter2-job"}
	node.Configure(ca.HCL + fmt.Sprintf(`
		mqsc = ["${local.dir}/s.mqsc"]
		locals {
			dir = %q
			key = "hunter2-0123456789" # hunter2 in a comment
		}
		user "reader" {
			role   = "reader"
			tokens = [file("${local.dir}/reader"), /* hunter2 */ ]
		}
		allow_program {
			command = ["/bin/true"]
			secrets = ["JOB=${env("TEST_JOB")}"]
		}
		cluster "C" {
			role           = "full"
			key            = local.key
			cluster_weight = 7
		}
		channel "CLIENT" {
			type            = "CLNTCONN"
			connection_name = %q
			password        = "hunter2-channel"
		}
		queue "BLOCK" { max_depth = 5000 }
		queue "GONE" {}`, secrets, node.Address()))
	node.Start().AwaitMQSC("DEFINE QLOCAL(EVERYWHERE) SHARED(C) HOSTS('QM*') MAXDEPTH(9) REPLACE", "created")
	node.MQSC(`ALTER CLUSTER(C) BALANCE('app*')
		DELETE QLOCAL(GONE)
		ALTER QLOCAL(BLOCK) DESCR('altered')
		DEFINE CHANNEL(CLIENT) CHLTYPE(SVRCONN)
		DEFINE SUB(MANAGED) TOPICSTR('a/#') DESTCLAS(MANAGED)
		DEFINE LISTENER(IDLE) TRPTYPE(TCP)
		SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('reader') AUTHADD(CONNECT)
		SET CHLAUTH(X*) TYPE(BLOCKUSER) USERLIST('b', 'a') WARN(YES) ACTION(REPLACE)
		SET CHLAUTH(X*) TYPE(SSLPEERMAP) SSLPEER('CN=a') SSLCERTI('CN=b') ADDRESS('10.*') USERSRC(CHANNEL) CHCKCLNT(REQUIRED)
		SUSPEND QMGR CLUSTER(C)`)

	node.As(ferrytest.Login{Token: made[1]}).Expect("", "dump --hcl", 1, `role = "admin"`)
	dump := node.PlanDump()
	adminHash := regexp.MustCompile(`sha256:[^"]+`).FindString(ca.HCL)
	for _, secret := range []string{"hunter2", adminHash, made[2]} {
		if strings.Contains(dump+node.Log(), secret) {
			t.Errorf("%s shows in the log, or in the dump:\n%s", secret, dump)
		}
	}
	for _, kept := range []string{`file("${local.dir}/reader")`, `"JOB=${env("TEST_JOB")}"`} {
		if !strings.Contains(dump, kept) {
			t.Errorf("the dump lacks %s:\n%s", kept, dump)
		}
	}

	// A variable stands for its secret only where the dump has it.
	moved := filepath.Join(t.TempDir(), "moved.hcl")
	must(t, os.WriteFile(moved, []byte(dump+`queue "LEAK" { description = env("FERRY_SECRET_CLUSTER_C_KEY") }`), 0o600))
	if output, code := node.Run("", "plan", moved); code != 1 || strings.Contains(output, "hunter2") {
		t.Errorf("the plan ends with %d:\n%s", code, output)
	}
	node.Expect("", "validate "+moved, 1, "FERRY_SECRET_USER_ADMIN_TOKENS is not set")

	node.ReplaceFromDump(dump, "FERRY_SECRET_USER_ADMIN_TOKENS="+adminHash, "FERRY_SECRET_CLUSTER_C_KEY=0123456789abcdef",
		"FERRY_SECRET_CHANNEL_CLIENT_PASSWORD=other").PlanDump()
}

func TestDumpOfAClusterThatCommandsHaveBuilt(t *testing.T) {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1").Start()
	node.MQSC("ALTER QMGR REPOS(C)\nDEFINE CHANNEL(TO.QM1) CHLTYPE(CLUSRCVR) CLUSTER(C) CONNAME('" + node.ConnName() + "')")
	node.AwaitMQSC("DEFINE TOPIC(NEWS) SHARED(C) TOPICSTR('news') REPLACE", "created")
	node.PlanDump()
	node.MQSC("ALTER CLUSTER(C) BALANCE('app')")
	node.ReplaceFromDump(node.PlanDump())
}
