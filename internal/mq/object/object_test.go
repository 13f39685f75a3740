package object

import (
	"encoding/json"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

func mustSet(t *testing.T, d Definition, pairs ...string) Definition {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		var err error
		if d, err = d.Set(pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

func TestSetTakesEverySpellingAndChangesOnlyTheCopy(t *testing.T) {
	original := New(QLocal, "Q")
	want := Put.With(Usage.With(MaxDepth.With(original, 7), UsageXmitQ), false)
	for _, pairs := range [][]string{
		{"MAXDEPTH", "7", "USAGE", "XMITQ", "PUT", "DISABLED"},
		{"maxdepth", " 7 ", "usage", "xmitq", "put", "disabled"},
		{"max_depth", "+7", "Usage", "XmitQ", "put", "false"},
	} {
		if got := mustSet(t, original, pairs...); !got.Equal(want) {
			t.Errorf("%v gave another definition", pairs)
		}
	}
	if MaxDepth.Of(original) != 5000 || MaxDepth.Of(New(QLocal, "R")) != 5000 || original.Equal(want) {
		t.Error("the original, or the defaults, changed")
	}
}

func TestSetRefuses(t *testing.T) {
	queue, sender := New(QLocal, "Q"), NewChannel(Sender, "C")
	for _, c := range []struct {
		def         Definition
		name, value string
		code        reason.Code
		says        string
	}{
		{queue, "max_dept", "1", reason.ParameterSyntaxError, "did you mean max_depth?"},
		{queue, "RNAME", "X", reason.ParameterSyntaxError, "an attribute of QREMOTE, not of QLOCAL"},
		{queue, "MAXDEPTH", "-1", reason.AttributeValueError, "0 to 999999999"},
		{queue, "MAXDEPTH", "99999999999999999999", reason.AttributeValueError, "0 to 999999999"},
		{queue, "DEFBIND", "NOTFIXD", reason.AttributeValueError, "did you mean NOTFIXED?"},
		{queue, "DESCR", strings.Repeat("é", 65), reason.AttributeValueError, "has 65 characters"},
		{queue, "DESCR", "a\nb", reason.AttributeValueError, "line break"},
		{queue, "DESCR", "caf\xe9", reason.AttributeValueError, "UTF-8"},
		{queue, "CLUSTER", "A B", reason.AttributeValueError, "contains ' '"},
		{queue, "DEFTYPE", "PERMDYN", reason.AttributeValueError, "cannot be set"},
		{sender, "CHLTYPE", "RCVR", reason.AttributeValueError, "cannot be set"},
		{sender, "TRPTYPE", "LU62", reason.NotSupported, "only TCP"},
		{sender, "SSLPEER", "QM1", reason.AttributeValueError, "CN=QM*"},
		{sender, "MSGEXIT", "x(y)", reason.NotSupported, "no exits"},
	} {
		got, err := c.def.Set(c.name, c.value)
		if !errors.Is(err, c.code) || !strings.Contains(err.Error(), c.says) || !got.Equal(c.def) {
			t.Errorf("%s(%q): got %v, want %v saying %q", c.name, c.value, err, c.code, c.says)
		}
	}
}

// A dump gives every attribute, so each default must be accepted, and without a warning.
func TestDefaultsGiveNoWarning(t *testing.T) {
	for _, form := range Forms() {
		for a, v := range form.All() {
			got, err := form.Set(a.Keyword, v.String())
			if err != nil || !got.Equal(form) || got.Warning(a.Keyword) != "" {
				t.Errorf("%s %s: error %v, warning %q", form.TypeLabel(), a.Format(v), err, got.Warning(a.Keyword))
			}
		}
	}
}

func TestWarningHidesSecrets(t *testing.T) {
	d := mustSet(t, NewChannel(Sender, "C"), "PASSWORD", "hunter2", "BATCHSZ", "9")
	if w := d.Warning("PASSWORD"); !strings.Contains(w, "no effect") || strings.Contains(w, "hunter2") {
		t.Errorf("warning %q", w)
	}
	if w := d.Warning("BATCHSZ"); w != "" {
		t.Errorf("an honoured attribute warns: %s", w)
	}
}

func TestTablesAreWellFormed(t *testing.T) {
	snakeCase := regexp.MustCompile(`^[a-z]+(_[a-z]+)*$`)
	for _, form := range Forms() {
		for a := range form.All() {
			byKeyword, _, _ := form.Lookup(a.Keyword)
			byName, _, _ := form.Lookup(a.Name)
			if byKeyword != a || byName != a {
				t.Errorf("%s: %s or %s stands for two attributes", form.TypeLabel(), a.Keyword, a.Name)
			}
			if !snakeCase.MatchString(a.Name) || a.Description == "" || (a.Support == Honoured) != (a.Why == "") {
				t.Errorf("%s: the row of %s is incomplete", form.TypeLabel(), a.Keyword)
			}
		}
	}
}

// Of gives zero for an attribute that is absent, so a misspelt key would go unnoticed.
func TestEveryKeyHasAttributesOfItsKind(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "keys.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string][]Kind{"intKey": {Integer}, "boolKey": {Toggle, Flag}, "textKey": {Text, Choice, Integer}, "listKey": {List}}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || len(spec.Values) != 1 {
			continue
		}
		call, ok := spec.Values[0].(*ast.CallExpr)
		if !ok {
			continue
		}
		maker := call.Fun
		if generic, ok := maker.(*ast.IndexExpr); ok {
			maker = generic.X
		}
		keyword, _ := strconv.Unquote(call.Args[0].(*ast.BasicLit).Value)
		if !slices.ContainsFunc(Forms(), func(form Definition) bool {
			a, _, ok := form.Lookup(keyword)
			return ok && slices.Contains(kinds[maker.(*ast.Ident).Name], a.Kind)
		}) {
			t.Errorf("key %s: no attribute %s of its kind", spec.Names[0], keyword)
		}
	}
}

func TestStoredForm(t *testing.T) {
	const text = `{"v":1,"type":"CHANNEL","chltype":"SDR","name":"A.B","attributes":{"BATCHSZ":["10"],"COMPMSG":["RLE","NONE"],"DESCR":["café"],"KAINT":["5"],"USEDLQ":["NO"]}}`
	d := mustSet(t, NewChannel(Sender, "A.B"), "BATCHSZ", "10", "COMPMSG", "rle,none", "DESCR", "café", "KAINT", "5", "USEDLQ", "no")
	if got, _ := json.Marshal(d); string(got) != text {
		t.Errorf("the stored form changed:\n%s", got)
	}
	for _, want := range append(SystemObjects(), d, DeadQ.With(New(QMgr, "QM"), ""), Definition{}) {
		var got Definition
		data, _ := json.Marshal(want)
		if err := json.Unmarshal(data, &got); err != nil || !got.Equal(want) {
			t.Errorf("%s did not survive: %v", data, err)
		}
	}
	for old, newer := range map[string]string{`"v":1`: `"v":2`, "KAINT": "FUTURE", "SDR": "FUTURE", "RLE": "FUTURE"} {
		err := json.Unmarshal([]byte(strings.Replace(text, old, newer, 1)), new(Definition))
		if err == nil || !strings.Contains(err.Error(), "newer Ferry") {
			t.Errorf("with %s for %s: %v", newer, old, err)
		}
	}
}

func TestConvertedCopiesSharedAttributes(t *testing.T) {
	receiver := mustSet(t, NewChannel(ClusterReceiver, "TO.A"), "BATCHSZ", "7", "NETPRTY", "3")
	got := receiver.Converted(NewChannel(ClusterSender, "TO.A"))
	if !got.Equal(BatchSize.With(NewChannel(ClusterSender, "TO.A"), 7)) {
		t.Error("the sender is not the receiver's shared attributes")
	}
}

func TestValidate(t *testing.T) {
	for _, d := range SystemObjects() {
		if err := d.Validate(); err != nil {
			t.Error(err)
		}
	}
	for says, d := range map[string]Definition{
		"cannot be blank": New(QLocal, ""),
		"contains '-'":    New(QLocal, "A-B"),
		"the limit is 48": New(QLocal, strings.Repeat("Q", 49)),
		"the limit is 20": NewChannel(Receiver, strings.Repeat("C", 21)),
		"add CONNAME":     mustSet(t, NewChannel(ClusterSender, "C"), "CONNAME", "(1415)"),
		"add XMITQ":       mustSet(t, NewChannel(Sender, "C"), "CONNAME", "h"),
		"CLUSNL":          mustSet(t, New(QAlias, "Q"), "CLUSTER", "A", "CLUSNL", "B"),
		"transmission":    mustSet(t, New(QLocal, "Q"), "CLUSTER", "A", "USAGE", "XMITQ"),
	} {
		if err := d.Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", d, err, says)
		}
	}
}

