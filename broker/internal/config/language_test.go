package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/ops/export"
)

// inDirectory makes the working directory one that has the directory d with those files.
func inDirectory(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	succeed(t, os.Mkdir("d", 0o700))
	for name, text := range files {
		succeed(t, os.MkdirAll(filepath.Dir(filepath.Join("d", name)), 0o700))
		succeed(t, os.WriteFile(filepath.Join("d", name), []byte(text), 0o600))
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// given writes the named object as its block and its model define it.
func given(f *File, name string) string {
	for _, o := range f.Objects("QM") {
		if o.Definition.Name() == name {
			words := []string{o.Definition.TypeLabel()}
			for _, keyword := range slices.Sorted(slices.Values(o.Given)) {
				row, v, _ := o.Definition.Lookup(keyword)
				words = append(words, row.Format(v))
			}
			return strings.Join(words, " ")
		}
	}
	return ""
}

func TestADirectoryAsKubernetesMountsIt(t *testing.T) {
	inDirectory(t, map[string]string{
		"..2026/b.hcl": "mqsc = \"s.mqsc\"\nqueue \"B\" {}", "a.HCL": `queue "A" {}`, "off.hcl": "# Nothing for now.", "s.mqsc": "DEFINE QLOCAL(S)",
		".a.hcl": "?", "a.hcl~": "?", "#a.hcl#": "?", "a.hcl.bak": "?", "sub.hcl/c.hcl": "?",
	})
	for link, target := range map[string]string{"d/..data": "..2026", "d/b.hcl": "..data/b.hcl", "d/.#b.hcl": "nowhere"} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	f, err := Read("d/")
	succeed(t, err)
	if len(f.Files) != 3 || given(f, "A") == "" || given(f, "B") == "" || len(f.Commands) != 1 || filepath.Base(f.Allowed.Dir) != "d" {
		t.Errorf("read %q, with %d commands, in %s", f.Files, len(f.Commands), f.Allowed.Dir)
	}
	succeed(t, os.Remove("d/..data"))
	if _, err := Read("d"); err == nil || !strings.Contains(err.Error(), "b.hcl") {
		t.Errorf("with a link that leads nowhere: %v", err)
	}
}

func TestFaultsOfADirectory(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{`name = "A"`, "\nname = \"B\"", "d/b.hcl:2:1: name is also set at d/a.hcl:1:1"},
		{`queue "Q" {}`, `queue "Q" {}`, "d/b.hcl:1:7: the queue Q is also defined at d/a.hcl:1:7"},
		{`tls {}`, `tls {}`, "d/b.hcl:1:1: there is a tls block at d/a.hcl:1:1"},
		{`user "u" {}`, `user "u" {}`, `d/b.hcl:1:6: the user "u" has a block at d/a.hcl:1:6`},
		{`cluster "C" {}`, `cluster "C" {}`, "d/b.hcl:1:9: the cluster C has a block at d/a.hcl:1:9"},
		{"tls {}\nlocals { a = 1 }", `locals { a = 1 }`, "d/b.hcl:1:10: the local a is also defined at d/a.hcl:2:10"},
		{`tls {}`, " \n", "d/b.hcl:1:1: the file is empty"},
		{`# a`, `locals { a = 1 }`, "d/a.hcl:1:1: the file is empty"},
		{`tls {}`, `queue "Q" {`, "d/b.hcl:1:11: Unclosed"},
	} {
		inDirectory(t, map[string]string{"a.hcl": c.a, "b.hcl": c.b})
		f, err := Read("d")
		if err == nil {
			err = f.CheckDuplicates("QM")
		}
		if err == nil || !strings.HasPrefix(filepath.ToSlash(err.Error()), c.want) {
			t.Errorf("%s and %s: got %v, want %s", c.a, c.b, err, c.want)
		}
	}
	inDirectory(t, map[string]string{"a.txt": "tls {}"})
	if _, err := Read("d"); err == nil || !strings.Contains(err.Error(), "has no file") {
		t.Errorf("without a file: %v", err)
	}
	for source, want := range map[manyFiles]string{{count: maxFiles + 1}: "the limit is 1000", {oneText(strings.Repeat(" ", maxFileSize)), 5}: "limit of 16 MiB"} {
		if _, err := ReadFrom("d", source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %d files: %v", source.count, err)
		}
	}
}

type manyFiles struct {
	oneText
	count int
}

func (m manyFiles) Files(string) ([]string, error) {
	return slices.Repeat([]string{"d/a.hcl"}, m.count), nil
}

func TestMovingBlocksChangesNothing(t *testing.T) {
	const a = "queue \"A\" {}\nallow_output { file = \"a\" }\nallow_program { command = [\"/a\"] }\ntrigger_monitor { queue = \"A\" }\n"
	b := strings.NewReplacer(`"A"`, `"B"`, `a"`, `b"`).Replace(a)
	inDirectory(t, map[string]string{"1.hcl": b, "2.hcl": a, "one": a + b, "other": a})
	var files []*File
	for _, path := range []string{"d", "d/one", "d/other"} {
		f, err := Read(path)
		succeed(t, err)
		files = append(files, f)
	}
	if digest := files[0].ContentDigest("QM"); digest != files[1].ContentDigest("QM") || digest == files[2].ContentDigest("QM") {
		t.Error("the digest must follow the blocks, and not their order")
	}
	if !reflect.DeepEqual(files[0].StartOnly, files[1].StartOnly) {
		t.Errorf("%+v differs from %+v", files[0].StartOnly, files[1].StartOnly)
	}
}

func TestLocalsAndLike(t *testing.T) {
	f, err := ReadFrom("n.hcl", oneText(`
		queue "C" {
			like        = "B"
			description = "${local.stage}: ${local["sizes"].small}"
		}
		queue "B" {
			like = "A"
			put  = false
		}
		queue "A" {
			type        = "model"
			max_depth   = local.sizes[local.stage] * 2 + local.one
			description = "A"
		}
		locals { sizes = { small = local.one, test = 10 } }
		locals {
			one    = 1
			stage  = env("STAGE", "test")
			names  = ["X", "Y"]
			unused = file("absent")
			all    = { a = "h:1", b = "h:2", c = "h:3" }
		}
		namelist "N" { names = [local.names, "Z"] }
		replication {
			instance  = "a"
			instances = local.all
		}
		queue "SYSTEM.DEFAULT.LOCAL.QUEUE" { default_priority = 5 }
		queue "DEAD" { like = "SYSTEM.DEAD.LETTER.QUEUE" }
		queue "PLAIN" { like = "SYSTEM.DEFAULT.LOCAL.QUEUE" }
		queue "ALIAS" { like = "SYSTEM.DEFAULT.ALIAS.QUEUE" }
		subscription "S" { topic_string = "a" }
		subscription "T" {
			like        = "S"
			destination = "PLAIN"
		}
		channel "SDR" {
			type               = "SDR"
			start              = false
			connection_name    = "h:1"
			transmission_queue = "X"
		}
		channel "NEXT" { like = "SDR" }`))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"C": "QMODEL DESCR(test: 1) MAXDEPTH(21) PUT(DISABLED)", "N": "NAMELIST NAMES(X,Y,Z)", "PLAIN": "QLOCAL DEFPRTY(5)", "ALIAS": "QALIAS",
		"DEAD": "QLOCAL DEFPRTY(0) DESCR(Messages that could not be delivered) MAXDEPTH(999999999) MAXMSGL(104857600)",
		"T":    "SUB DEST(PLAIN) TOPICSTR(a)", "NEXT": "CHLTYPE(SDR) CONNAME(h(1)) XMITQ(X)",
	} {
		if got := given(f, name); got != want {
			t.Errorf("%s is %s, not %s", name, got, want)
		}
	}
	if len(f.Replication.Instances) != 3 || !f.objects[len(f.objects)-1].Start {
		t.Errorf("the instances are %v, or the last channel does not start", f.Replication.Instances)
	}
}

