package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// readFlags are the flags that get and browse share.
type readFlags struct {
	clientFlags
	count           int
	messageID       client.ID
	correlationID   client.ID
	correlationText string
	groupID         client.ID
	explain         bool
	dir             string
	raw             bool
	topics          bool
}

func (f *readFlags) register(command *cobra.Command) {
	f.clientFlags.register(command)
	set := command.Flags()
	set.IntVarP(&f.count, "count", "n", 0, "stop after this many messages (default all)")
	set.Var(idFlag{&f.messageID}, "message-id", "select the message with this identifier")
	set.Var(idFlag{&f.correlationID}, "correlation-id", "select messages with this correlation identifier")
	set.StringVar(&f.correlationText, "correlation-text", "", "select messages with this correlation identifier, given as free `text` as in JMS")
	set.Var(idFlag{&f.groupID}, "group-id", "select messages of the group with this identifier")
	set.BoolVar(&f.explain, "explain", false, "describe reports and dead letters on standard error (default on a terminal)")
	set.StringVar(&f.dir, "dir", "", "write each message to a file in this `directory`, named by its identifier")
	set.BoolVar(&f.raw, "raw", false, "write bodies as they are, with no newline after them")
	command.MarkFlagsMutuallyExclusive("raw", "json")
}

// batchSize returns how many messages to ask for, once done messages have come. It returns zero when --count is
// reached.
func (f *readFlags) batchSize(done int) int {
	const most = 500
	if f.count == 0 {
		return most
	}
	return max(min(most, f.count-done), 0)
}

// messageOutput is where get and browse write messages.
type messageOutput struct {
	flags          *readFlags
	stdout, stderr io.Writer
	pipe           pipe // Set while each write waits for the reader.
}

func (f *readFlags) openOutput(command *cobra.Command) (*messageOutput, error) {
	if command.Flags().Changed("count") && f.count < 1 {
		return nil, usageError(command, errors.New("--count must be 1 or more"))
	}
	if err := checkNotEmpty(command, "correlation-text"); err != nil {
		return nil, usageError(command, err)
	}
	if f.dir != "" {
		if err := os.MkdirAll(f.dir, 0o777); err != nil {
			return nil, err
		}
	}
	if !command.Flags().Changed("explain") {
		f.explain = !f.json && isTerminal(command.OutOrStdout())
	}
	return &messageOutput{flags: f, stdout: command.OutOrStdout(), stderr: command.ErrOrStderr()}, nil
}

// awaitReader makes each write to a pipe wait until it is read. With one message in the pipe at a time, a reader that
// stops early, such as head, has buffered no others.
func (o *messageOutput) awaitReader() (restore func()) {
	if o.flags.dir == "" {
		o.pipe = pipeOf(o.stdout)
	}
	if o.pipe == nil {
		return func() {}
	}
	return o.pipe.restore
}

// write writes one message, unbuffered. After an error, seen says whether some of it may have been read.
func (o *messageOutput) write(m client.Message) (seen bool, err error) {
	if o.flags.explain {
		_, _ = io.WriteString(o.stderr, explain(m))
	}
	data := m.Body
	if o.flags.topics {
		data = append([]byte(m.Topic+"\t"), data...)
	}
	if o.flags.json {
		if data, err = m.MarshalJSON(); err != nil {
			return false, err
		}
	}
	if o.flags.dir != "" {
		return true, writeNewFile(filepath.Join(o.flags.dir, m.MessageID.String()), data)
	}
	if !o.flags.raw {
		data = append(data, '\n')
	}
	n, err := o.stdout.Write(data)
	if o.pipe == nil {
		return n > 0, err
	}
	if err == nil {
		err = o.pipe.awaitRead()
	}
	return err == nil || n > o.pipe.unread(), err
}

// sync flushes the output if it is a file or directory. Some file systems report a full disk only then.
func (o *messageOutput) sync() error {
	if o.flags.dir != "" {
		return atomicfile.SyncDir(o.flags.dir)
	}
	file, ok := o.stdout.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return file.Sync()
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
		return "no dead-letter header: take it with 'ferry get'"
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
