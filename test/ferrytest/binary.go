// Package ferrytest runs real ferry processes for tests.
package ferrytest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/checkout"
)

var binary string

const command = "github.com/ferrymq/ferry/cmd/ferry"

// Main builds the ferry command, with the race detector if the test has it, and runs the tests. Call it from TestMain.
// If FERRY_BINARY names a command, such as a release's, the tests run that instead.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "ferrytest")
	if err == nil {
		err = build(dir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func build(dir string) error {
	binary = os.Getenv("FERRY_BINARY")
	if binary != "" {
		return nil
	}
	binary = filepath.Join(dir, "ferry")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	args := []string{"build", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, command)...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build ferry: %w\n%s", err, output)
	}
	return nil
}

// Binary returns the path of the command that Main built.
func Binary() string {
	listSources()
	return binary
}

// listSources keeps go test from reusing a result after the command has changed. Its cache cannot see Main's build,
// but does watch the directories that a running test lists.
var listSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(checkout.Path("."), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})
