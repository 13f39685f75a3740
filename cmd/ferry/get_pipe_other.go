//go:build !linux && !darwin && !windows

package main

import (
	"io/fs"
	"os"
)

func watchPipe(*os.File, fs.FileMode) pipe { return nil }
