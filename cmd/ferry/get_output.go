package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// messageReader is what get and browse share: the flags that select messages, and their output.
type messageReader struct {
	clientFlags
	count     int
	selection client.BrowseOptions
	storedID  string
	explain   bool
	dir       string
	raw       bool
	topics    bool

	pipe pipe // Set while each write waits for the next program to read it.
}

func (r *messageReader) register(command *cobra.Command) {
	r.clientFlags.register(command)
	set := command.Flags()
	set.IntVarP(&r.count, "count", "n", 0, "stop after this many messages (default all)")
	set.Var(idFlag{&r.selection.MessageID}, "message-id", "select the message with this identifier")
	set.Var(idFlag{&r.selection.CorrelationID}, "correlation-id", "select messages with this correlation identifier")
	set.StringVar(&r.selection.CorrelationText, "correlation-text", "", "select messages with this correlation identifier, given as free `text` as in JMS")
	set.Var(idFlag{&r.selection.GroupID}, "group-id", "select messages of the group with this identifier")
	set.BoolVar(&r.explain, "explain", false, "describe reports and dead letters on standard error (default on a terminal)")
	set.StringVar(&r.dir, "dir", "", "write each message to a file in this `directory`, named by its identifier")
	set.BoolVar(&r.raw, "raw", false, "write bodies as they are, with no newline after them")
	command.MarkFlagsMutuallyExclusive("raw", "json")
}

// batchSize returns how many messages to ask for, once done messages have come. It returns zero when --count is
// reached.
func (r *messageReader) batchSize(done int) int {
	const most = 500
	if r.count == 0 {
		return most
	}
	return max(min(most, r.count-done), 0)
}

// prepareOutput checks the flags, and makes the directory for --dir.
func (r *messageReader) prepareOutput(command *cobra.Command) error {
	if command.Flags().Changed("count") && r.count < 1 {
		return usageError(command, errors.New("--count must be 1 or more"))
	}
	if err := checkNotEmpty(command, "correlation-text"); err != nil {
		return usageError(command, err)
	}
	if r.dir != "" {
		if err := os.MkdirAll(r.dir, 0o777); err != nil {
			return err
		}
	}
	if !command.Flags().Changed("explain") {
		r.explain = !r.json && isTerminal(os.Stdout)
	}
	return nil
}

// write writes one message, unbuffered. After an error, seen says whether some of it may have been read.
func (r *messageReader) write(m client.Message) (seen bool, err error) {
	if r.explain {
		fmt.Fprint(os.Stderr, explain(m))
	}
	data := m.Body
	if r.topics {
		data = append([]byte(m.Topic+"\t"), data...)
	}
	if r.json {
		if data, err = m.MarshalJSON(); err != nil {
			return false, err
		}
	}
	if r.dir != "" {
		return true, writeNewFile(filepath.Join(r.dir, m.MessageID.String()), data)
	}
	if !r.raw {
		data = append(data, '\n')
	}
	n, err := os.Stdout.Write(data)
	if r.pipe == nil {
		return n > 0, err
	}
	if err == nil {
		err = r.pipe.awaitRead()
	}
	return err == nil || n > r.pipe.unread(), err
}

// sync flushes the output if it is a file or directory. Some file systems report a full disk only then.
func (r *messageReader) sync() error {
	if r.dir != "" {
		return atomicfile.SyncDir(r.dir)
	}
	info, err := os.Stdout.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return os.Stdout.Sync()
}

// writeNewFile never overwrites a file, because applications may give two messages the same identifier.
func writeNewFile(path string, data []byte) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := os.OpenFile(path, flags, 0o666)
	if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(path+"."+rand.Text(), flags, 0o666)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// explain describes a report or a dead letter, for --explain. It is empty for other messages.
func explain(m client.Message) string {
	var lines string
	if m.Type == client.TypeReport {
		feedback := fmt.Sprint("feedback ", m.Feedback)
		if m.FeedbackName != "" {
			feedback = fmt.Sprintf("%s (%d %s)", m.FeedbackMeaning, m.Feedback, m.FeedbackName)
		}
		lines = fmt.Sprintf("Report on %s: %s\n", m.CorrelationID, feedback)
	}
	if m.DeadLetter != nil {
		lines += "Dead letter " + explainDeadLetter(m.DeadLetter, "; ") + "\n"
	}
	return lines
}

func explainDeadLetter(h *client.DeadLetter, separator string) string {
	if h == nil {
		return "no dead-letter header, so it can be forwarded or discarded, but not retried"
	}
	to := h.Queue
	if h.QMgr != "" {
		to += " on " + h.QMgr
	}
	parts := []string{fmt.Sprintf("for %s: %s (%d %s)", printable(to), h.Meaning, h.Reason, h.ReasonName)}
	if h.Cause != "" {
		parts = append(parts, printable(h.Cause))
	}
	if h.PutApplName != "" && !h.PutTime.IsZero() {
		parts = append(parts, fmt.Sprintf("given up by %s at %s", printable(h.PutApplName), h.PutTime.Local().Format(time.DateTime)))
	}
	return strings.Join(parts, separator)
}
