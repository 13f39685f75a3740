package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/peterh/liner"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// completionTimeout is how long Tab waits for names from the queue manager.
const completionTimeout = 2 * time.Second

type shell struct {
	*mqscSession
	editor     *liner.State
	history    history
	unfinished string // The lines so far of a command that is being continued.
}

// runShell reads commands from a line editor. Ctrl-C drops the command being typed. A lost connection fails only the
// current command.
func (s *mqscSession) runShell(ctx context.Context) error {
	sh := s.openShell(ctx)
	defer sh.editor.Close()
	statements := mqsc.NewLineReader(func(continued bool) (string, error) { return sh.readLine(ctx, continued) })
	for {
		statement, err := statements.Next()
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
			continue
		case errors.Is(err, io.EOF):
			fmt.Fprintln(s.out)
			return nil
		case err != nil:
			return err
		}
		sh.editor.AppendHistory(statement.OneLine())
		sh.disableHistoryOn(sh.history.add(statement.OneLine()))
		if s.members == nil {
			s.runTyped(ctx, statement)
		}
		for i, member := range s.members {
			there := *s
			there.client, there.out = member.client, s.outputFor(s.out, member, i)
			there.runTyped(ctx, statement)
			s.tally = there.tally
		}
	}
}

func (s *mqscSession) runTyped(ctx context.Context, statement mqsc.Statement) {
	if err := s.runOne(ctx, statement); err != nil {
		s.tally.Read++
		s.tally.Failed++
		fmt.Fprintln(os.Stderr, err)
	}
}

func (s *mqscSession) openShell(ctx context.Context) *shell {
	sh := &shell{mqscSession: s, editor: liner.NewLiner(), history: findHistory()}
	sh.editor.SetCtrlCAborts(true)
	sh.editor.SetMultiLineMode(true)
	sh.editor.SetTabCompletionStyle(liner.TabPrints)
	sh.editor.SetWordCompleter(func(line string, cursor int) (string, []string, string) {
		runes := []rune(line)
		head, candidates := sh.complete(ctx, string(runes[:cursor]))
		return head, candidates, string(runes[cursor:])
	})
	earlier, err := sh.history.load()
	sh.disableHistoryOn(err)
	for _, command := range earlier {
		sh.editor.AppendHistory(command)
	}
	fmt.Fprintln(s.out, "Tab completes. Type END or Ctrl-D to leave.")
	return sh
}

func (sh *shell) disableHistoryOn(err error) {
	if err != nil {
		fmt.Fprintf(sh.out, "The history is not saved: %v. FERRY_HISTORY names another file.\n", err)
		sh.history = history{}
	}
}

// readLine returns errInterrupted on a signal. The prompt cannot be cancelled, so it is abandoned; the process is about
// to end.
func (sh *shell) readLine(ctx context.Context, continued bool) (string, error) {
	if ctx.Err() != nil {
		return "", errInterrupted
	}
	prompt := cmp.Or(sh.qmgr, "check") + "> "
	if continued {
		prompt = strings.Repeat(" ", len(prompt)-2) + "+ "
	} else {
		sh.unfinished = ""
	}
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = sh.editor.Prompt(prompt)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", errInterrupted
	case err := <-done:
		sh.unfinished += line + "\n"
		return line, err
	}
}

// complete returns the part of the line that stays, and what may follow it.
func (sh *shell) complete(ctx context.Context, line string) (head string, candidates []string) {
	if sh.unfinished != "" && strings.TrimSpace(line) == "" {
		return line, []string{" "} // The tab indents a pasted line.
	}
	partial, candidates := mqsc.Complete(sh.unfinished+line, func(objectType string) []string { return sh.names(ctx, objectType) })
	return strings.TrimSuffix(line, partial), candidates
}

// names lists the objects of a type. It ignores errors, because the next command will report them.
func (sh *shell) names(ctx context.Context, objectType string) []string {
	if sh.client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	result, _ := sh.client.MQSC(ctx, "DISPLAY "+objectType+"(*)")
	var names []string
	for _, found := range result.Objects {
		for _, key := range []string{strings.ToLower(objectType), "queue"} {
			if name, ok := found[key].(string); ok {
				names = append(names, name)
				break
			}
		}
	}
	return names
}
