package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/text/encoding/unicode"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// read reads text as n.hcl, in the working directory, beside the script s.mqsc.
func read(t *testing.T, text, script string) (*File, error) {
	t.Helper()
	for name, content := range map[string]string{"n.hcl": text, "s.mqsc": script} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := Read("n.hcl")
	if err == nil {
		err = file.CheckDuplicates("QM")
	}
	return file, err
}

const whole = `# A café
name       = env("TEST_NAME")
listen     = "0.0.0.0:${env("TEST_UNSET", 2000)}"
advertise  = env("TEST_UNSET", null)
insecure   = env("TEST_INSECURE", false)
log_level  = "DEBUG"
mqsc       = ["s.mqsc"]
repository {
  election_timeout = "300ms"
  cache_refresh    = "10d"
}
queue_manager { max_message_length = 8 * 1024 * 1024 }
cluster "C" {
  role           = "full"
  seeds          = ["b:2, a(1)", "c", "[::1]:4", "b:2"]
  cluster_weight = 20
}
queue "q.lower" {
  description = "Café"
  MAXDEPTH    = "12"
  put         = false
  monq        = "high"
}
channel "S" {
  type               = "sdr"
  connection_name    = ["a:1", "b(2)"]
  transmission_queue = "X"
}
`

func TestAWholeFileHoweverItIsSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("TEST_NAME", "QM")
	t.Setenv("TEST_INSECURE", "true")
	const script = "DISPLAY QMGR\nDEFINE QLOCAL(A)"
	f, err := read(t, whole, script)
	if err != nil {
		t.Fatal(err)
	}
	if f.Name != "QM" || f.Listen != "0.0.0.0:2000" || f.Advertise != "" || !f.Insecure || f.LogLevel != hclog.Debug ||
		f.Repository != (repository.Settings{ElectionTimeout: 300 * time.Millisecond, CacheRefresh: 240 * time.Hour}) ||
		!slices.Equal(f.Seeds["C"], []string{"[::1]:4", "a:1", "b:2", "c:1414"}) ||
		len(f.Commands) != 1 || len(f.Warnings) != 2 || !strings.HasPrefix(f.Warnings[0], "n.hcl:22:17: MONQ(HIGH) is kept") ||
		!strings.Contains(f.Warnings[1], "needs the transmission queue X") {
		t.Errorf("read %s with the warnings %q", f.Name, f.Warnings)
	}
	var got []string
	for _, o := range f.Objects("QM") {
		got = append(got, o.Definition.String())
		for _, keyword := range o.Given {
			row, v, _ := o.Definition.Lookup(keyword)
			got = append(got, row.Format(v))
		}
	}
	const want = "QMGR(QM) MAXMSGL(8388608) REPOS(C) QLOCAL(q.lower) DESCR(Café) MAXDEPTH(12) PUT(DISABLED) MONQ(HIGH) " +
		"CHANNEL(S) CONNAME(a(1),b(2)) XMITQ(X) CHANNEL(C.QM) CLUSTER(C) CLWLWGHT(20)"
	if strings.Join(got, " ") != want {
		t.Errorf("the objects are %s", got)
	}

	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(whole)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + whole, "UTF-16": wide, "no final newline": strings.TrimSpace(whole),
		"CRLF": strings.ReplaceAll(whole, "\n", "\r\n"), "CR": strings.ReplaceAll(whole, "\n", "\r"),
	} {
		if variant, err := read(t, text, script); err != nil || !reflect.DeepEqual(variant, f) {
			t.Errorf("with %s: %+v, %v", name, variant, err)
		}
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if _, err := read(t, "data = \"d\"\nmqsc = \"s.mqsc\"", "DEFINE QLOCAL(A)"); err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	f, err := Read(filepath.Join(dir, "n.hcl"))
	if err != nil || f.DataDir != filepath.Join(dir, "d") || len(f.Commands) != 1 {
		t.Fatalf("read %+v, %v", f, err)
	}
}

