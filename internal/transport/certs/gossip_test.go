package certs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestKeysThatAnEditorSavedWithAByteOrderMarkCanBeRotated(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	path := filepath.Join(directory, gossipKeysFile)
	if err := os.WriteFile(path, []byte("\uFEFF"+newGossipKey()+"\r\n"), secretMode); err != nil {
		t.Fatal(err)
	}
	// Each step refuses a file that a node would refuse, so the last add checks what retire has written.
	for _, step := range []RotationStep{AddKey, SwitchKey, RetireKey, AddKey} {
		if _, err := RotateGossipKey(directory, step); err != nil {
			t.Fatalf("%s: %v", step, err)
		}
	}
}
