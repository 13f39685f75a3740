package launch

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// These have a special meaning among the arguments of an allowed command.
const (
	AnyArgument  = "*"
	AnyArguments = "..." // Allowed only as the last argument.
	// TriggerData stands for a trigger's data. A command that does not list it may still be given that data as its last
	// argument.
	TriggerData = "+MQTMC2+"
)

// AllowList holds the programs that the configuration file lets a queue manager start, and the files that they may
// write. The zero value allows nothing.
type AllowList struct {
	Dir      string // The configuration file's directory, to which paths are relative.
	Commands []AllowedCommand
	Outputs  []string // Absolute paths.
	// Withheld names the environment variables that the file has read as secrets.
	Withheld []string
}

// AllowedCommand is an allow_program block.
type AllowedCommand struct {
	Line    []string // An absolute path, followed by the arguments.
	Secrets []string // Variables, as NAME=VALUE, that the program is given.
}

// Resolve makes a path absolute. It does not read the disk.
func (a AllowList) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(a.Dir, path)
}

// Program checks that a program and its arguments are allowed, and returns the path to run and the program's secrets,
// from the first command that matches. That path always comes from the list, so neither PATH nor a symbolic link in name
// can change what runs.
func (a AllowList) Program(name string, args []string) (path string, secrets []string, err error) {
	path = a.Resolve(name)
	for _, allowed := range a.Commands {
		if program := allowed.Line[0]; (program == path || filepath.Base(program) == name) && argumentsMatch(allowed.Line[1:], args) {
			return program, allowed.Secrets, nil
		}
	}
	if filepath.Base(name) == name {
		if found, err := exec.LookPath(name); err == nil {
			path = found
		}
	}
	line := []string{quoteHCL(path)}
	for _, arg := range withoutTriggerData(args) {
		line = append(line, quoteHCL(arg))
	}
	return "", nil, fmt.Errorf("the configuration file does not allow this command; to allow it, add this line and restart: allow_program { command = [%s] }",
		strings.Join(line, ", "))
}

func argumentsMatch(pattern, args []string) bool {
	if !slices.Contains(pattern, TriggerData) {
		args = withoutTriggerData(args)
	}
	for i, want := range pattern {
		if want == AnyArguments {
			return true
		}
		if i == len(args) || want != AnyArgument && want != args[i] {
			return false
		}
	}
	return len(args) == len(pattern)
}

func withoutTriggerData(args []string) []string {
	if last := len(args) - 1; last >= 0 && slices.Index(args, TriggerData) == last {
		return args[:last]
	}
	return args
}

// Output returns the path of a file that programs may write to.
func (a AllowList) Output(name string) (string, error) {
	path := a.Resolve(name)
	if !slices.Contains(a.Outputs, path) {
		return "", fmt.Errorf("the configuration file does not allow this file; give a name without a directory, "+
			"or add this line and restart: allow_output { file = %s }", quoteHCL(path))
	}
	return path, nil
}

func quoteHCL(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(strconv.Quote(text))
}
