package msgfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/msgfile/msgfiletest"
)

// released is a file as the first release with this format wrote it. Every later release must read it.
const released = `{"ferry_messages":1,"id":"MHB4UE5FWSOMVCQQCYQD2L6GKO","queue":"A","qmgr":"QM1","saved_at":"2027-01-01T04:57:39.688Z","depth":4}
{"n":1,"stored_id":"9000000000000017c00e80770e7a41d9","message_id":"b0212980138003f1200c93dbcddbda630000000000000001","put_time":"2027-01-01T04:57:39.564Z","persistence":"persistent","priority":0,"type":8,"format":"MQSTR","put_appl_name":"ferry put","properties":{"n":{"type":"long","value":"5"},"region":"north"},"text":"1","check":"5edce165"}
{"n":2,"stored_id":"9000000000000018efca02d1f505fda5","message_id":"b0212980138003f1200c93dbcddbda630000000000000002","put_time":"2027-01-01T04:57:39.564Z","persistence":"persistent","priority":0,"type":8,"format":"MQSTR","put_appl_name":"ferry put","properties":{"n":{"type":"long","value":"5"},"region":"north"},"text":"2","check":"50a80312"}
{"n":3,"stored_id":"90000000000000196badbdcefad6c446","message_id":"b0212980138003f1200c93dbcddbda630000000000000003","put_time":"2027-01-01T04:57:39.564Z","persistence":"persistent","priority":0,"type":8,"format":"MQSTR","put_appl_name":"ferry put","properties":{"n":{"type":"long","value":"5"},"region":"north"},"text":"3","check":"5925eac4"}
{"n":4,"stored_id":"900000000000001a1a6bf67cad788dff","message_id":"b0212980138003f1200c93dbcddbda630000000000000004","put_time":"2027-01-01T04:57:39.605Z","persistence":"persistent","priority":0,"type":8,"format":"MQSTR","content_type":"application/json","text_as_data":true,"text":"{\"a\":1}","check":"eff4c730"}
{"end":{"messages":4,"held":0,"uncommitted":0,"check":"5e50063e"}}
`

func write(tb testing.TB, messages ...*message.Message) string {
	tb.Helper()
	var file strings.Builder
	w, err := NewWriter(&file, Header{ID: "id"})
	for _, m := range messages {
		err = errors.Join(err, w.Write(Record{Message: m}))
	}
	if err := errors.Join(err, w.End(0, 0)); err != nil {
		tb.Fatal(err)
	}
	return file.String()
}

func read(from io.Reader, edited bool) (messages []*message.Message, err error) {
	r, err := NewReader(from, Options{Edited: edited})
	for err == nil {
		var record Record
		if record, err = r.Next(); err == nil {
			messages = append(messages, record.Message)
		} else if err == io.EOF { //nolint:errorlint // A wrapped one is a fault of the file.
			return messages, nil
		}
	}
	return nil, err
}

// encoded is all that a queue stores of the messages.
func encoded(messages []*message.Message) (all []any) {
	for _, m := range messages {
		all = append(all, string(m.AppendHeader(nil)), string(m.Content), m.BackoutCount, m.Redelivered)
	}
	return all
}

// noteSetFields records each field of a value as set or not, so that a new field fails the test until the file has it.
func noteSetFields(set map[string]bool, v reflect.Value) {
	if v = reflect.Indirect(v); !v.IsValid() || v.Kind() != reflect.Struct || v.Type().PkgPath() == "time" {
		return
	}
	for i := range v.NumField() {
		name := v.Type().Name() + "." + v.Type().Field(i).Name
		set[name] = set[name] || !v.Field(i).IsZero()
		noteSetFields(set, v.Field(i))
	}
}

func TestEveryFieldAndByteIsKept(t *testing.T) {
	set := map[string]bool{"Publication.Publisher": true} // It is not stored.
	for seed := range uint64(300) {
		saved := []*message.Message{msgfiletest.Message(rand.New(rand.NewPCG(seed, 0)))}
		noteSetFields(set, reflect.ValueOf(saved[0]))
		file := write(t, saved...)
		loaded, err := read(strings.NewReader(file), false)
		if err != nil || !slices.Equal(encoded(loaded), encoded(saved)) || write(t, loaded...) != file {
			t.Fatalf("seed %d: %v\n%s\n%q\n%q", seed, err, file, encoded(saved), encoded(loaded))
		}
	}
	for name, wasSet := range set {
		if !wasSet {
			t.Errorf("msgfiletest.Message never sets %s: set it there, and keep it in record.go", name)
		}
	}
}

func TestLongBodiesKeepTheirLinesShort(t *testing.T) {
	for field, body := range map[string]message.Body{
		"text": message.TextBody(strings.Repeat("a😀", 40_000)), "base64": message.BinaryBody(make([]byte, 200_001)), "amqp_body": message.TextBody(strings.Repeat("\x01", 250_000)),
	} {
		content, _ := message.NewContent(body, nil)
		file := write(t, &message.Message{Content: content})
		loaded, err := read(strings.NewReader(file), false)
		if err != nil || !bytes.Equal(loaded[0].Content, content) || !strings.Contains(file, `"`+field+`":`) || len(file) > len(content)*4/3+500 {
			t.Errorf("%s: %v, in %d bytes: %.200s", field, err, len(file), file)
		}
		var copied strings.Builder
		if _, end, err := Copy(&copied, strings.NewReader(file), func(Header, int) {}); err != nil || end.Messages != 1 || copied.String() != file {
			t.Errorf("%s: the copy has %d messages: %v", field, end.Messages, err)
		}
	}
}

