package queuemanager

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// pipedCommand is a client command, and the reading end of its output.
type pipedCommand struct {
	t       *testing.T
	command *exec.Cmd
	stderr  bytes.Buffer
	*os.File
}

func startPiped(t *testing.T, n *ferrytest.Node, overSocket bool, args ...string) *pipedCommand {
	var fds [2]int
	var err error
	if overSocket {
		fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	} else {
		err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	}
	must(t, err)
	p := &pipedCommand{t: t, File: os.NewFile(uintptr(fds[0]), "reader")}
	writer := os.NewFile(uintptr(fds[1]), "writer")
	defer writer.Close()
	t.Cleanup(func() { _ = p.Close() })
	p.command = exec.CommandContext(t.Context(), ferrytest.Binary(), append(args, "--url", n.URL())...)
	p.command.Stdout, p.command.Stderr = writer, &p.stderr
	must(t, p.command.Start())
	return p
}

// awaitOutput returns once there is something to read.
func (p *pipedCommand) awaitOutput() {
	testwait.Until(p.t, func() error {
		if n, err := unix.IoctlGetInt(int(p.Fd()), unix.TIOCINQ); err != nil || n == 0 {
			return io.ErrNoProgress
		}
		return nil
	})
}

func (p *pipedCommand) wantFailure(says string) {
	p.t.Helper()
	_ = p.command.Wait()
	if got := p.command.ProcessState.ExitCode(); got != 1 || !strings.Contains(p.stderr.String(), says) {
		p.t.Fatalf("%v ended with %d and said %q, want 1 and %q", p.command.Args, got, &p.stderr, says)
	}
}

func TestGetAcknowledgesOnlyWhatItsReaderTook(t *testing.T) {
	n := startWithQueue(t, "BOTHRESH(1) BOQNAME(ASIDE)")
	all := numbered(1000)
	n.MustRun(strings.Join(all, "\n"), "put", "Q")

	idle := startPiped(t, n, false, "get", "Q")
	idle.awaitOutput()
	must(t, idle.Close())
	idle.wantFailure("got 0 messages from Q")
	awaitBackoutCounts(t, n, strings.TrimSpace(strings.Repeat("0 ", 100)))

	// Like head, these readers ask for much, and use only the first lines.
	for i, overSocket := range []bool{false, true} {
		head := startPiped(t, n, overSocket, "get", "Q")
		lines := bufio.NewReader(head)
		for _, want := range all[3*i : 3*i+3] {
			head.awaitOutput()
			if got, err := lines.ReadString('\n'); got != want+"\n" {
				t.Fatalf("got %q (%v), want %s", got, err, want)
			}
		}
		head.awaitOutput()
		must(t, head.Close())
		head.wantFailure("got 3 messages from Q")
	}
	if rest := n.MustRun("", "get", "Q"); rest != strings.Join(all[6:], "\n")+"\n" || n.Depth("Q")+n.Depth("ASIDE") != 0 {
		t.Errorf("the rest is %.100q", rest)
	}
}

func TestGetAcknowledgesAsASlowReaderGoesOn(t *testing.T) {
	n := startWithQueue(t, "")
	n.MustRun(strings.Join(numbered(400), "\n"), "put", "Q")
	slow := startPiped(t, n, false, "get", "Q")
	lines, read := bufio.NewReader(slow), 0
	testwait.Until(t, func() error {
		_, err := lines.ReadString('\n')
		must(t, err)
		read++
		if depth := n.Depth("Q"); depth > 380 {
			return fmt.Errorf("the depth is %d after %d were read", depth, read)
		}
		return nil
	})
	if read > 50 {
		t.Errorf("%d messages were read before 20 were acknowledged", read)
	}
	must(t, slow.Close())
	slow.wantFailure("broken pipe")
}

func TestGetMarksWhatItsReaderMayHaveSeen(t *testing.T) {
	n := startWithQueue(t, "BOTHRESH(1) BOQNAME(ASIDE)")
	putToQ(t, n, client.Text(strings.Repeat("x", 200_000)), client.Text("b"))
	partial := startPiped(t, n, false, "get", "Q")
	_, err := partial.Read(make([]byte, 10))
	must(t, err)
	must(t, partial.Close())
	partial.wantFailure("broken pipe")
	awaitBackoutCounts(t, n, "0r 0")

	n.MQSC("CLEAR QL(Q)")
	n.MustRun("a\nb", "put", "Q")
	interrupted := startPiped(t, n, false, "get", "Q")
	interrupted.awaitOutput()
	must(t, interrupted.command.Process.Signal(os.Interrupt))
	interrupted.wantFailure("after 0 messages")
	awaitBackoutCounts(t, n, "0r 0")
}

func TestSubLeavesUnreadPublicationsOnADurableSubscription(t *testing.T) {
	n := startWithQueue(t, "")
	n.MustRun("", "sub", "t", "--durable=D", "--wait=0s")
	n.MustRun("a\nb", "pub", "t")
	idle := startPiped(t, n, false, "sub", "--durable=D", "--wait=0s")
	idle.awaitOutput()
	must(t, idle.Close())
	idle.wantFailure("got 0 messages")
	n.Expect("", "sub --durable=D --wait=0s", 0, "a\nb\n")
}
