package main

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

type loader struct {
	transferFlags
	options client.LoadOptions
}

const stripHeaderUsage = "remove dead-letter and transmission headers"

func newLoadCommand() *cobra.Command {
	var l loader
	command := &cobra.Command{
		Use:   "load QUEUE FILE",
		Short: "Put the messages of a file that ferry save has written",
		Long: `Put the messages of a file that ferry save has written. If FILE is -, it is read from standard input.

The whole file is checked before anything is put. The queue manager remembers which of the file's messages it has put to the
queue, so a load that was interrupted can be run again, and doubles nothing. Once the queue has been cleared, or deleted and
defined again, the whole file is loaded again.`,
		Example: `  ferry load ORDERS orders.jsonl
  ferry load ORDERS orders.jsonl --again second-test`,
		Args: twoArguments("name a queue and a file"),
		RunE: func(command *cobra.Command, args []string) error { return l.run(command, args[0], args[1]) },
	}
	l.registerOneMember(command, "load only if the queue manager at --url has this `name`")
	l.registerRetry(command)
	l.registerSelection(command)
	set := command.Flags()
	set.StringVar(&l.options.QMgr, "qmgr", "", "the `name` of the queue manager that owns the queue")
	set.BoolVar(&l.options.StripHeader, "strip-header", false, stripHeaderUsage)
	set.BoolVar(&l.options.Edited, "edited", false, "accept a file that was edited on purpose")
	set.StringVar(&l.options.Again, "again", "", "load a file that has been loaded before; any new `name` loads it once more")
	return command
}

func (l *loader) run(command *cobra.Command, queue, path string) (err error) {
	if l.options.Selection, err = l.readSelection(command); err != nil {
		return err
	}
	if err := checkNotEmpty(command, "qmgr", "again"); err != nil {
		return usageError(command, err)
	}
	input, err := openFileOrStdin(command.InOrStdin(), path)
	if err != nil {
		return err
	}
	defer input.Close()
	checking, loading := newProgressMeter(command, "checking the file, in MiB"), newProgressMeter(command, "loading")
	file, err := withUploadProgress(input, checking)
	if err != nil {
		return err
	}
	c, err := l.connectWithRetry(command)
	if err != nil {
		return advise(err)
	}
	l.options.Progress = func(t client.Transfer) { loading.show(t.Examined, t.Total) }
	result, err := c.Load(command.Context(), queue, file, l.options)
	loading.end()
	return l.finish(command, result, err, loadSummary(result, queue), "Run the same command again to load the rest: it doubles nothing.")
}

func loadSummary(t client.Transfer, queue string) string {
	earlier := "Left out: %s that an earlier load or try had put there, and that may have been got since."
	if t.Done {
		earlier += " To load the whole file once more, add --again NAME, with any new name."
	}
	return withNotes(fmt.Sprintf("Loaded %s to %s.", messageCount(t.Put), printable(queue)), note{t.Earlier, earlier},
		note{t.Expired, "Left out: %s that had expired since the save."}, note{t.NonPersistent, "Not persistent, and so gone after a restart: %s."})
}

// withUploadProgress returns a plain file in a form that can be sent again, and any other input as it is.
func withUploadProgress(input io.Reader, meter *progressMeter) (io.Reader, error) {
	file, isFile := input.(*os.File)
	if !isFile {
		return input, nil
	}
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory: name a file that ferry save has written", file.Name())
	case info.Mode().IsRegular():
		return io.NewSectionReader(&meteredFile{file: file, size: info.Size(), meter: meter}, 0, info.Size()), nil
	}
	return input, nil
}

type meteredFile struct {
	file *os.File
	size int64

	mu    sync.Mutex // A request that has failed may still be reading when the next begins.
	meter *progressMeter
}

func (f *meteredFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(into, offset)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.meter.show(int((offset+int64(n))>>20), int(f.size>>20))
	return n, err
}
