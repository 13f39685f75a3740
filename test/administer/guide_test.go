//go:build administer

package administer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

// guideBlock is a fenced block of a page. Its tag is the word after the language, which readers do not see.
type guideBlock struct{ language, tag, text string }

func guideBlocks(page string) (blocks []guideBlock) {
	for _, found := range regexp.MustCompile("(?ms)^```(\\w*) ?(\\w*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, guideBlock{found[1], found[2], found[3]})
	}
	return blocks
}

// guideStep is a command of a console block, with what the page says of its outcome.
type guideStep struct {
	command  string
	exitCode int
	// lines must be among the output's, in this order. Blanks count as one, and "..." stands for any text.
	lines []string
}

func (b guideBlock) steps() (steps []guideStep) {
	for line := range strings.Lines(b.text) {
		command, isCommand := strings.CutPrefix(strings.TrimSpace(line), "$ ")
		if !isCommand {
			last := &steps[len(steps)-1]
			last.lines = append(last.lines, line)
			continue
		}
		_, code, _ := strings.Cut(command, "# Exits with ")
		exitCode, _ := strconv.Atoi(strings.TrimSuffix(code, "."))
		steps = append(steps, guideStep{command: command, exitCode: exitCode})
	}
	return steps
}

func (s guideStep) check(output string, exitCode int) error {
	if exitCode != s.exitCode {
		return fmt.Errorf("%s\nended with %d, want %d:\n%s", s.command, exitCode, s.exitCode, output)
	}
	squeeze := func(line string) string { return strings.Join(strings.Fields(line), " ") }
	missing := s.lines
	for line := range strings.Lines(output) {
		if len(missing) == 0 {
			break
		}
		pattern := strings.ReplaceAll(regexp.QuoteMeta(squeeze(missing[0])), `\.\.\.`, ".*")
		if regexp.MustCompile("^" + pattern + "$").MatchString(squeeze(line)) {
			missing = missing[1:]
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("%s\ndid not print\n%sbut\n%s", s.command, missing[0], output)
	}
	return nil
}

// guideShell runs each command in a bash of its own, which inherits the variables and functions of those before it.
type guideShell struct {
	t   *testing.T
	dir string
}

// run returns the command's output, standard error included. The programs in extraPath can be run beside the system's.
func (s guideShell) run(command, extraPath string) (output string, exitCode int) {
	s.t.Helper()
	const carryOver = `. ./.inherited; PATH=$1; set -a -o pipefail; trap '{ export -p; declare -f; } > .inherited' EXIT` + "\n"
	path := extraPath + string(filepath.ListSeparator) + os.Getenv("PATH")
	cmd := exec.CommandContext(testwait.Context(s.t), "bash", "-c", carryOver+command, "bash", path)
	// Neither a proxy, a .curlrc nor a login of whoever runs the test may count.
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, []string{"HOME=" + s.dir, "GORACE=atexit_sleep_ms=0"}, testwait.Timeout
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return string(printed), cmd.ProcessState.ExitCode()
}

func newGuideShell(t *testing.T) guideShell {
	s := guideShell{t, t.TempDir()}
	s.write(".inherited", "")
	return s
}

func (s guideShell) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(s.t, os.WriteFile(path, []byte(text), 0o700))
}

func (s guideShell) variable(name string) string {
	s.t.Helper()
	value, _ := s.run(`printf %s "$`+name+`"`, s.dir)
	return value
}
