package configs_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	n, dir := ferrytest.NewNode(t, "QM1"), t.TempDir()
	path := filepath.Join(dir, "node.hcl")
	for _, c := range []struct{ file, script, want string }{
		{`mqsc = ["s.mqsc"]`, "DEFINE QLOCAL(A)\nDEFIEN QLOCAL(B)", "s.mqsc:2:1: "},
		{`listen = "0.0.0.0:1"`, "", "node.hcl:1:10: listen address"},
		{`advertise = "host:0"`, "", "node.hcl:1:13: advertise address"},
		{`name = "Q M"`, "", "node.hcl:1:8: the queue manager name"},
	} {
		for name, text := range map[string]string{path: c.file, filepath.Join(dir, "s.mqsc"): c.script} {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for _, args := range [][]string{{"validate", path}, {"serve", "--config", path}} {
			if output, code := n.Run("", append(args, "--data", n.Dir)...); code != 1 || !strings.Contains(output, c.want) {
				t.Errorf("%s with %s ended with %d: %s", args[0], c.file, code, output)
			}
		}
	}
	n.MustRun("", "validate", path, "--name", "QM", "--data", n.Dir)
	if _, err := os.Stat(n.Dir); !os.IsNotExist(err) {
		t.Errorf("the data directory was made: %v", err)
	}
}

// demo returns the command, in a directory outside the checkout that must be empty again when the test ends.
func demo(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), testwait.Timeout)
	cmd := exec.CommandContext(ctx, ferrytest.Binary(), append([]string{"demo"}, args...)...)
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = append(os.Environ(), "TMPDIR="+cmd.Dir, "TMP="+cmd.Dir)
	t.Cleanup(func() {
		cancel()
		if left, err := os.ReadDir(cmd.Dir); err != nil || len(left) > 0 {
			t.Errorf("the demo left %v behind (%v)", left, err)
		}
	})
	return cmd
}

func TestDemoOnce(t *testing.T) {
	t.Parallel()
	output, err := demo(t, "--once").Output()
	for _, want := range []string{"EAST  5 ", "WEST  5 ", "Every message arrived exactly once"} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("the demo ended with %v, and should show %q:\n%s", err, want, output)
		}
	}
}

func TestTheDemosSuggestionsWork(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it needs a POSIX shell and signals")
	}
	t.Parallel()
	cmd := demo(t)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	script := "set -e\n"
	for lines := bufio.NewScanner(stdout); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		if strings.Contains(lines.Text(), "--url") {
			script += lines.Text() + "\n"
		}
	}
	output, err := exec.Command("sh", "-c", script).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "order-") || !strings.HasSuffix(string(output), "\nhello\n") {
		t.Errorf("%s\nended with %v:\n%s", script, err, output)
	}
	if err = cmd.Process.Signal(os.Interrupt); err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		t.Errorf("the demo did not end cleanly: %v", err)
	}
}
