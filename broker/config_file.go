package broker

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/config"
)

// ReadConfig reads an HCL file and the MQSC scripts that it names, and changes nothing. The caller may override the
// result's fields; Start then also applies the file's objects and scripts. The warnings name what has no effect, or leads nowhere.
// The error has a line for each fault, which begins "file:line:column: ".
func ReadConfig(path string) (_ Config, warnings []string, err error) {
	file, err := config.Read(path)
	if err != nil {
		return Config{}, nil, err
	}
	c := Config{
		Name: file.Name, DataDir: file.DataDir,
		Listen: file.Listen, Advertise: file.Advertise, HTTPHosts: file.HTTPHosts,
		Insecure: file.Insecure, Cluster: file.Repository, LogLevel: file.LogLevel,
		NoRemoteAdmin: file.NoRemoteAdmin, TraceHistory: file.TraceHistory,
		file: file,
	}
	for _, d := range frontDoors() {
		*d.inConfig(&c) = d.inFile(file)
	}
	return c, file.Warnings, nil
}

// locate adds to err the place of a setting in the file, unless its value came from elsewhere.
func (c Config) locate(setting, value string, err error) error {
	if at, found := c.placeOf(setting, value); found {
		return fmt.Errorf("%s: %w", at, err)
	}
	return err
}

func (c Config) placeOf(setting, value string) (config.Place, bool) {
	if c.file == nil {
		return config.Place{}, false
	}
	return c.file.PlaceOf(setting, value)
}

// fileOrEmpty replaces a missing file with one that allows nothing and runs nothing.
func (c Config) fileOrEmpty() *config.File {
	if c.file == nil {
		return &config.File{}
	}
	return c.file
}
