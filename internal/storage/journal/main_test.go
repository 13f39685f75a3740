package journal

import (
	"os"
	"runtime/debug"
	"testing"
)

// The tests open a journal tens of thousands of times. With their small heap, the default would spend much of its time
// collecting those journals' buffers.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	os.Exit(m.Run())
}
