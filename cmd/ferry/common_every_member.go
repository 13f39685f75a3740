package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/client"
)

const membersAskedAtOnce = 16

// target is a queue manager that a command is sent to.
type target struct {
	name     string // It is blank unless --member is *.
	identity string // What the queue manager at --url is to relay to. It is blank for that one itself.
	client   *client.Client
}

// findTargets returns the queue managers that --member names. If there may be more than it can list, it says so, and complete
// is false.
func (f *clientFlags) findTargets(command *cobra.Command) (targets []target, complete bool, err error) {
	c, err := f.connect()
	if err != nil || !f.everyMember {
		return []target{{identity: f.member, client: c}}, true, err
	}
	listed, err := c.Members(command.Context())
	if err != nil {
		return nil, false, advise(err)
	}
	warnIfIncomplete(command, listed)
	complete = len(listed.Incomplete) == 0
	if len(listed.Members) == 0 {
		own, err := c.WhoAmI(command.Context())
		return []target{{name: own.QMgr, client: c}}, complete, err
	}
	slices.SortFunc(listed.Members, func(a, b client.Membership) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.QMID, b.QMID))
	})
	for _, m := range slices.CompactFunc(listed.Members, func(a, b client.Membership) bool { return a.QMID == b.QMID }) {
		targets = append(targets, target{m.Name, m.QMID, c.For(m.QMID)})
	}
	return targets, complete, nil
}

func warnIfIncomplete(command *cobra.Command, listed client.Members) {
	for _, cluster := range listed.Incomplete {
		printf(command.ErrOrStderr(), "%s: no full repository of cluster %s has given a whole list, so members may be missing: see 'ferry status'\n", command.CommandPath(), cluster)
	}
}

// answer is what one queue manager said.
type answer[T any] struct {
	member string // It is blank unless --member is *.
	value  T
}

// askMembers asks the queue managers that --member names, several at once. With *, it reports those that fail, and returns the
// others' answers together with an error that only sets the exit code.
func askMembers[T any](f *clientFlags, command *cobra.Command, ask func(context.Context, *client.Client) (T, error)) ([]answer[T], error) {
	targets, complete, err := f.findTargets(command)
	if err != nil {
		return nil, err
	}
	values, failures := make([]T, len(targets)), make([]error, len(targets))
	var asking errgroup.Group
	asking.SetLimit(membersAskedAtOnce)
	for i, t := range targets {
		asking.Go(func() error {
			values[i], failures[i] = ask(command.Context(), t.client)
			return nil
		})
	}
	_ = asking.Wait() // Each failure is kept with its member.
	var answers []answer[T]
	for i, t := range targets {
		switch {
		case failures[i] == nil:
			answers = append(answers, answer[T]{t.name, values[i]})
		case !f.everyMember:
			return nil, advise(failures[i])
		default:
			reportFailure(command, t.name, failures[i])
		}
	}
	return answers, exitIf(!complete || len(answers) < len(targets), 1)
}

func reportFailure(command *cobra.Command, member string, err error) {
	fmt.Fprintf(command.ErrOrStderr(), "%s: %s: %s\n", command.CommandPath(), printable(member), printableLines(err.Error()))
}

// repeatForEveryMember wraps a command's RunE. With --member '*', it runs at each member in turn, with the same input.
// A member's failure does not stop the others. The exit code is the first failure's, or else the highest.
func (f *clientFlags) repeatForEveryMember(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if !f.everyMember {
			return run(command, args)
		}
		targets, complete, err := f.findTargets(command)
		if err != nil {
			return err
		}
		out, input := command.OutOrStdout(), &repeatableInput{source: command.InOrStdin()}
		var failed, highest int
		for i, t := range targets {
			f.member = t.identity
			command.SetIn(input.fromStart())
			command.SetOut(f.outputFor(out, t, i))
			err := run(command, args)
			if err == nil {
				continue
			}
			if command.Context().Err() != nil || errors.As(err, new(badUsage)) {
				return err
			}
			exit := exitOf(err)
			highest = max(highest, exit.code)
			if exit.cause != nil {
				failed = cmp.Or(failed, exit.code)
				reportFailure(command, t.name, err)
			}
		}
		if !complete {
			failed = cmp.Or(failed, 1)
		}
		return exitIf(failed+highest > 0, cmp.Or(failed, highest))
	}
}

// outputFor begins the output of the target at an index, and returns where that is to be written.
func (f *clientFlags) outputFor(out io.Writer, t target, index int) io.Writer {
	if f.json {
		return &memberJSONWriter{out: out, member: t.name}
	}
	printf(out, strings.Repeat("\n", min(index, 1))+"== %s ==\n", t.name)
	return out
}

// repeatableInput reads all of its source when it is first needed, so that every member is given the same.
type repeatableInput struct {
	source io.Reader
	data   []byte
	err    error
}

const maxRepeatedInput = 64 << 20

func (r *repeatableInput) fromStart() io.Reader { return &inputCopy{input: r} }

func (r *repeatableInput) all() ([]byte, error) {
	if r.source != nil {
		r.data, r.err = io.ReadAll(io.LimitReader(r.source, maxRepeatedInput+1))
		r.source = nil
		if len(r.data) > maxRepeatedInput {
			r.err = fmt.Errorf("with --member '*', the input may have %d MiB at most: split it", maxRepeatedInput>>20)
		}
	}
	return r.data, r.err
}

type inputCopy struct {
	input *repeatableInput
	read  int
}

func (c *inputCopy) Read(p []byte) (int, error) {
	data, err := c.input.all()
	if err != nil || c.read == len(data) {
		return 0, cmp.Or(err, io.EOF)
	}
	n := copy(p, data[c.read:])
	c.read += n
	return n, nil
}

// memberResult is a line of JSON output under --member '*'.
type memberResult[T any] struct {
	Member string `json:"member"`
	Result T      `json:"result"`
}

// memberJSONWriter turns each line of JSON into a memberResult.
type memberJSONWriter struct {
	out     io.Writer
	member  string
	partial []byte
}

func (w *memberJSONWriter) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	for {
		line, rest, whole := bytes.Cut(w.partial, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		w.partial = rest
		if err := printJSON(w.out, memberResult[json.RawMessage]{w.member, line}); err != nil {
			return 0, err
		}
	}
}
