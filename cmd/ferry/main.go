// Ferry is a clustered message broker in IBM MQ's model. This program is its server and its client.
//
// Each file is named after the commands that it holds, and a command with several files uses its name as their prefix
// (get.go, get_output.go). The common files are shared by many commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker"
)

func main() { os.Exit(run()) }

// run returns the exit code. The first SIGINT or SIGTERM cancels the command's context; a second ends the process.
func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	command, err := newRootCommand().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		exit = &exitError{code: 1, cause: err}
	}
	if exit.cause != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", command.CommandPath(), printableLines(err.Error()))
	}
	return exit.code
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "ferry",
		Short:         "A clustered message broker in IBM MQ's model",
		Version:       versionLine(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(newServeCommand(), newValidateCommand(), newDemoCommand(), newBenchCommand())
	root.AddCommand(newMQSCCommand(), newDumpCommand(), newPutCommand(), newGetCommand(), newBrowseCommand(), newStatusCommand())
	root.AddCommand(newTLSCommand(), newPasswordCommand(), newTokenCommand())
	root.AddCommand(newReloadCommand(), newBackupCommand(), newRestoreCommand(), newJournalCommand(), newReplicationCommand(), newVersionCommand())
	root.AddCommand(newPubCommand(), newSubCommand())
	root.AddCommand(newTriggerMonitorCommand(), newDLQCommand(), newDynamicCommand(), newTxCommand())
	root.AddCommand(newRouteCommand(), newTraceCommand(), newDoctorCommand())
	root.AddCommand(newSuspendCommand(), newResumeCommand(), newDrainCommand(), newLeaveCommand(), newForceRemoveCommand())
	return root
}

var errInterrupted = errors.New("interrupted")

// exitError ends the program with a given exit code. If cause is nil, the command has already said what is wrong.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.cause.Error()
}

func exitIf(condition bool, code int) error {
	if condition {
		return &exitError{code: code}
	}
	return nil
}

func versionLine() string {
	return fmt.Sprintf("%s (%s, %s/%s)", broker.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "ferry version", versionLine())
		},
	}
}
