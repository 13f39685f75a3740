//go:build unix

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/testwait"
)

// streamRig is a queue manager with a queue Q. Commands reach it through a relay that can lose answers.
type streamRig struct {
	t      *testing.T
	client *client.Client
	relay  *httptest.Server
}

// newStreamRig asks loses, unless it is nil, about each request that was carried out.
func newStreamRig(t *testing.T, loses func(path string) bool) *streamRig {
	t.Parallel()
	r := &streamRig{t: t}
	b, err := broker.Start(broker.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0"})
	r.must(err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.HTTPAddr()})
	proxy.ModifyResponse = func(response *http.Response) error {
		if loses != nil && loses(response.Request.URL.Path) {
			return errors.New("lost")
		}
		return nil
	}
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	r.relay = httptest.NewServer(proxy)
	t.Cleanup(func() {
		r.must(b.Close())
		r.relay.Close()
	})
	r.client, err = client.New(client.Config{URL: b.HTTPAddr()})
	r.must(err)
	_, err = r.client.SetQueue(t.Context(), "Q", nil)
	r.must(err)
	return r
}

func (r *streamRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *streamRig) ferry(args ...string) *exec.Cmd {
	command := exec.CommandContext(r.t.Context(), "ferry", append(args, "--url", r.relay.URL)...)
	command.Stderr = new(bytes.Buffer)
	return command
}

// ended checks a command's outcome, and what it wrote to standard error.
func (r *streamRig) ended(command *exec.Cmd, err error, succeeds bool, says string) {
	r.t.Helper()
	if said := fmt.Sprint(command.Stderr); (err == nil) != succeeds || !strings.Contains(said, says) {
		r.t.Fatalf("%v ended with %v and said %q, want %q", command.Args, err, said, says)
	}
}

func (r *streamRig) put(lines string) {
	r.t.Helper()
	put := r.ferry("put", "Q")
	put.Stdin = strings.NewReader(lines)
	r.ended(put, put.Run(), true, "")
}

func (r *streamRig) holds(lines string) {
	r.t.Helper()
	if got, err := r.ferry("browse", "Q").Output(); err != nil || string(got) != lines {
		r.t.Fatalf("the queue holds %d bytes, %.40q (%v), want %d bytes, %.40q", len(got), got, err, len(lines), lines)
	}
}

func (r *streamRig) until(condition func(client.QueueStatus) bool) {
	r.t.Helper()
	testwait.Until(r.t, func() error {
		queue, err := r.client.Queue(r.t.Context(), "Q")
		if err == nil && !condition(*queue.Status) {
			err = fmt.Errorf("the queue is %+v", *queue.Status)
		}
		return err
	})
}

func TestPutSendsALineAtOnceAndCountsWhenInterrupted(t *testing.T) {
	r := newStreamRig(t, nil)
	put := r.ferry("put", "Q")
	input, err := put.StdinPipe()
	r.must(errors.Join(err, put.Start()))
	for i, typed := range []string{"a\n", "b\nunfinished"} {
		fmt.Fprint(input, typed)
		r.until(func(q client.QueueStatus) bool { return q.Depth == i+1 })
	}
	r.must(put.Process.Signal(os.Interrupt))
	r.ended(put, put.Wait(), false, "Put 2 messages to Q; the rest were not put.")
	r.holds("a\nb\n")
}

func TestLostAnswersDoubleAndLoseNothing(t *testing.T) {
	var requests atomic.Int32
	r := newStreamRig(t, func(path string) bool {
		return (strings.HasSuffix(path, "/messages") || strings.HasSuffix(path, "/ack")) && requests.Add(1)%3 != 0
	})
	lines := numberLines(2500)
	r.put(lines)
	get := r.ferry("get", "Q")
	got, err := get.Output()
	r.ended(get, err, true, "")
	if string(got) != lines {
		t.Errorf("got %d bytes, want %d", len(got), len(lines))
	}
	r.until(func(q client.QueueStatus) bool { return q.Depth == 0 })
}

func TestPutSaysWhatIsInDoubtWhenItGivesUp(t *testing.T) {
	var requests atomic.Int32
	r := newStreamRig(t, func(string) bool {
		return requests.Add(1) > 2 // After the check of readiness, and one put.
	})
	put := r.ferry("put", "Q", "--retry-for", "50ms")
	input, err := put.StdinPipe()
	r.must(errors.Join(err, put.Start()))
	fmt.Fprintln(input, "a")
	r.until(func(q client.QueueStatus) bool { return q.Depth == 1 })
	fmt.Fprintln(input, "b")
	r.ended(put, put.Wait(), false, "Put 1 message to Q. Of the next 1, either all or none were put")
}