func TestFaultsHaveAPlaceAndACause(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ text, script, place, cause string }{
		{"# nothing\n", "", "n.hcl:1:1", "the file is empty"},
		{`lisen = "x"`, "", "n.hcl:1:1", "did you mean listen?"},
		{`replication { instance = "a" }`, "", "n.hcl:1:1", "needs a setting such as instances"},
		{"replication {\ninstance = \"a\"\ninstances = [\"h:1\"]\n}", "", "n.hcl:3:13", "write instances as"},
		{"replication {\ninstance = \"a\"\ninstances = {a = \"h:1\", b = \"h:2\"}\n}", "", "n.hcl:3:13", "three instances or five"},
		{"replication {\ninstance = \"d\"\ninstances = {a = \"h:1\", b = \"h:2\", c = \"h:3\"}\n}", "", "n.hcl:2:12", "name a, b or c"},
		{"replication {\ninstance = \"a\"\ninstances = {a = \"h:1\", b = \"h:2\", a = \"h:3\"}\n}", "", "n.hcl:3:36", "two instances are named a"},
		{"replication {\ninstance = \"a\"\ninstances = {a = \"h:1\", b = \"h:2\", c = \"h:2\"}\n}", "", "n.hcl:3:36", "have the address h:2"},
		{"replication {\ninstance = \"a\"\ninstances = {a = \"h:1\", b = \"h:2\", c = \"h\"}\n}", "", "n.hcl:3:36", "HOST:PORT"},
		{`queue = "x"`, "", "n.hcl:1:1", `write queue "NAME" { ... }`},
		{`qeue "Q" {}`, "", "n.hcl:1:1", "did you mean queue?"},
		{`queue {}`, "", "n.hcl:1:1", `queue "NAME" { ... }`},
		{`queue "Q" {`, "", "n.hcl:1:11", "Unclosed"},
		{`queue "a b" {}`, "", "n.hcl:1:7", "a name may hold only"},
		{`queue "Q" { max_dept = 1 }`, "", "n.hcl:1:13", "did you mean max_depth?"},
		{`queue "Q" { max_depth = -1 }`, "", "n.hcl:1:25", "whole number from 0"},
		{`queue "Q" { max_depth = {} }`, "", "n.hcl:1:25", "takes a text, a number"},
		{`queue "Q" { target = "R" }`, "", "n.hcl:1:13", "attribute of QALIAS"},
		{`queue "Q" { type = "remot" }`, "", "n.hcl:1:20", "did you mean remote?"},
		{`queue "Q" { usage = XMITQ }`, "", "n.hcl:1:21", "double quotes"},
		{"queue \"Q\" {\nmaxdepth = 1\nmax_depth = 2\n}", "", "n.hcl:3:1", "sets already"},
		{"queue \"Q\" {\nqueue \"R\" {}\n}", "", "n.hcl:2:1", "top level"},
		{"queue \"Q\" {}\nqueue \"Q\" { type = \"alias\" }", "", "n.hcl:2:7", "also defined on line 1"},
		{"queue_manager {}\nqueue_manager {}", "", "n.hcl:2:1", "make them one"},
		{`channel "C" {}`, "", "n.hcl:1:9", "needs a type"},
		{`channel "C" { type = "SDR" }`, "", "n.hcl:1:9", "CONNAME"},
		{"channel \"C\" {\ntype = \"RCVR\"\nstart = true\n}", "", "n.hcl:3:9", "only a channel of type SDR"},
		{"channel \"C\" {\ntype = \"RCVR\"\nsslciph = \"ANY\"\n}", "", "n.hcl:1:9", "refused"},
		{`cluster "C" { seds = [] }`, "", "n.hcl:1:15", "did you mean seeds?"},
		{`cluster "C" { role = "ful" }`, "", "n.hcl:1:22", "did you mean full?"},
		{`cluster "C" { seeds = ["a:x"] }`, "", "n.hcl:1:23", "HOST:PORT"},
		{`cluster "C" { seeds = ["0.0.0.0:1"] }`, "", "n.hcl:1:23", "HOST:PORT"},
		{"cluster \"A\" { role = \"full\" }\ncluster \"B\" { role = \"full\" }", "", "n.hcl:2:9", "of one cluster"},
		{"cluster \"C\" {}\nqueue_manager { repos = \"C\" }", "", "n.hcl:1:9", `role = "full"`},
		{"channel \"C.QM\" { type = \"RCVR\" }\ncluster \"C\" {}", "", "n.hcl:2:9", "also defined on line 1"},
		{`repository { republish = 5 }`, "", "n.hcl:1:26", "with its unit"},
		{`repository { republish = "100d" }`, "", "n.hcl:1:1", "must be longer than republish"},
		{`name = env("TEST_UNSET")`, "", "n.hcl:1:8", `"TEST_UNSET" is not set`},
		{`data = ""`, "", "n.hcl:1:8", "data is empty"},
		{`insecure = "yes"`, "", "n.hcl:1:12", "true or false"},
		{`mqsc = ["absent.mqsc"]`, "", "n.hcl:1:8", "absent.mqsc"},
		{`mqsc = ["s.mqsc"]`, "\nDEFINE QLOCAL(A) MAXDEPT(1)", "s.mqsc:2:18", "did you mean MAXDEPTH?"},
		{`mqsc = ["s.mqsc"]`, "CLEAR QLOCAL(A)", "s.mqsc:1:1", "would discard messages"},
		{`mqsc = ["s.mqsc"]`, "DELETE QLOCAL(A) PURGE", "s.mqsc:1:1", "would discard messages"},
		{"name = " + strings.Repeat("[", 1000), "", "n.hcl:1:24", "nested deeper"},
		{"insecure = " + strings.Repeat("!", 10000) + "true", "", "n.hcl:1:", "longer than the limit"},
		{`name = [for a in [1] : a]`, "", "n.hcl:1:8", "not supported"},
		{`name = "%{ if true }a%{ endif }"`, "", "n.hcl:1:9", "not supported"},
		{`name = 1e99999999`, "", "n.hcl:1:8", "out of range"},
		{`name = -"1e99999999"`, "", "n.hcl:1:9", "out of range"},
		{"#" + strings.Repeat(" ", maxFileSize), "", "n.hcl", "larger than the limit"},
	} {
		_, err := read(t, c.text, c.script)
		if err == nil || !strings.HasPrefix(err.Error(), c.place) || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q %s: got %v\nwant %s ... %s", c.text, c.script, err, c.place, c.cause)
		}
	}
}