func TestRecordBlocks(t *testing.T) {
	f, err := ReadFrom("n.hcl", oneText(`
		authority_record {
			object_type = "qmgr"
			principal   = ["a", "B"]
			group       = "g"
			authadd     = ["connect", "PUT"]
		}
		channel_auth_record {
			profile    = "TO.*"
			type       = "sslpeermap"
			tls_peer   = "CN=a"
			address    = "10.*"
			mcauser    = "app"
			warn       = true
		}`))
	succeed(t, err)
	var got []string
	for _, record := range f.Records {
		got = append(got, record.Command())
	}
	const authority = "SET AUTHREC PROFILE('self') OBJTYPE(QMGR) %s AUTHADD(CONNECT)"
	want := []string{
		fmt.Sprintf(authority, "PRINCIPAL('a')"), fmt.Sprintf(authority, "PRINCIPAL('B')"), fmt.Sprintf(authority, "GROUP('g')"),
		"SET CHLAUTH('TO.*') TYPE(SSLPEERMAP) SSLPEER('CN=a') ADDRESS('10.*') USERSRC('MAP') MCAUSER('app') WARN(YES) ACTION(REPLACE)",
	}
	if !slices.Equal(got, want) || len(f.Warnings) != 1 || !strings.Contains(f.Warnings[0], "PUT means nothing") {
		t.Errorf("got %q, with the warnings %q", got, f.Warnings)
	}
}

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`env("TEST_UNSET", "3") * 2`: "6", `env("TEST_UNSET", "3") > 2 ? "a" : "b"`: "a", `{ "12e345" = "a" }["12e345"]`: "a",
		`env("TEST_UNSET", null)[*]`: "", `[{ a = [1] }, { a = [2] }][*].a[0]`: "1 2", `[{ a = 1 }].*.a`: "1",
		`"e\u0301"`: "\u00e9", `[verbatim("e\u0301"), verbatim("")]`: "e\u0301 ",
		"[" + strings.Repeat(`"a",`, 3000) + "]": strings.TrimSpace(strings.Repeat("a ", 3000)),
	} {
		f, err := ReadFrom("n.hcl", oneText("http_hosts = "+expression))
		if err != nil || strings.Join(f.HTTPHosts, " ") != want {
			t.Errorf("%.60s is not %.60q: %v", expression, want, err)
		}
	}
	f, err := ReadFrom("n.hcl", oneText(`
		locals { exact = verbatim("a(1), b(2)") }
		cluster "A" { connection_name = "\u0061:1, b:2" }
		cluster "B" { connection_name = local.exact }`))
	succeed(t, err)
	if a, b := given(f, "A.QM"), given(f, "B.QM"); !strings.Contains(a, "a(1),b(2)") || !strings.Contains(b, "a(1), b(2)") {
		t.Errorf("only verbatim may keep a CONNAME from being tidied: %s and %s", a, b)
	}
}

