package atomicfile

import "os"

// Reserve holds a block of the disk for the next Write to path, so that a small file can be replaced on a full disk.
// It does nothing if there is no room now.
func Reserve(path string) { _ = os.WriteFile(temporaryOf(path), []byte{0}, 0o600) }
