package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/client"
)

func newBackupCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Take a consistent backup of a running queue manager",
		Long: "Copy a running queue manager's persistent messages, definitions and subscriptions to a file.\nIf FILE is -, the backup goes to standard output.\n" +
			"An existing file is replaced only once the copy is complete.",
		Example: "  ferry backup qm1.tar.gz",
		Args:    cobra.ExactArgs(1),
		RunE: flags.withClient(func(command *cobra.Command, c *client.Client, args []string) error {
			if args[0] == "-" {
				return c.Backup(command.Context(), command.OutOrStdout(), showProgress(command))
			}
			size, err := backUpToFile(command, c, args[0])
			if err != nil {
				return err
			}
			if flags.json {
				return printJSON(command.OutOrStdout(), struct {
					File  string `json:"file"`
					Bytes int64  `json:"bytes"`
				}{args[0], size})
			}
			// The backup is complete, so a failure to say so must not change the exit code.
			fmt.Fprintf(command.OutOrStdout(), "Wrote %s, of %d bytes. Bring it back with: ferry restore %[1]s DIRECTORY\n", args[0], size)
			return nil
		}),
	}
	flags.register(command)
	return command
}

func backUpToFile(command *cobra.Command, c *client.Client, path string) (size int64, err error) {
	err = writeWholeFile(path, true, func(file *os.File) error {
		err := c.Backup(command.Context(), file, showProgress(command))
		size, _ = file.Seek(0, io.SeekCurrent)
		return err
	})
	return size, err
}

// showProgress draws a bar on a terminal, and elsewhere writes a line every few seconds.
func showProgress(command *cobra.Command) func(done, total int64) {
	if isTerminal(os.Stderr) {
		bar := progressbar.DefaultBytes(-1, "copying")
		return func(done, total int64) {
			bar.ChangeMax64(total)
			_ = bar.Set64(done)
		}
	}
	shown := time.Now()
	return func(done, total int64) {
		if time.Since(shown) > 5*time.Second {
			shown = time.Now()
			fmt.Fprintf(command.ErrOrStderr(), "copied %d of %d MiB\n", done>>20, total>>20)
		}
	}
}

func newRestoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "restore FILE DIRECTORY",
		Short:   "Create a data directory from a backup",
		Long:    "Create a data directory from a backup, and verify it. The directory must be new or empty.\nIf FILE is -, the backup is read from standard input.",
		Example: "  ferry restore qm1.tar.gz ferry-data/QM1",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			from, err := openFileOrStdin(command.InOrStdin(), args[0])
			if err != nil {
				return err
			}
			defer from.Close()
			found, err := broker.Restore(from, args[1])
			if err != nil {
				return fmt.Errorf("nothing is restored from %s: %w", args[0], err)
			}
			printExamination(command.OutOrStdout(), found)
			if len(found.Damage) > 0 {
				return errors.New("the journal was damaged when it was copied: run 'ferry journal salvage' on " + args[1])
			}
			fmt.Fprintf(command.OutOrStdout(), "Restored. What was got since the backup is here again, and what was put since is not.\n"+
				"Make sure that the original is stopped, and then %s\n", howToStart(found.Name, args[1]))
			return nil
		},
	}
}