func TestToolsMayConvertAFile(t *testing.T) {
	want, err := read(strings.NewReader(released), false)
	if err != nil || len(want) != 4 || string(want[3].Content.Body().Bytes) != `{"a":1}` {
		t.Fatal(want, err)
	}
	var sorted []byte
	for line := range strings.Lines(released) {
		var fields map[string]any
		_ = json.Unmarshal([]byte(line), &fields)
		again, _ := json.Marshal(fields)
		sorted = append(append(sorted, again...), '\n')
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(released)
	for name, file := range map[string]string{
		"CR LF": strings.ReplaceAll(released, "\n", "\r\n"), "CR": strings.ReplaceAll(released, "\n", "\r"), "blank lines": strings.ReplaceAll(released, "\n", " \n\n"),
		"no last line end": strings.TrimSpace(released), "a byte-order mark": "\ufeff" + released, "UTF-16": utf16, "sorted fields": string(sorted),
	} {
		if got, err := read(iotest.OneByteReader(strings.NewReader(file)), false); err != nil || !slices.Equal(encoded(got), encoded(want)) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFaultsAreRefusedWithTheirLine(t *testing.T) {
	lines := slices.Collect(strings.Lines(released))
	only := func(indexes ...int) (file string) {
		for _, i := range indexes {
			file += lines[i]
		}
		return file
	}
	unchecked := regexp.MustCompile(`,"check":"\w+"}\n`).ReplaceAllString(released, "}\n")
	change := func(file, from, to string) string { return strings.Replace(file, from, to, 1) }
	for _, c := range []struct {
		file, want string
		editable   bool
	}{
		{"", "line 1: the file is empty", false},
		{only(1, 2, 5), "line 1: this is not the header", false},
		{change(released, `:1,"id"`, `:2,"id"`), "line 1: the file has format 2", false},
		{only(0, 1, 2), "line 4: the file ends without its end record", false},
		{released[:300], "line 2: the line ends in the middle", false},
		{released + released, "line 7: more follows the end record", false},
		{only(0, 1, 1, 5), `line 3: an earlier record has the "n" 1`, false},
		{only(0, 1) + `{"failed":"it stops"}`, "line 3: the file is incomplete, because its save failed: it stops", false},
		{strings.ReplaceAll(change(released, `"text":"2"`, `"text":"7"`), "\n", "\r\n"), `line 3: the record does not match its "check"`, false},
		{change(released, "north", "n\xf6rth"), "line 2: the line is not UTF-8", false},
		{change(unchecked, `"priority"`, `"priorty"`), `line 2: the line is no record of a message: unknown field "priorty"`, false},
		{change(unchecked, `"priority":0`, `"priority":"high"`), `line 2: the field "priority" cannot be string`, false},
		{change(unchecked, `"priority":0`, `"priority":10`), "line 2: priority 10", false},
		{change(unchecked, `"text":"1"`, `"amqp_body":"AAAA"`), "line 2: the content is not in AMQP's encoding", false},
		{change(unchecked, `"text":"1"`, `"text":"1","base64":""`), "line 2: give the body as one of", false},
		{change(unchecked, `"text":"1"`, `"text":"1","amqp_properties":"AFN0wQEA"`), `line 2: "properties" and "amqp_properties" differ`, false},
		{only(0, 1, 3, 4, 5), "line 5: the end record counts 4 messages, and the file has 3", true},
		{only(0, 2, 1, 3, 4, 5), "line 6: the header or the records are not those", true},
		{unchecked, `line 2: the record has no "check"`, true},
	} {
		if _, err := read(strings.NewReader(c.file), false); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
		if _, err := read(strings.NewReader(c.file), true); (err == nil) != c.editable {
			t.Errorf("%s: as an edited file, got %v", c.want, err)
		}
	}
}

func TestNoDamageChangesAMessageUnnoticed(t *testing.T) {
	saved := []*message.Message{msgfiletest.Message(rand.New(rand.NewPCG(1, 0)))}
	file := []byte(write(t, saved...))
	for at := range len(file) - 1 {
		if _, err := read(bytes.NewReader(file[:at]), true); err == nil {
			t.Fatalf("the first %d bytes pass for a file", at)
		}
		if _, _, err := Copy(io.Discard, bytes.NewReader(file[:at]), func(Header, int) {}); err == nil {
			t.Fatalf("the first %d bytes are copied as a file", at)
		}
		file[at] ^= 1 << (at % 8)
		if got, err := read(bytes.NewReader(file), true); err == nil && !slices.Equal(encoded(got), encoded(saved)) {
			t.Fatalf("damage at byte %d has changed the message: %s", at, file)
		}
		file[at] ^= 1 << (at % 8)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(released)
	for seed := range uint64(10) {
		file := write(f, msgfiletest.Message(rand.New(rand.NewPCG(seed, 0))))
		f.Add(regexp.MustCompile(`,"check":"\w+"}\n`).ReplaceAllString(file, "}\n"))
	}
	f.Fuzz(func(t *testing.T, file string) {
		messages, err := read(strings.NewReader(file), true)
		if fault, located := errors.AsType[*Error](err); err != nil && (!located || fault.Line < 1) {
			t.Fatalf("the error has no line: %v", err)
		}
		if again, err := read(strings.NewReader(write(t, messages...)), false); err != nil || !slices.Equal(encoded(again), encoded(messages)) {
			t.Fatalf("what was read is not read back: %v\n%q\n%q", err, encoded(messages), encoded(again))
		}
	})
}
