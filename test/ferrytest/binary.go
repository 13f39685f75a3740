package ferrytest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/ferrymq/ferry/test/checkout"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	mainPackage    = "github.com/ferrymq/ferry/cmd/ferry"
	binaryVariable = "FERRY_BINARY"
)

// binary is the path of the ferry command. Main sets it.
var binary string

// Binary returns the path of the command that Main built.
func Binary() string {
	declareInputs()
	return binary
}

// prepareBinary sets binary, and may put the file in dir.
//
// go test runs each package as a process of its own. They all build to one path under .tools, and go build links only
// if that file is out of date. Each process then runs its own copy, which no later build can replace under its tests.
func prepareBinary(dir string) error {
	binary = os.Getenv(binaryVariable)
	if binary != "" {
		return nil
	}
	binary = filepath.Join(dir, executableName())
	sharedDir, flags := checkout.Path(".tools/ferrytest/plain"), []string(nil)
	if testwait.HasRaceDetector() {
		sharedDir, flags = checkout.Path(".tools/ferrytest/race"), []string{"-race"}
	}
	lock := flock.New(filepath.Join(sharedDir, "lock"))
	if os.MkdirAll(sharedDir, 0o755) != nil || lock.Lock() != nil {
		return build(binary, flags...) // The checkout is read-only, or belongs to another user.
	}
	defer lock.Close()
	shared := filepath.Join(sharedDir, executableName())
	if err := build(shared, flags...); err != nil {
		return build(binary, flags...) // This reports the error, unless only the shared file was at fault.
	}
	content, err := os.ReadFile(shared)
	if err != nil {
		return err
	}
	return os.WriteFile(binary, content, 0o755)
}

func build(path string, flags ...string) error {
	// Without debug information and a version stamp, it is quicker to link, check and copy. Stack traces need neither.
	args := slices.Concat([]string{"build", "-C", checkout.Path("."), "-ldflags=-s -w", "-buildvcs=false", "-o", path}, flags, []string{mainPackage})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build ferry: %w\n%s", err, output)
	}
	return nil
}

func executableName() string {
	if runtime.GOOS == "windows" {
		return "ferry.exe"
	}
	return "ferry"
}

// declareInputs keeps go test from reusing a result after the command has changed. Its cache cannot see what Main does
// before the tests start, but it does watch the variables that a running test reads and the directories that it lists.
// It watches no file outside the checkout, so use -count=1 after replacing the file that FERRY_BINARY names.
var declareInputs = sync.OnceFunc(func() {
	_ = os.Getenv(binaryVariable)
	root := checkout.Path(".")
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})
