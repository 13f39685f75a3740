package interop

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

const examples = "../../docs/examples"

func TestTheManualShowsEachExampleAsItRuns(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reference/amqp.md")
	must(t, err)
	files, err := fs.Glob(os.DirFS(examples), "*/*.*")
	if err != nil || len(files) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, file := range files {
		code, err := os.ReadFile(filepath.Join(examples, file))
		must(t, err)
		if !strings.Contains(string(manual), "\n"+string(code)+"```\n") {
			t.Errorf("docs/reference/amqp.md differs from docs/examples/%s: paste the file in", file)
		}
	}
}

func TestTheGoExample(t *testing.T) {
	t.Parallel()
	runExample(t, exec.CommandContext(testwait.Context(t), "go", "run", examples+"/go"))
}

// runExample checks that an example prints its order, and leaves nothing behind.
func runExample(t *testing.T, example *exec.Cmd) {
	node := startNode(t, "QM1", "ORDERS")
	var stderr bytes.Buffer
	example.Env, example.Stderr = append(example.Environ(), "AMQP_URL="+node.AMQPURL()), &stderr
	if output, err := example.Output(); err != nil || strings.TrimSpace(string(output)) != "two anchors" {
		t.Fatalf("the example printed %q and ended with %v:\n%s", output, err, &stderr)
	}
	awaitDepth(t, "ORDERS", 0, node)
}
