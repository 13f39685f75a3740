package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// served is a 'ferry serve' process.
type served struct {
	*exec.Cmd
	t       *testing.T
	logPath string
	client  *client.Client
}

func startServe(t *testing.T, data string) *served {
	s := &served{t: t, logPath: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(s.logPath)
	s.check(err)
	defer log.Close()
	s.Cmd = exec.CommandContext(t.Context(), "ferry", "serve", "--data", data, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	s.Stderr = log
	s.check(s.Start())
	t.Cleanup(func() { _ = s.Wait() })
	s.client, err = client.New(client.Config{URL: s.logs(`http=(\S+) `)[1]})
	s.check(err)
	return s
}

func (s *served) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *served) log() string {
	text, err := os.ReadFile(s.logPath)
	s.check(err)
	return string(text)
}

// logs waits for the log to match, and returns the groups.
func (s *served) logs(pattern string) (groups []string) {
	s.t.Helper()
	testwait.Until(s.t, func() error {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(s.log())
		if groups == nil {
			return fmt.Errorf("no %s in\n%s", pattern, s.log())
		}
		return nil
	})
	return groups
}

func (s *served) run(commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		_, err := s.client.MQSC(s.t.Context(), command)
		s.check(err)
	}
}

func (s *served) putTwo(queue string) {
	s.t.Helper()
	_, err := s.client.Put(s.t.Context(), queue, client.PutOptions{}, client.Text("a"), client.Text("b"))
	s.check(err)
}

func TestServeEndsWithTheCauseWhenItsJournalFails(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a directory with open files cannot be moved")
	}
	t.Parallel()
	data := t.TempDir()
	s := startServe(t, data)
	s.check(os.Rename(filepath.Join(data, "journal"), filepath.Join(data, "gone")))
	s.logs(`ferry serve: the queue manager has stopped: the journal has stopped: .*no such file`)
	if exit, ok := errors.AsType[*exec.ExitError](s.Wait()); !ok || exit.ExitCode() != 1 {
		t.Errorf("it ended with %v", s.ProcessState)
	}
}

func TestTheLogTellsACrashFromACleanEnd(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := startServe(t, data)
	s.run("DEFINE QLOCAL(Q)")
	s.putTwo("Q")
	s.check(s.Process.Kill())
	_ = s.Wait()

	s = startServe(t, data)
	s.logs(`WARN.* recovered .* messages=2 queues=1`)
	if runtime.GOOS == "windows" {
		return // It cannot send an interrupt.
	}
	s.check(s.Process.Signal(os.Interrupt))
	s.check(s.Wait())
	if log := startServe(t, data).log(); strings.Contains(log, "recovered") || !strings.Contains(log, "messages=2 queues=1") {
		t.Errorf("after a clean end:\n%s", log)
	}
}

func TestTheLogHasALineForEachChange(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	s.run("DEFINE QLOCAL(Q)", "DEFINE QLOCAL(Q)", "DISPLAY QLOCAL(Q)", "ALTER QLOCAL(Q) DESCR('private') MAXDEPTH(9)")
	s.putTwo("Q")
	s.run("CLEAR QLOCAL(Q)", "DEFINE CHANNEL(C) CHLTYPE(RCVR)", "STOP CHANNEL(C) MODE(FORCE)", "START CHANNEL(C)", "START CHANNEL(NONE)")
	_, err := s.client.SetQueue(t.Context(), "Q", client.Attributes{"max_depth": 8})
	s.check(err)
	s.putTwo("Q")
	s.run("DELETE QLOCAL(Q) PURGE")

	var got string
	for _, line := range regexp.MustCompile(`INFO.* admin: ran: command=(.*\n)`).FindAllStringSubmatch(s.log(), -1) {
		got += line[1]
	}
	const want = `"DEFINE QLOCAL(Q)"
"ALTER QLOCAL(Q)" changed="DESCR,MAXDEPTH"
"CLEAR QLOCAL(Q)" messages=2
"DEFINE CHANNEL(C)"
"STOP CHANNEL(C) MODE(FORCE)"
"START CHANNEL(C)"
"ALTER QLOCAL(Q)" changed=MAXDEPTH
"DELETE QLOCAL(Q)" messages=2
`
	if got != want {
		t.Errorf("the log has\n%s", got)
	}
}

func TestStatusShowsTheAMQPAddress(t *testing.T) {
	t.Parallel()
	s := startServe(t, t.TempDir())
	page, err := exec.CommandContext(t.Context(), "ferry", "status", "--url", s.client.URL()).Output()
	if address := s.logs(`amqp=(\S+) `)[1]; err != nil || !strings.Contains(string(page), "amqp://"+address+"\n") {
		t.Errorf("%v: %s", err, page)
	}
}
