package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
)

// writeWholeFile makes a file that only its owner can read, and that appears under its name once it is complete and on the disk.
func writeWholeFile(path string, replace bool, write func(*os.File) error) error {
	if err := checkReplaceable(path, replace); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.unfinished")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err := cmp.Or(write(temporary), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	// A link, unlike a rename, fails if a file has appeared meanwhile. Not every file system has links.
	if !replace && os.Link(temporary.Name(), path) == nil {
		return cmp.Or(os.Remove(temporary.Name()), atomicfile.SyncDir(filepath.Dir(path)))
	}
	if err := checkReplaceable(path, replace); err != nil {
		return err
	}
	return atomicfile.Rename(temporary.Name(), path)
}

func checkReplaceable(path string, replace bool) error {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is no plain file: name one, or write to the output with -", path)
	case !replace:
		return fmt.Errorf("%s exists: name another file, or add --replace", path)
	}
	return nil
}
