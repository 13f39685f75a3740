package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/peterh/liner"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// history is the file that keeps a shell's commands, one on each line. Each is appended as it is entered, so none is
// lost if shells run side by side or are killed. With an empty path it keeps nothing.
type history struct{ path string }

func findHistory() history {
	if path, set := os.LookupEnv("FERRY_HISTORY"); set {
		return history{path}
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return history{}
	}
	return history{filepath.Join(dir, "ferry", "mqsc_history")}
}

// load returns the latest commands. It rewrites a file that has many more, or that holds a secret.
func (h history) load() ([]string, error) {
	text, err := os.ReadFile(h.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	all := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	safe := slices.DeleteFunc(slices.Clone(all), mayHoldSecret)
	latest := safe[max(len(safe)-liner.HistoryLimit, 0):]
	if len(all) > 2*liner.HistoryLimit || len(safe) < len(all) {
		err = atomicfile.Write(h.path, []byte(strings.Join(latest, "\n")+"\n"))
	}
	return latest, err
}

// mayHoldSecret looks for a keyword and not for a valid command, because a mistyped command holds the secret too.
var mayHoldSecret = regexp.MustCompile(`(?i)(PWD|` + strings.Join(object.SecretKeywords(), "|") + `)[\s,]*[('"=]`).MatchString

func (h history) add(command string) error {
	if h.path == "" || mayHoldSecret(command) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(command + "\n")
	return errors.Join(err, file.Close())
}
