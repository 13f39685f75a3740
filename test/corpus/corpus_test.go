//go:build shared

// Package corpus runs public MQSC scripts, unchanged, each on a new queue manager. They name other people's hosts
// and ports, so they run only in a network namespace that has nothing but loopback: see `make test-shared`.
package corpus

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

func TestEveryFailureIsExplained(t *testing.T) {
	requireIsolation(t)
	root := filepath.Join(os.Getenv("FERRY_SHARED"), "mqsc-corpus")
	scripts := findScripts(t, root)
	counts := make(map[outcome]int)
	// One at a time, since scripts start listeners on the same ports.
	for _, path := range scripts {
		t.Run(strings.TrimPrefix(path, root+"/"), func(t *testing.T) { run(t, path, counts) })
	}
	t.Logf("%5d scripts", len(scripts))
	for _, o := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%5d %s", counts[o], o)
	}
}

func requireIsolation(t *testing.T) {
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the interface %s is up; run this test through test/isolated", i.Name)
		}
	}
}

func findScripts(t *testing.T, root string) (scripts []string) {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "LICENSE" && entry.Name() != "SOURCES.tsv" {
			scripts = append(scripts, path)
		}
		return err
	})
	if err != nil || len(scripts) == 0 {
		t.Fatalf("FERRY_SHARED must name the directory that holds mqsc-corpus: %v", err)
	}
	return scripts
}

// run also checks that ferry dump --hcl describes what the script has made.
func run(t *testing.T, path string, counts map[outcome]int) {
	script, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer script.Close()
	node := ferrytest.NewNode(t, "QM1").Start()
	server := node.Client()
	past := history{defined: make(map[string]outcome), started: make(map[string]bool)}
	for reader := mqsc.NewReader(script); ; {
		statement, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		result, err := server.MQSCAt(t.Context(), statement.Text, statement.Line)
		if err != nil {
			t.Fatal(err)
		}
		answer := strings.Join(result.Text, "\n")
		o := past.judge(statement.Text, reason.Code(result.Reason), answer)
		counts[o]++
		switch o {
		case succeeded:
		case unexplained:
			t.Errorf("%s\n%s", statement.Text, answer)
		default:
			t.Logf("%s: %s", o, answer)
		}
	}
	dump := node.PlanDump()
	var secrets []string
	for _, variable := range ferrytest.StandIns(dump) {
		secrets = append(secrets, variable+"=secret")
	}
	node.ReplaceFromDump(dump, secrets...).Stop()
}