func TestParseConnName(t *testing.T) {
	for conname, want := range map[string]string{
		" ":                         "",
		"host(1415),other":          "host:1415 other:1414",
		" a.b ( 1 ) , 10.0.0.1(2) ": "a.b:1 10.0.0.1:2",
		"::1(1415),[::2](3),::3":    "[::1]:1415 [::2]:3 [::3]:1414",
		"(1415)":                    ":1415",
	} {
		if got, err := ParseConnName(conname); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, %v", conname, got, err)
		}
	}
	for conname, says := range map[string]string{
		"host:1414": `as in "host(1414)"`, "h(0)": "1 to 65535", "h(65536)": "1 to 65535", "h(1": "host(port)",
		"a,,b": "empty", "a b": "cannot contain ' '", "a(1) b(2)": "not a number",
	} {
		if _, err := ParseConnName(conname); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", conname, err, says)
		}
	}
}

// Whatever Set accepts must be stored and read back, or a queue manager could not start again.
func FuzzSetSurvivesStorage(f *testing.F) {
	for i, seed := range []string{"", " x ", "7", "AUTO", "true", "a(1),b", "rle, none", "it's é\t", "\u2028"} {
		f.Add(uint8(i), seed, "second")
	}
	forms := Forms()
	f.Fuzz(func(t *testing.T, which uint8, text, second string) {
		d := forms[int(which)%len(forms)]
		for a := range d.All() {
			d, _ = d.Set(a.Keyword, text)
			d, _ = d.Set(a.Keyword, text, second)
		}
		var got Definition
		data, _ := json.Marshal(d)
		if err := json.Unmarshal(data, &got); err != nil || !got.Equal(d) {
			t.Fatalf("%s did not survive: %v", data, err)
		}
	})
}
