package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

type saver struct {
	transferFlags
	replace bool
}

func newSaveCommand() *cobra.Command {
	var s saver
	command := &cobra.Command{
		Use:   "save QUEUE FILE",
		Short: "Copy a queue's messages to a file, and leave them on the queue",
		Long: `Copy the messages that are on a queue to a file for ferry load, with every field, property and byte.

The file appears only once it is complete, and only its owner can read it. If FILE is -, it goes to standard output.`,
		Example: `  ferry save ORDERS orders.jsonl
  ferry save ORDERS north.jsonl --selector "region = 'north'"`,
		Args: twoArguments("name a queue and a file"),
		RunE: func(command *cobra.Command, args []string) error { return advise(s.run(command, args[0], args[1])) },
	}
	s.registerOneMember(command, "save from the queue manager with this `name`, through the one at --url")
	s.registerSelection(command)
	command.Flags().BoolVar(&s.replace, "replace", false, "replace the file if it exists")
	return command
}

func (s *saver) run(command *cobra.Command, queue, path string) error {
	selection, err := s.readSelection(command)
	if err != nil {
		return err
	}
	if path == "-" && s.json {
		return usageError(command, errors.New("the messages and the result of --json cannot both go to standard output: name a file"))
	}
	c, err := s.connect()
	if err != nil {
		return err
	}
	var saved client.Saved
	save := func(to io.Writer) (err error) {
		meter := newProgressMeter(command, "saving")
		defer meter.end()
		saved, err = c.Save(command.Context(), queue, to, client.SaveOptions{Selection: selection, Progress: meter.show})
		if err != nil && command.Context().Err() != nil {
			return errInterrupted
		}
		return err
	}
	if path == "-" {
		path, err = "standard output", save(command.OutOrStdout())
	} else {
		err = writeWholeFile(path, s.replace, func(file *os.File) error { return save(file) })
	}
	if err != nil {
		return err
	} else if s.json {
		return printJSON(command.OutOrStdout(), saved)
	}
	summary := fmt.Sprintf("Saved %s from %s to %s.", messageCount(saved.Messages), printable(queue), printable(path))
	fmt.Fprintln(command.ErrOrStderr(), withNotes(summary, unseenNotes(saved.Held, saved.Uncommitted)...))
	return nil
}
