package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func (b browser) messagesExpectDownload(want []byte) {
	b.t.Helper()
	dir := b.t.TempDir()
	command(b, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	b.press("Download")
	testwait.Until(b.t, func() error {
		files, _ := filepath.Glob(filepath.Join(dir, "*.???"))
		for _, file := range files {
			if got, _ := os.ReadFile(file); bytes.Equal(got, want) {
				return nil
			}
		}
		return errors.New("no download has the body's bytes")
	})
}

func TestABodyIsShownAsWhatItIs(t *testing.T) {
	parallel(t)
	n := ferrytest.NewNode(t, "QM1").Start()
	n.MQSC("DEF QL(Q)\nDEF QL(QM7) USAGE(XMITQ)\nDEF QR(FAR) RNAME(ORDERS) RQMNAME(QM7)")
	inCharset := func(ccsid int32, body string) client.Message {
		return client.Message{Descriptor: client.Descriptor{Format: client.FormatText, CCSID: ccsid}, Body: []byte(body)}
	}
	order := client.Text(`{"id":12345678901234567890,"id":1.0,"note":"<b>é</b>","lines":[{},2]}`)
	order.Properties = client.Properties{"shelf": {Type: "short", Value: "14"}, "region": client.String("<i>north"), "n": client.Long(1<<62 + 1)}
	order.DeadLetter = &client.DeadLetter{Reason: 2053, Queue: "ORDERS", QMgr: "QM7", PutApplName: "channel TO.QM7"}
	large := client.Text("\uFEFFfirst\r\n" + strings.Repeat("🚢", 500_000) + "last")
	messagesPut(t, n, "Q", order, large, client.Text(`{"cut": `), inCharset(500, "\xc8\x85\x93\x93\x96\x4f\x15\xc1"), inCharset(819, "caf\xe9"),
		inCharset(1200, "\x00H\x00i"), inCharset(930, "ABC"), client.Message{Body: []byte("A\x00B")})
	stored := messagesOn(t, n, "Q")
	b := open(t, n, "#/messages/Q/"+stored[0].StoredID)
	b.see(`"id": 12345678901234567890,`+"\n"+`  "id": 1.0,`, "<b>é</b>", "shelf short 14", "region string <i>north", "n long 4611686018427387905",
		"2053 MQRC_Q_FULL", "ORDERS on QM7", "channel TO.QM7", "datagram", "Trace")
	b.look("messages-message")
	b.press("Hexadecimal")
	b.reload()
	b.see(`00000000  7b 22 69 64 22 3a 31 32 33 34 35 36 37 38 39 30  {"id":1234567890`)
	b.look("messages-hex")

	b.visit("#/messages/Q/" + stored[1].StoredID)
	b.see("Part 1 of 21", "first")
	b.press("Last part")
	b.see("🚢last")
	b.await(`document.querySelector("pre").textContent.isWellFormed()`)
	b.messagesExpectDownload(large.Body)

	for i, want := range [][]string{
		{"It is not well-formed JSON", `{"cut":`}, {"Hello!\nA", "It is text in CCSID 500."}, {"café"}, {"Hi\n", "CCSID 1200"},
		{"41 42 43", "cannot read it as CCSID 930"}, {"41 00 42", "It is binary."},
	} {
		b.visit("#/messages/Q/" + stored[i+2].StoredID)
		b.see(want...)
	}

	messagesPut(t, n, "FAR", client.Text("on its way"))
	b.visit("#/queues/QM7")
	b.see("ORDERS on QM7")
	b.press("Open message 1")
	b.see("Transmission header", "ORDERS on QM7", "on its way")
	messagesCheckIndenting(b)
	messagesCheckRandomDocuments(b)
}

// messagesCheckRandomDocuments builds each document twice, with random blanks and as it must be shown. So a blank that is
// data cannot change unnoticed.
func messagesCheckRandomDocuments(b browser) {
	failure := b.eval(`(({indentJSON, indentXML}) => {
		let seed = 1;
		const random = n => (seed = seed * 48271 % 2147483647) % n, pick = from => from[random(from.length)];
		const some = make => Array.from({length: random(4)}, make), blank = () => pick(["", " ", "\r\n\t"]);
		const words = from => some(() => pick([" ", "\n", "\u00a0", "\u2028", "🚢", ...from])).join("");
		const string = () => words(['"', "\\", "{", "]", ",", ":"]);
		const value = depth => [string, () => pick([null, true, -1.5e-9]), () => some(() => value(depth - 1)),
			() => Object.fromEntries(some(() => [string(), value(depth - 1)]))][random(depth ? 4 : 2)]();
		const leaf = () => pick(["<e a='" + words([">", '"', "/"]) + "'/>", "<e>" + words(["&lt;", ">"]) + "</e>", "<e> <b/> <b/>x </e>",
			"<e> <![CDATA[" + words(["</e>", "]"]) + "]]> <b/></e>", '<e xml:space="preserve"> <b> <c/></b></e>']);
		const element = (depth, line) => {
			const children = depth ? some(() => element(depth - 1, line + "  ")) : [];
			if (children.length === 0) return Array(2).fill(leaf());
			return ["<p>" + children.map(([given]) => blank() + given).join("") + blank() + "</p>",
				"<p>" + children.map(([, shown]) => line + "  " + shown).join("") + line + "</p>"];
		};
		for (let i = 0; i < 2000; i++) {
			const data = value(4), json = JSON.stringify(data, null, blank()), [xml, shown] = element(3, "\n");
			if (indentJSON(json) !== JSON.stringify(data, null, 2)) return json;
			if (indentXML(xml) !== shown) return xml;
		}
		return "";
	})(` + messagesFormatters + `)`)
	if failure != "" {
		b.t.Errorf("formatting changes %q", failure)
	}
}

const messagesFormatters = `(await import("./console/pages/messages/indent.js"))`

// messagesCheckIndenting calls the formatters directly. "-" stands for a text that they must refuse.
func messagesCheckIndenting(b browser) {
	for _, c := range []struct{ language, text, want string }{
		{"JSON", ` [ ] `, `[]`},
		{"JSON", `{"b":"\"}\\","a":[1e400,-0]}`, "{\n  \"b\": \"\\\"}\\\\\",\n  \"a\": [\n    1e400,\n    -0\n  ]\n}"},
		{"JSON", `{a:1}`, "-"},
		{"XML", `<?xml version="1.0"?><a x='>'> <b>&lt; &e;</b><c/><!-- <d> --></a>`, "<?xml version=\"1.0\"?>\n<a x='>'>\n  <b>&lt; &e;</b>\n  <c/>\n  <!-- <d> -->\n</a>"},
		{"XML", `<a><p><b>x</b> <i>y</i>!</p><s> </s><c><![CDATA[ </c> ]]></c></a>`, "<a>\n  <p><b>x</b> <i>y</i>!</p>\n  <s> </s>\n  <c><![CDATA[ </c> ]]></c>\n</a>"},
		{"XML", `<a xml:space="preserve"> <b/></a>`, `<a xml:space="preserve"> <b/></a>`},
		{"XML", `<!DOCTYPE a [<!-- it's --><!ENTITY e "]>">]><a/>`, "<!DOCTYPE a [<!-- it's --><!ENTITY e \"]>\">]>\n<a/>"},
		{"XML", `<a><b></a></b>`, "-"},
		{"XML", `<a/><b/>`, "-"},
		{"XML", `<a x="></a>`, "-"},
	} {
		text, err := json.Marshal(c.text)
		must(b.t, err)
		if got := b.eval(messagesFormatters + ".indent" + c.language + "(" + string(text) + `) ?? "-"`); got != c.want {
			b.t.Errorf("%s is formatted as\n%s", c.text, got)
		}
	}
	// Random texts change only in their blanks, and deep nesting gives a result in proportion.
	failure := b.eval(`(({indentJSON, indentXML}) => {
		let seed = 1;
		const random = n => (seed = seed * 48271 % 2147483647) % n, bare = text => text.replace(/\s/g, "");
		const pieces = [
			[indentJSON, ["[", "]", "{", "}", ",", '"a":', '"', "\\", "1", " "]],
			[indentXML, ["<a>", "</a>", "<b/>", "<", ">", "'", "<!", "<!--", "-->", "<![CDATA[", "]]>", "<?", "?>", "x", " "]],
		];
		for (const [indent, from] of pieces) for (let i = 0; i < 20000; i++) {
			const text = Array.from({length: 1 + random(8)}, () => from[random(from.length)]).join("");
			if (bare(indent(text) ?? text) !== bare(text)) return text;
		}
		const deep = [indentJSON("[".repeat(5000) + "]".repeat(5000)), indentXML("<a>".repeat(5000) + "</a>".repeat(5000))];
		return deep.every(text => text.length < 500000) ? "" : "deep nesting";
	})(` + messagesFormatters + `)`)
	if failure != "" {
		b.t.Errorf("formatting goes wrong for %q", failure)
	}
}