// chainOf writes count entries, each of which may name its own number and the one before.
func chainOf(count int, format string) (text string) {
	for i := 1; i <= count; i++ {
		text += fmt.Sprintf(format+"\n", i, i-1)
	}
	return text
}

func TestFaultsOfLocalsLikeAndRecords(t *testing.T) {
	t.Chdir(t.TempDir())
	block := func(kind string, settings ...string) string {
		return kind + " {\n" + strings.Join(settings, "\n") + "\n}\n"
	}
	locals := func(entries ...string) string { return block("locals", entries...) + "tls {}\n" }
	authority := func(settings ...string) string {
		return block("authority_record", append(settings, `object_type = "queue"`, `group = "g"`)...)
	}
	rule := func(settings ...string) string {
		return block("channel_auth_record", append(settings, `profile = "C"`)...)
	}
	big := fmt.Sprintf("a0 = %q", strings.Repeat("x", 200<<10))
	for _, c := range []struct{ text, want string }{
		{locals("a = local.b", "b = local.a") + "name = local.a", "2:1: local.a depends on itself: local.a uses local.b uses local.a"},
		{locals("depth = 1") + "name = local.dept", `5:8: there is no local "dept"; did you mean depth?`},
		{locals(`a = env("TEST_UNSET")`) + "name = local.a\ndata = local.a", `2:5: the environment variable "TEST_UNSET" is not set`},
		{locals(`a = upper("a")`), `there is no function "upper"`},
		{`name = var.a`, "write local.NAME"},
		{`name = local["${"a"}b"]`, `"local" is not a value`},
		{`name = [[1]][*][env("TEST_UNSET", 0)]`, "may follow [*]"},
		{`name = [[1]][*][*]`, "may follow [*]"},
		{`name = [1][1e600000000]`, "index is out of range"},
		{`name = [1][env("TEST_UNSET", "1e600000000")]`, "index is out of range"},
		{`name = "1e99999999" >= 1`, "out of range"},
		{`name = "a" + "b"`, "join texts as in"},
		{`name = verbatim(env("A"))`, "verbatim takes one plain text"},
		{`name = queue.A`, "write the object's name in double quotes"},
		// The limit is passed in a result that is not chosen, and the blocks after it must not be dropped in silence.
		{locals("a = [["+strings.Repeat("1,", 1900)+"]]", chainOf(18, "b%d = true ? null : local.a # %d")), "limit of 64 MiB"},
		{"mqsc = <<E\na\nb\nE\n", "mqsc takes the path of a file, and not its text"},
		{`tls { key = "a\nb" }`, "key takes the path of a file, and not its text"},
		{locals(`a = "1e99999999"`, "b = local.a * 2"), "out of range"},
		{locals(`a = ["1e99999999"]`) + `name = local.a[env("TEST_UNSET", 0)] * 2`, "out of range"},
		{locals("a0 = 10", chainOf(30, "a%d = local.a%d * local.a%[2]d")), "out of range"},
		{locals(`a0 = "x"`, chainOf(30, `a%d = "${local.a%d}${local.a%[2]d}"`)), "limit of 256 KiB"},
		{locals(`a0 = []`, chainOf(30, `a%d = [local.a%d, local.a%[2]d]`)), "limit of 256 KiB"},
		{locals(big, chainOf(1000, "b%d = local.a0 # %d")), "limit of 64 MiB"},
		{locals("a0 = 1", chainOf(32, "a%d = local.a%d")), "chain of more than 32"},
		{locals(chainOf(32, "a%[2]d = local.a%[1]d"), "a32 = 1"), "chain of more than 32"},

		{`queue "A" { like = "A" }`, "1:20: the queue A is like itself"},
		{"queue \"A\" { like = \"B\" }\nqueue \"B\" { like = \"A\" }", "2:20: the queue A is like itself: A is like B is like A"},
		{"queue \"A\" { like = \"MODELL\" }\nqueue \"MODEL\" {}", "did you mean MODEL?"},
		{`queue "A" { like = "ZZZ" }`, "if an operator has defined it"},
		{"mqsc = \"s.mqsc\"\nqueue \"A\" { like = \"SCRIPTED\" }", "only by the command at s.mqsc:1:1"},
		{block(`queue "A"`, `like = "B"`, `type = "alias"`) + `queue "B" {}`, "like needs a QALIAS, and B is a QLOCAL"},
		{"queue \"A0\" {}\n" + chainOf(33, `queue "A%d" { like = "A%d" }`), "chain of more than 32"},
		{block(`channel "A"`, `like = "SYSTEM.DEF.SERVER"`, "start = true", "stopped = true"), "both start = true and stopped"},
		{`commands = ["CLEAR QLOCAL(A)"]`, "1:12: CLEAR QLOCAL(A) would discard messages"},
		{`commands = ["SUSPEN QMGR"]`, "1:12: in command 1"},

		{authority(`profile = "Q"`), "needs the setting rights"},
		{authority(`rights = "put"`), "1:1: OBJTYPE(QUEUE) needs PROFILE"},
		{authority(`rights = "putt"`, `profile = "Q"`), "did you mean PUT?"},
		{authority(`profile = "A**"`, `rights = []`), "2:11: in the profile"},
		{strings.Repeat(authority(`profile = "Q"`, `rights = []`), 2), "also defined on line 1"},
		{rule(`type = "usermap"`, `client_user = "a"`, `agent_user = "b"`, `address = ""`), "address has an empty value"},
		{rule(`type = "sslpeermap"`, `tls_peer = "CN=a"`, `agent_user = "b"`, `tls_issuer = []`), "tls_issuer has an empty value"},
		{rule(`type = "blockuser"`, `users = env("TEST_UNSET", "")`), "users has an empty value"},
		{rule(`type = "blockuser"`, `users = "a,b"`), "users is not divided at commas"},
		{rule(`type = "addressmap"`), "needs ADDRESS"},
		{rule(`address = "host.example"`, `type = "addressmap"`), "2:11: "},
		{rule(`users = ["a"]`, `type = "usermap"`), "2:9: a rule of TYPE(USERMAP) takes no USERLIST (in this block, USERLIST is users)"},
		{rule(`type = "blockaddr"`, `addresses = "10.*"`), "holds for every channel"},
	} {
		_, err := read(t, c.text, "DEFINE QLOCAL(SCRIPTED)")
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.150s\ngot %.500v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestASecretIsInNoFault(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, text := range []string{
		`queue "Q" { max_depth = local.s }`, `log_level = local.s`, `user "u" { password = local.s }`, `user "u" { tokens = [local.s] }`,
		`cluster "C" { key = local.s }`, `queue "Q" { like = local.s }`, "database \"d\" {\n type = \"postgres\"\n connection = local.s\n}",
		`cluster "C" { seeds = "${local.s}:x" }`, `cluster "C" { seeds = "a:1,${local.s}:x" }`, `mqsc = local.s`, `name = file(local.s)`,
		`commands = ["ALTER CHANNEL(C) PASSWORD('hunter2') BAD", "DISPLAY QMGR"]`,
	} {
		_, err := read(t, text+"\nlocals { s = file(\"s.mqsc\") }", "hunter2\n")
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
	t.Setenv("TEST_KEY", "0123456789abcdef")
	f, err := read(t, "locals { key = env(\"TEST_KEY\") }\ncluster \"C\" { key = local.key }", "")
	if err != nil || !slices.Equal(f.Allowed.Withheld, []string{"TEST_KEY"}) {
		t.Errorf("a variable that a local reads must be kept from programs: %v", err)
	}
}

func TestADumpKeepsOnlyTheSecretsThatComeFromOutside(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("P", "outside")
	for expression, kept := range map[string]bool{
		`"postgres://u:${env("P")}@h:1/d?sslmode=disable"`: true, `"host=h password=${file("s.mqsc")} user=u"`: true, `local.url`: true,
		`"postgres://u:hunter2@${env("P")}/d"`: false, `"postgres://u:${env("P")}@h/d?password=hunter2"`: false,
		`"postgres://u:${local.password}@h/d"`: false, `env("TEST_UNSET", "password=hunter2")`: false, `local.both.url`: false,
		`"password=hunter2${env("P")}"`: false, `verbatim("password=hunter2")`: false,
	} {
		f, err := read(t, fmt.Sprintf(`
			locals {
				password = "hunter2"
				url      = "postgres://u:${env("P")}@h/d"
				both     = { url = "password=hunter2", host = env("P") }
			}
			http_hosts = [local.both.host]
			listen     = env("TEST_UNSET", null)
			database "d" {
				type       = "postgres"
				connection = %s # hunter2
			}`, expression), "outside")
		succeed(t, err)
		text := string(f.Dump(export.State{QMgr: "QM", Definitions: systemObjects()}, Overrides{}).Text)
		if strings.Contains(text, "hunter2") || strings.Contains(text, expression) != kept || !strings.Contains(text, `env("TEST_UNSET", null)`) {
			t.Errorf("for %s, the dump is:\n%s", expression, text)
		}
	}
}

func TestADumpShowsNoFileOrVariableThatAMapHasRead(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("P", "hunter2")
	for _, entry := range []string{"a", "b"} {
		f, err := read(t, `
			locals { all = { a = file("s.mqsc"), b = env("P"), c = "PLAIN" } }
			trigger_monitor { queue = local.all.c }
			allow_program { command = ["/job", "--token=${local.all.`+entry+`}"] }`, "hunter2-file")
		succeed(t, err)
		text := string(f.Dump(export.State{QMgr: "QM", Definitions: systemObjects()}, Overrides{}).Text)
		if strings.Contains(text, "hunter2") || !strings.Contains(text, `"PLAIN"`) {
			t.Errorf("for the entry %s, the dump is:\n%s", entry, text)
		}
	}
}

func FuzzQuotedTextComesBack(f *testing.F) {
	for _, text := range []string{"${a}", "$${a}", "$$${", "%{ a }", "%%{", "$%{", "\"\\n\\", "a\n\r\t\x00\x7f", "e\u0301", "\u212b${", "🚢\U000e0001", "$"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text[:min(len(text), 1000)], "")
		file, err := ReadFrom("n.hcl", oneText("http_hosts = ["+quote(text)+"]"))
		if err != nil || file.HTTPHosts[0] != text {
			t.Errorf("%q is written as %s, and does not come back: %v", text, quote(text), err)
		}
	})
}
