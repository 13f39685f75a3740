package service

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// outputDir is the one place under the data directory where services may write.
const outputDir = "errors"

func hasStopCommand(def object.Definition) bool {
	return strings.TrimSpace(object.StopCommand.Of(def)) != ""
}

// launch starts one of a service's two commands. serverPID is zero unless a server is being stopped.
func (m *Manager) launch(def object.Definition, program, arguments object.Key[string], serverPID int) (*launch.Child, error) {
	fail := func(key object.Key[string], err error) error {
		code := reason.CommandFailed
		if _, refused := errors.AsType[refusal](err); refused {
			code = reason.NotAuthorized
		}
		return reason.Errorf(code, "%s of %s: %v", key.Keyword(), def, err)
	}
	inserts := m.inserts(serverPID)
	words, err := launch.Split(arguments.Of(def))
	if err != nil {
		return nil, fail(arguments, err)
	}
	var command launch.Command
	for _, word := range words {
		if word, err = inserts.expand(word); err != nil {
			return nil, fail(arguments, err)
		}
		command.Args = append(command.Args, word)
	}
	if command.Path, command.Secrets, err = m.allowedProgram(program.Of(def), words, inserts); err != nil {
		return nil, fail(program, err)
	}
	if command.Stdout, err = m.openOutput(object.Stdout.Of(def), inserts); err != nil {
		return nil, fail(object.Stdout, err)
	}
	defer command.Stdout.Close()
	if command.Stderr, err = m.openOutput(object.Stderr.Of(def), inserts); err != nil {
		return nil, fail(object.Stderr, err)
	}
	defer command.Stderr.Close()
	child, err := m.config.Launcher.Start(command)
	if err != nil {
		return nil, fail(program, err)
	}
	logger := m.config.Logger.With("service", def.Name(), "command", program.Keyword(), "pid", child.PID())
	logger.Info("started a program")
	go func() {
		if err := child.Wait(); err != nil {
			logger.Warn("a program has ended", "with", err)
		} else {
			logger.Info("a program has ended")
		}
	}()
	return child, nil
}

// refusal marks an error from the configuration file's allow-list.
type refusal struct{ error }

// allowedProgram returns a program's path and secrets if the allow-list has it. It checks the arguments before inserts are expanded,
// so that allowing +MQ_SERVER_PID+ allows no other process id.
func (m *Manager) allowedProgram(name string, args []string, inserts inserts) (path string, secrets []string, err error) {
	if name, err = inserts.expand(strings.TrimSpace(name)); err != nil {
		return "", nil, err
	}
	if name == "" {
		return "", nil, errors.New("it is blank: name a program with ALTER SERVICE")
	}
	if path, secrets, err = m.config.Allowed.Program(name, args); err != nil {
		return "", nil, refusal{err}
	}
	return path, secrets, nil
}

// openOutput opens a file to append to: one in outputDir, or one that the allow-list names. No name means no file.
func (m *Manager) openOutput(name string, inserts inserts) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	name, err := inserts.expand(strings.TrimSpace(name))
	if err != nil || name == "" || name == os.DevNull {
		return nil, err
	}
	dir, inside := filepath.Join(m.config.DataDir, outputDir), name
	if relative, err := filepath.Rel(dir, name); err == nil {
		inside = relative
	}
	if filepath.Base(inside) != inside || !filepath.IsLocal(inside) {
		path, err := m.config.Allowed.Output(name)
		if err != nil {
			return nil, refusal{err}
		}
		return os.OpenFile(path, flags, 0o600)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir) // It follows no link that leads outside.
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile(inside, flags, 0o600)
}

// inserts holds the value of each +NAME+.
type inserts map[string]string

const serverPIDInsert = "+MQ_SERVER_PID+"

var insertPattern = regexp.MustCompile(`\+[A-Z][A-Z0-9_]+\+`)

func (m *Manager) inserts(serverPID int) inserts {
	const separator = string(filepath.Separator) // Scripts write +MQ_INSTALL_PATH+bin as well as +MQ_INSTALL_PATH+/bin.
	executable, _ := os.Executable()
	values := inserts{
		"+QMNAME+":             m.config.QMgr.Name(),
		"+MQ_Q_MGR_DATA_PATH+": m.config.DataDir + separator,
		"+MQ_DATA_PATH+":       filepath.Dir(m.config.DataDir) + separator,
		"+MQ_INSTALL_PATH+":    filepath.Dir(executable) + separator,
	}
	if serverPID != 0 {
		values[serverPIDInsert] = strconv.Itoa(serverPID)
	}
	return values
}

func (values inserts) expand(text string) (expanded string, err error) {
	expanded = insertPattern.ReplaceAllStringFunc(text, func(insert string) string {
		value, known := values[insert]
		if insert == serverPIDInsert && !known {
			err = fmt.Errorf("%s has a value only when a SERVTYPE(SERVER) is stopped", insert)
		} else if !known {
			err = fmt.Errorf("%s is not an insert: use %s", insert, object.OneOf(slices.Sorted(maps.Keys(values))))
		}
		return value
	})
	return expanded, err
}
