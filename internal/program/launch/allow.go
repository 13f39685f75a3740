package launch

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Words with a meaning among the arguments of an allowed command.
const (
	AnyArgument  = "*"
	AnyArguments = "..." // Only as the last.
	// TriggerData is the place of a trigger's data. A command without it may have that as its last argument.
	TriggerData = "+MQTMC2+"
)

// AllowList is what the configuration file lets a queue manager start and write. The zero value allows nothing.
type AllowList struct {
	Dir      string     // The file's directory, from which relative paths count.
	Commands [][]string // An absolute path each, and then its arguments.
	Outputs  []string   // Absolute paths.
}

// Resolve makes a path absolute, without a look at the disk.
func (a AllowList) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(a.Dir, path)
}

// Program returns the path to run for a program and its arguments. The path is always the list's own, so neither
// PATH nor a link in the name that was asked for has a say.
func (a AllowList) Program(name string, args []string) (string, error) {
	path := a.Resolve(name)
	for _, allowed := range a.Commands {
		if (allowed[0] == path || filepath.Base(allowed[0]) == name) && fits(allowed[1:], args) {
			return allowed[0], nil
		}
	}
	if filepath.Base(name) == name {
		if found, err := exec.LookPath(name); err == nil {
			path = found
		}
	}
	line := []string{quoteHCL(path)}
	for _, arg := range withoutLastData(args) {
		line = append(line, quoteHCL(arg))
	}
	return "", fmt.Errorf("the configuration file does not allow this command; to allow it, add this line and restart: allow_program { command = [%s] }",
		strings.Join(line, ", "))
}

func fits(pattern, args []string) bool {
	if !slices.Contains(pattern, TriggerData) {
		args = withoutLastData(args)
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

func withoutLastData(args []string) []string {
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
