package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/dlqrules"
)

var oneRulesFile = oneArgument("name one file of rules; - is standard input")

// readRules reads and parses a rules table, and prints its warnings.
func readRules(command *cobra.Command, name string) (text []byte, table dlqrules.Table, err error) {
	input, err := openFileOrStdin(command.InOrStdin(), name)
	if err != nil {
		return nil, table, err
	}
	defer input.Close()
	if text, err = io.ReadAll(io.LimitReader(input, dlqrules.MaxLength+1)); err != nil {
		return nil, table, err
	}
	if table, err = dlqrules.Parse(text); err != nil {
		return nil, table, fmt.Errorf("%s has mistakes:\n%w", inputItem{file: name}.origin(), err)
	}
	for _, warning := range table.Warnings {
		fmt.Fprintln(command.ErrOrStderr(), "Warning:", warning)
	}
	return text, table, nil
}

func newDLQCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check RULES",
		Short: "Check a runmqdlq rules table, without a queue manager",
		Args:  oneRulesFile,
		RunE: func(command *cobra.Command, args []string) error {
			_, table, err := readRules(command, args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "%sThe rules are valid.\n", table)
			return err
		},
	}
}

func newDLQRunCommand() *cobra.Command {
	var flags clientFlags
	var options client.RulesOptions
	command := &cobra.Command{
		Use:   "run RULES",
		Short: "Apply a runmqdlq rules table, once or until interrupted",
		Args:  oneRulesFile,
		RunE: func(command *cobra.Command, args []string) error {
			text, table, err := readRules(command, args[0])
			if err != nil {
				return err
			}
			c, err := flags.connectWithRetry(command)
			if err != nil {
				return advise(err)
			}
			keepsRunning := !options.Once && table.Wait > 0
			if keepsRunning {
				fmt.Fprintln(command.ErrOrStderr(), "Handling dead letters; the queue manager logs what is done. Ctrl-C stops.")
			}
			tally, err := c.RunDeadLetterRules(command.Context(), text, options)
			if keepsRunning && command.Context().Err() != nil {
				return nil
			}
			return flags.printTally(command, tally, err)
		},
	}
	flags.register(command)
	command.Flags().StringVar(&options.Queue, "queue", "", "the dead-letter queue's `name` (default INPUTQ, or the queue manager's DEADQ)")
	command.Flags().BoolVar(&options.Once, "once", false, "handle the messages that are on the queue now, then exit")
	return command
}
