//go:build unix

package queuemanager

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	ctrlC   = "\x03"
	ctrlD   = "\x04"
	upArrow = "\x1b[A"
)

// terminal is `ferry mqsc` on a pseudo-terminal.
type terminal struct {
	t        *testing.T
	keyboard *os.File
	exit     chan int

	mu     sync.Mutex
	unread string
}

func openTerminal(t *testing.T, node *ferrytest.Node, history string, args ...string) *terminal {
	cmd := exec.CommandContext(t.Context(), ferrytest.Binary(), append([]string{"mqsc"}, args...)...)
	cmd.Env = append(os.Environ(), "TERM=xterm", "FERRY_URL="+node.URL(), "FERRY_HISTORY="+history, "GORACE=atexit_sleep_ms=0")
	keyboard, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	must(t, err)
	term := &terminal{t: t, keyboard: keyboard, exit: make(chan int, 1)}
	go func() {
		defer keyboard.Close()
		buffer := make([]byte, 4096)
		for n, err := keyboard.Read(buffer); err == nil; n, err = keyboard.Read(buffer) {
			term.mu.Lock()
			term.unread += string(buffer[:n])
			term.mu.Unlock()
		}
		_ = cmd.Wait()
		term.exit <- cmd.ProcessState.ExitCode()
	}()
	term.press("", "> ")
	return term
}

// press types keys, and waits for each of the texts to appear in turn.
func (term *terminal) press(keys string, texts ...string) {
	term.t.Helper()
	if _, err := term.keyboard.WriteString(keys); err != nil && keys != "" {
		term.t.Fatal(err)
	}
	for _, text := range texts {
		testwait.Until(term.t, func() error {
			term.mu.Lock()
			defer term.mu.Unlock()
			_, rest, found := strings.Cut(term.unread, text)
			if !found {
				return fmt.Errorf("after the keys %q, %q is not in %q", keys, text, term.unread)
			}
			term.unread = rest
			return nil
		})
	}
}

func (term *terminal) leave(keys string, exitCode int) {
	term.t.Helper()
	term.press(keys)
	testwait.Until(term.t, func() error {
		if len(term.exit) == 0 {
			return errors.New("the shell has not ended")
		}
		return nil
	})
	if got := <-term.exit; got != exitCode {
		term.t.Errorf("after %q the exit code is %d, not %d: %q", keys, got, exitCode, term.unread)
	}
}

func TestShellCompletesContinuesAndRemembers(t *testing.T) {
	t.Parallel()
	node := ferrytest.NewNode(t, "QM1").Start()
	history := filepath.Join(t.TempDir(), "new", "history")
	node.MQSC("DEF QL('invoices')")

	term := openTerminal(t, node, history)
	term.press("defi\tqlo\tORDERS) descr('café') +\r", "   + ")
	term.press("\tmsgd\tf\tboqn\tinv\t\r", "AMQ8006I", "QM1> ")
	term.press("dis ql(or\tmaxd\t\r", "MAXDEPTH(5000)", "QM1> ")
	term.press("alter qmgr clwl\t\t", "CLWLMRUC(", "CLWLUSEQ(")
	term.press(ctrlC, "^C", "QM1> ")
	term.press("DEFINE QLOCAL(DROPPED) +\r", "   + ")
	term.press("maxd\t", "MAXDEPTH(")
	term.press(ctrlC, "^C", "QM1> ")
	term.press("alter qmgr keyrpwd('hunter2') nonsense\r", "AMQ8405I", "QM1> ")
	term.leave(ctrlD, 10)

	const define = "DEFINE QLOCAL(ORDERS) descr('café') MSGDLVSQ(FIFO) BOQNAME('invoices')"
	if saved, err := os.ReadFile(history); string(saved) != define+"\ndis ql(ORDERS) MAXDEPTH\n" {
		t.Errorf("the history is %q, %v", saved, err)
	}
	if _, code := node.Run("DIS QL(DROPPED)", "mqsc"); code != 10 {
		t.Error("a command ran after Ctrl-C")
	}

	term = openTerminal(t, node, history)
	term.press(upArrow+upArrow+" replace maxdepth(7)\r", "AMQ8006I", "QM1> ")
	term.press("dis ql(ORDERS) descr maxdepth\r", "DESCR(café)", "MAXDEPTH(7)", "QM1> ")
	term.leave("end\r", 0)

	term = openTerminal(t, node, history)
	node.Stop()
	term.press("dis ql(o\t)\r", node.URL(), "QM1> ")
	node.Start()
	term.press("ping qmgr\r", "AMQ8415I", "QM1> ")
	term.leave("Exit\r", 10)
}

func TestShellRunsEachCommandAtEveryMember(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	term := openTerminal(t, nodes[0], filepath.Join(t.TempDir(), "history"), "--member", "*")
	term.press("dis qmgr descr\r", "== QM1 ==", "QMNAME(QM1)", "== QM2 ==", "QMNAME(QM2)", "*> ")
	nodes[1].Kill()
	term.press("ping qmgr\r", "AMQ8415I", "== QM2 ==", "*> ")
	term.leave("end\r", 10)
}

func TestShellChecksWithoutAQueueManagerOrAHistory(t *testing.T) {
	t.Parallel()
	term := openTerminal(t, ferrytest.NewNode(t, "QM1"), t.TempDir(), "--check")
	term.press("def ql(A) qsvciev(high)\r", "FRY0003W", "check> ")
	term.press("quit\r", "One command: 0 honoured, 1 with something kept")
	term.leave("", 0)
}
