package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// mqscSession runs statements, and prints and counts their results.
type mqscSession struct {
	clientFlags
	check, verbose bool

	client  *client.Client // Nil with --check.
	checker *mqsc.Checker  // Nil without --check.
	members []target       // Those at which the shell runs each command, with --member '*'.
	qmgr    string
	out     io.Writer
	typed   bool // The user is typing the statements, so they need no echo and have no line numbers.
	more    bool // The next statement has been read already.
	tally   mqsc.Tally
}

func newMQSCCommand() *cobra.Command {
	var s mqscSession
	command := &cobra.Command{
		Use:   "mqsc [FILE]",
		Short: "Run MQSC commands from a file, standard input or a shell",
		Long: `Run MQSC commands from a file, from standard input, or in an interactive shell.

As with runmqsc, a command that fails does not stop the script. The exit code is 0 if every command succeeded,
10 if a command failed, and 20 if the commands could not be run.

With --check nothing is run. A report says what would be honoured, what would be kept without effect,
and what would be refused and why. The exit code is 10 if a command would fail.`,
		Example: `  ferry mqsc queues.mqsc
  echo 'DISPLAY QLOCAL(*) CURDEPTH' | ferry mqsc
  ferry mqsc --check queues.mqsc`,
		RunE: func(command *cobra.Command, args []string) error {
			err := s.run(command, args)
			if exit := exitOf(err); err != nil && exit.code != mqsc.ExitFailed {
				return &exitError{code: mqsc.ExitNotRun, cause: exit.cause}
			}
			return err
		},
	}
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return &exitError{code: mqsc.ExitNotRun, cause: usageError(command, err)}
	})
	s.registerWithMembers(command)
	command.Flags().BoolVar(&s.check, "check", false, "report what the commands would do; this needs no queue manager")
	command.Flags().BoolVar(&s.verbose, "verbose", false, "with --check, show each command and its result before the report")
	return command
}

func (s *mqscSession) run(command *cobra.Command, args []string) error {
	if len(args) > 1 {
		return usageError(command, errors.New("name one file at most"))
	}
	if s.verbose && (!s.check || s.json) {
		return usageError(command, errors.New("--verbose goes with --check, and without --json"))
	}
	if len(args) == 1 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return fmt.Errorf("%w; the argument is a script, and --url chooses the queue manager", err)
		}
		defer file.Close()
		command.SetIn(file) // It may be a pipe, so it is opened once for all members.
	}
	s.typed = isTerminal(command.InOrStdin()) && isTerminal(command.OutOrStdout())
	if s.typed || s.check {
		return s.runInput(command, args)
	}
	return s.repeatForEveryMember(s.runInput)(command, args)
}

// runInput runs the statements of the command's input, and prints their summary.
func (s *mqscSession) runInput(command *cobra.Command, _ []string) error {
	ctx, err := command.Context(), s.open(command)
	if err == nil && s.typed {
		err = s.runShell(ctx)
	} else if err == nil {
		err = s.runAll(ctx, mqsc.NewReader(interruptible(ctx, command.InOrStdin())))
	}
	if err == nil {
		err = s.printSummary()
	}
	if err != nil {
		return advise(err)
	}
	return exitIf(s.tally.ExitCode() != mqsc.ExitOK, s.tally.ExitCode())
}

// open connects, unless the statements are only checked.
func (s *mqscSession) open(command *cobra.Command) (err error) {
	s.out, s.tally = command.OutOrStdout(), mqsc.Tally{}
	if s.check {
		s.checker = mqsc.NewChecker()
		return nil
	}
	if s.client, err = s.connect(); err != nil {
		return err
	}
	if s.typed && s.everyMember {
		return s.findMembers(command)
	}
	qmgr, err := s.client.WhoAmI(command.Context())
	s.qmgr = qmgr.QMgr
	if err != nil || s.json {
		return err
	}
	return s.printLines([]string{"Starting MQSC for queue manager " + s.qmgr + ".", ""})
}

func (s *mqscSession) findMembers(command *cobra.Command) (err error) {
	s.qmgr = "*"
	if s.members, _, err = s.findTargets(command); err != nil || s.json {
		return err
	}
	names := make([]string, len(s.members))
	for i, member := range s.members {
		names[i] = printable(member.name)
	}
	return s.printLines([]string{"Starting MQSC for every member: " + shortList(names) + ".", ""})
}

func (s *mqscSession) runAll(ctx context.Context, statements *mqsc.Reader) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// Reading ahead tells whether a command is the last for now, without waiting for a pipe's next one.
	ahead := make(chan mqsc.Statement, 16)
	var unreadable error
	go func() {
		defer close(ahead)
		for ctx.Err() == nil {
			var statement mqsc.Statement
			if statement, unreadable = statements.Next(); unreadable != nil {
				return
			}
			select {
			case ahead <- statement:
			case <-ctx.Done():
			}
		}
	}()
	for statement := range ahead {
		if ctx.Err() != nil {
			break
		}
		s.more = len(ahead) > 0
		if err := s.runOne(ctx, statement); err != nil {
			return fmt.Errorf("stopped at the command on line %d: %w", statement.Line, err)
		}
	}
	switch {
	case ctx.Err() != nil:
		return errInterrupted
	case errors.Is(unreadable, io.EOF):
		return nil
	}
	return unreadable
}

func (s *mqscSession) runOne(ctx context.Context, statement mqsc.Statement) error {
	if s.check && !s.verbose && !s.typed { // Only the report is printed.
		s.tally.Add(s.checker.Check(statement).Reason)
		return nil
	}
	if !s.json && !s.typed {
		if err := s.printLines(statement.Echo(s.tally.Read + 1)); err != nil {
			return err
		}
	}
	result, err := s.resultOf(ctx, statement)
	if err != nil {
		return err
	}
	s.tally.Add(reason.Code(result.Reason))
	if !s.json {
		return s.printLines(result.Text)
	}
	return printJSON(s.out, struct {
		Line    int    `json:"line"`
		Command string `json:"command"`
		client.MQSCResult
	}{statement.Line, statement.Shown(), result})
}

func (s *mqscSession) resultOf(ctx context.Context, statement mqsc.Statement) (client.MQSCResult, error) {
	if s.check {
		checked := s.checker.Check(statement)
		return client.MQSCResult{
			Reason: int(checked.Reason), ReasonName: checked.Reason.Name(), Text: append([]string{}, checked.Lines()...),
		}, nil
	}
	if s.typed {
		return s.client.MQSC(ctx, statement.Text)
	}
	return s.client.MQSCInScript(ctx, statement.Text, statement.Line, s.more)
}

func (s *mqscSession) printSummary() error {
	switch {
	case s.check && s.json:
		return printJSON(s.out, s.checker.Report())
	case s.check && !s.verbose:
		return s.printLines(s.checker.Report().Lines())
	case s.check:
		return s.printLines(append([]string{""}, s.checker.Report().Lines()...))
	case s.json:
		return nil
	}
	return s.printLines(s.tally.Lines())
}

func (s *mqscSession) printLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := fmt.Fprintln(s.out, strings.Join(lines, "\n"))
	return err
}

// interruptible lets a signal end a read that would otherwise wait for ever.
func interruptible(ctx context.Context, input io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(errInterrupted) })
	go func() {
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}
