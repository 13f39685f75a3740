package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// objectTable is a command that lists objects of one kind, on one queue manager or on every member.
type objectTable[T any] struct {
	clientFlags
	where      []string
	withSystem bool

	plural   string
	headings []string
	// read returns a queue manager's objects. Those that isIdle accepts are left out if they are SYSTEM objects.
	read    func(context.Context, *client.Client, client.ListOptions) ([]T, error)
	name    func(T) string
	isIdle  func(T) bool
	cells   func(T) []string
	compare func(a, b T) int // It orders the rows before their names do, and may be nil.
}

func (t *objectTable[T]) register(command *cobra.Command) {
	command.Args = checkArguments("give one name or pattern at most, and put quotes around a pattern such as 'APP.*'", func(args []string) bool {
		return len(args) == 0 || len(args) == 1 && args[0] != ""
	})
	command.RunE = t.run
	t.registerWithMembers(command)
	command.Flags().BoolVar(&t.withSystem, "system", false, "also list the idle SYSTEM "+t.plural)
	command.Flags().StringArrayVar(&t.where, "where", nil, "list only the "+t.plural+" for which this `condition` holds (repeatable)")
}

func (t *objectTable[T]) run(command *cobra.Command, args []string) error {
	if err := checkNotEmpty(command, "where"); err != nil {
		return usageError(command, err)
	}
	pattern := append(args, "")[0]
	hidesSystem := !t.withSystem && !strings.HasPrefix(pattern, "SYSTEM")
	answers, failure := askMembers(&t.clientFlags, command, func(ctx context.Context, c *client.Client) ([]T, error) {
		objects, err := t.read(ctx, c, client.ListOptions{Name: pattern, Where: t.where})
		return slices.DeleteFunc(objects, func(o T) bool { return hidesSystem && strings.HasPrefix(t.name(o), "SYSTEM.") && t.isIdle(o) }), err
	})
	var rows []answer[T]
	for _, a := range answers {
		for _, object := range a.value {
			rows = append(rows, answer[T]{a.member, object})
		}
	}
	slices.SortStableFunc(rows, func(a, b answer[T]) int { return cmp.Compare(t.name(a.value), t.name(b.value)) })
	if t.compare != nil {
		slices.SortStableFunc(rows, func(a, b answer[T]) int { return t.compare(a.value, b.value) })
	}
	switch {
	case t.json:
		return cmp.Or(t.printJSON(command.OutOrStdout(), rows), failure)
	case len(rows) > 0:
		return cmp.Or(t.print(command, nil, inColumns(t.printRows, rows)), failure)
	case len(answers) > 0 && !t.everyMember:
		fmt.Fprintf(command.ErrOrStderr(), "Found no %s on this queue manager. In a cluster, --member '*' asks every member.\n", t.plural)
	case len(answers) > 0:
		fmt.Fprintf(command.ErrOrStderr(), "Found no %s.\n", t.plural)
	}
	return failure
}

func (t *objectTable[T]) printJSON(w io.Writer, rows []answer[T]) error {
	for _, row := range rows {
		var line any = row.value
		if t.everyMember {
			line = memberResult[T]{row.member, row.value}
		}
		if err := printJSON(w, line); err != nil {
			return err
		}
	}
	return nil
}

// printRows shows an empty cell as a dash, so that awk finds each column.
func (t *objectTable[T]) printRows(w io.Writer, rows []answer[T]) {
	printRow := func(member string, cells []string) {
		if t.everyMember {
			cells = slices.Insert(cells, 1, member)
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	printRow("MEMBER", slices.Clone(t.headings))
	for _, row := range rows {
		printRow(row.member, t.cells(row.value))
	}
}

// readAll reads every page of a list.
func readAll[T any](ctx context.Context, list client.List[T], options client.ListOptions) (all []T, _ error) {
	for item, err := range list.All(ctx, options) {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

func textOf(attributes client.Attributes, name string) string {
	text, _ := attributes[name].(string)
	return text
}
