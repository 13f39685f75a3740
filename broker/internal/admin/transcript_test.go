package admin

import (
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/test/testwait"
)

var update = flag.Bool("update", false, "write the transcripts again")

// Each testdata/*.mqsc runs on a new queue manager, and its output is compared with the .out file
// beside it. A line that starts with ! is for the test: "!on QM2" turns to another queue manager,
// "!await COMMAND" repeats a command until it succeeds, and directive has the rest. $QM2 is QM2's CONNAME.
func TestTranscripts(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.mqsc")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			compareWithFile(t, strings.TrimSuffix(script, ".mqsc")+".out", transcript(t, readText(t, script)))
		})
	}
}

func compareWithFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got != readText(t, path) {
		t.Errorf("%s has changed; review it with -update:\n%s", path, got)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func transcript(t *testing.T, script string) string {
	nodes := make(map[string]*node)
	named := func(name string) *node {
		if nodes[name] == nil {
			nodes[name] = newNode(t, name)
		}
		return nodes[name]
	}
	n := named("QM1")
	var lines []string
	for r := mqsc.NewReader(strings.NewReader(script)); ; {
		statement, err := r.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, "\n") + "\n"
		}
		n.must(err)
		lines = append(lines, "> "+statement.Text)
		text := os.Expand(statement.Text, func(name string) string { return named(name).conname() })
		switch first, rest, _ := strings.Cut(text, " "); {
		case first == "!on":
			n = named(rest)
		case first == "!await":
			testwait.Until(t, func() error { return n.RunText(asSystem(t), rest, 1).Err() })
		case strings.HasPrefix(first, "!"):
			n.directive(strings.Fields(text[1:]))
		default:
			lines = append(lines, n.command(text)...)
		}
	}
}

func (n *node) command(text string) []string {
	before := n.definitions()
	result := n.RunText(asSystem(n.t), text, 1)
	if result.Failed() && !slices.EqualFunc(before, n.definitions(), object.Definition.Equal) {
		n.t.Errorf("%s failed, and changed a definition", text)
	}
	n.checkKeywords(text, result)
	return masked(result).Lines()
}

func (n *node) directive(words []string) {
	switch words[0] {
	case "restart":
		n.stop()
		n.start()
	case "put":
		m := &message.Message{Descriptor: message.Descriptor{Persistence: message.Persistent}}
		unit := n.qmgr.Begin()
		n.must(unit.PutTo(n.t.Context(), route.Address{Queue: words[1]}, m))
		n.must(unit.Commit())
	case "open":
		input, err := n.qmgr.OpenInput(words[1], qmgr.InputOptions{})
		n.must(err)
		n.t.Cleanup(input.Close)
	case "connect":
		n.connect(words[1], words[2], words[3])
	default:
		n.t.Fatalf("unknown directive %q", words)
	}
}

// connect lists an application that has one queue open for input, and one for output.
func (n *node) connect(application, input, output string) {
	login := session.NewLogin(n.t.Context())
	n.must(login.Authenticate(auth.ForStandby(auth.Config{Logger: hclog.NewNullLogger()}), auth.Caller{Door: auth.Door{Channel: "SYSTEM.DEF.AMQP"}}))
	sessions := session.NewManager(session.Config{QMgr: n.qmgr, Connections: &n.connections})
	s := sessions.Connect(login, session.Client{Protocol: "AMQP", Address: "192.0.2.1:5000", Application: application, User: "a\nb"}, nil)
	_, inputErr := s.OpenInput(input, qmgr.InputOptions{})
	_, outputErr := s.OpenOutput(route.Address{Queue: output})
	n.must(errors.Join(inputErr, outputErr))
}

func (n *node) definitions() []object.Definition {
	var all []object.Definition
	for _, ns := range object.Namespaces() {
		all = append(all, n.qmgr.Catalog.Definitions(ns)...)
	}
	return all
}

// checkKeywords makes sure that the grammar lets DISPLAY ask for each field that it shows.
func (n *node) checkKeywords(text string, result mqsc.Result) {
	cmd, _ := mqsc.ParseAt(text, 1)
	for _, row := range result.Rows {
		for _, f := range row.Fields {
			if asked, err := mqsc.NewCommand(cmd.Verb, cmd.Type, cmd.Name, nil, f.Keyword); err != nil || asked.Warnings != nil {
				n.t.Errorf("%s shows %s, which cannot be asked for: %v %v", cmd, f.Keyword, err, asked.Warnings)
			}
		}
	}
}

var varying = regexp.MustCompile(`^(QMID|CONN|MSGAGE|START..|L(PUT|GET)....|CHSTA..|LSTMSG..|CLUSDATE|CLUSTIME|BYTS....|X?QTIME|(ALT|CR)(DATE|TIME)|RESETINT|HOSTNAME|VERSION|PLATFORM|PID)$`)

func masked(result mqsc.Result) mqsc.Result {
	for _, row := range result.Rows {
		for i, f := range row.Fields {
			if value := f.Value.String(); value != "" && varying.MatchString(f.Keyword) || strings.HasPrefix(value, "127.0.0.1") || f.Keyword == "SUBSTATE" {
				row.Fields[i].Value = object.TextValue("...")
			}
		}
	}
	return result
}