func TestReceiverNamesFitAndDiffer(t *testing.T) {
	long := strings.Repeat("Q", object.MaxNameLength-1)
	seen := make(map[string]bool)
	for _, in := range []string{"A", "B", long} {
		for _, qmgr := range []string{"QM1", long + "1", long + "2"} {
			name := cluster.DefaultReceiverName(in, qmgr)
			if err := object.ValidateName(object.Channel, name); err != nil || seen[name] {
				t.Errorf("%s in %s has the receiver %s: %v", qmgr, in, name, err)
			}
			seen[name] = true
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(strings.ReplaceAll(whole, `"TEST_NAME"`, `"TEST_NAME", "QM"`))
	f.Add(`name = true ? null : [1 / 0, 0 % 0, {a = 1}.a]`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := ReadFrom("n.hcl", oneText(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "n.hcl") {
				t.Errorf("a fault has no place: %v", err)
			}
			return
		}
		for _, o := range file.Objects("QM") {
			if err := o.Definition.Validate(); err != nil {
				t.Errorf("an invalid object was accepted: %v", err)
			}
		}
	})
}

// oneText is a Source that has one file, and nothing for it to read.
type oneText string

func (oneText) Files(path string) ([]string, error) { return []string{path}, nil }
func (o oneText) Text(string) ([]byte, error)       { return []byte(o), nil }
func (oneText) For(Setting) Inputs                  { return noInputs{} }
func (oneText) Opens() bool                         { return false }

type noInputs struct{}

func (noInputs) Env(string) string           { return "" }
func (noInputs) File(string) ([]byte, error) { return nil, os.ErrNotExist }
func (noInputs) Text(string) ([]byte, error) { return nil, os.ErrNotExist }
