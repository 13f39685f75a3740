package testwait

import (
	"flag"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
)

// RaiseParallel is for the TestMain of tests that wait far more than they compute. Running one for each processor would
// leave the processors idle. The command line is parsed later, so its -parallel replaces this default.
func RaiseParallel() {
	perProcessor := 8
	if HasRaceDetector() { // It makes the tests compute several times as much.
		perProcessor = 2
	}
	if err := flag.Set("test.parallel", strconv.Itoa(perProcessor*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
}

// HasRaceDetector reports whether the test was built with -race.
func HasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