func TestAnAbsentQueueManagerIsReportedAtOnce(t *testing.T) {
	r := newStreamRig(t, func(string) bool { return true })
	for _, name := range []string{"put", "get"} {
		command := r.ferry(name, "Q", "--retry-for", "1h")
		r.ended(command, command.Run(), false, "Start one with 'ferry serve'")
	}
}

func TestAdviceIsGivenOnce(t *testing.T) {
	r := newStreamRig(t, func(string) bool { return true })
	for _, name := range []string{"put", "pub", "get", "sub", "suspend", "resume", "drain", "leave", "force-remove"} {
		command := r.ferry(name, "NAME")
		r.ended(command, command.Run(), false, "no queue manager answers")
		if said := fmt.Sprint(command.Stderr); strings.Count(said, "Start one with 'ferry serve'") != 1 {
			t.Errorf("%s said %q", name, said)
		}
	}
}

func TestGetLosesNothingToAClosedPipeOrAFullDisk(t *testing.T) {
	r := newStreamRig(t, nil)
	r.put("a\nb\n")
	reader, pipe, err := os.Pipe()
	r.must(errors.Join(err, reader.Close()))
	outputs := map[string]*os.File{"broken pipe": pipe}
	if full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0); err == nil {
		outputs["no space"] = full
	}
	for cause, output := range outputs {
		get := r.ferry("get", "Q")
		get.Stdout = output
		r.ended(get, get.Run(), false, cause)
		r.must(output.Close())
		r.holds("a\nb\n")
	}
}

func TestABackupThatIsCompleteSucceedsWithoutItsClosingText(t *testing.T) {
	r := newStreamRig(t, nil)
	readOnly, err := os.Open(os.DevNull)
	r.must(err)
	defer readOnly.Close()
	backup := r.ferry("backup", filepath.Join(t.TempDir(), "qm1.tar.gz"))
	backup.Stdout = readOnly
	r.ended(backup, backup.Run(), true, "")
}

func TestGetHoldsForASlowReaderAndAcknowledgesWhatItRead(t *testing.T) {
	var extensions atomic.Int32
	r := newStreamRig(t, func(path string) bool {
		if strings.HasSuffix(path, "/extend") {
			extensions.Add(1)
		}
		return false
	})
	rest := strings.Repeat("x", 2<<20) + "\nlast\n" // More than a pipe takes.
	r.put("first\n" + rest)
	get := r.ferry("get", "Q", "--hold", "3s")
	output, err := get.StdoutPipe()
	r.must(errors.Join(err, get.Start()))
	_, err = io.ReadFull(output, make([]byte, len("first\n")))
	r.must(err)
	r.until(func(q client.QueueStatus) bool { return extensions.Load() > 0 && q.Depth == 2 && q.UncommittedGets > 0 })
	r.must(output.Close())
	r.ended(get, get.Wait(), false, "got 1 message from Q")
	r.holds(rest)
}

func TestGetFollowsUntilInterrupted(t *testing.T) {
	r := newStreamRig(t, nil)
	get := r.ferry("get", "Q", "--follow")
	output, err := get.StdoutPipe()
	r.must(errors.Join(err, get.Start()))
	lines := bufio.NewReader(output)
	for _, want := range []string{"a\n", "b\n"} {
		r.put(want)
		if got, err := lines.ReadString('\n'); got != want {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	r.must(get.Process.Signal(os.Interrupt))
	_, _ = io.Copy(io.Discard, lines)
	r.ended(get, get.Wait(), true, "")
	r.until(func(q client.QueueStatus) bool { return q.Depth == 0 })
}

func TestGetOverwritesNoFile(t *testing.T) {
	r := newStreamRig(t, nil)
	twin := client.Message{Descriptor: client.Descriptor{MessageID: client.ID{1}}, Body: []byte("twin")}
	_, err := r.client.Put(t.Context(), "Q", client.PutOptions{}, twin, twin)
	r.must(err)
	dir := t.TempDir()
	get := r.ferry("get", "Q", "--dir", dir)
	r.ended(get, get.Run(), true, "")
	files, _ := filepath.Glob(filepath.Join(dir, twin.MessageID.String()+"*"))
	if len(files) != 2 {
		t.Fatalf("got the files %v", files)
	}
	if body, err := os.ReadFile(files[1]); string(body) != "twin" {
		t.Errorf("got %q, %v", body, err)
	}
}
