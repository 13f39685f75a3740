package logrotate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheNewestFilesAreKeptAcrossRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{"audit-1999-01-02T03-04-05.678.log": "oldest", "audit-notes.log": "foreign"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		for run := range 3 {
			f := &File{Path: filepath.Join(dir, "audit.log"), MaxSize: 4, Keep: 2}
			for line := range 3 {
				time.Sleep(time.Second)
				if _, err := fmt.Fprintln(f, 3*run+line); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	var contents []string
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		contents = append(contents, string(content))
	}
	if want := []string{"4\n5\n", "6\n7\n", "foreign", "8\n"}; !slices.Equal(contents, want) {
		t.Errorf("%q hold %q, want %q", paths, contents, want)
	}
}

func TestADeletedFileIsMadeAgain(t *testing.T) {
	t.Parallel()
	f := &File{Path: filepath.Join(t.TempDir(), "audit.log"), MaxSize: 100}
	fmt.Fprintln(f, "first")
	if err := os.Remove(f.Path); err != nil {
		t.Fatal(err)
	}
	fmt.Fprintln(f, "second")
	if content, err := os.ReadFile(f.Path); string(content) != "second\n" {
		t.Errorf("the file holds %q: %v", content, err)
	}
}
