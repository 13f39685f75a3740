package launch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// prepare refuses batch files. Windows runs them through cmd.exe, which would execute commands in their arguments.
func prepare(cmd *exec.Cmd) error {
	path, err := exec.LookPath(cmd.Path) // It adds the extension.
	if err != nil {
		return err
	}
	if extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". "))); extension == ".bat" || extension == ".cmd" {
		return errors.New("a batch file runs through a shell: name an executable")
	}
	return nil
}

func terminate(process *os.Process) { kill(process) }

func kill(process *os.Process) { _ = process.Kill() }
