package config

import (
	"path/filepath"

	"github.com/ferrymq/ferry/client"
)

// Gather reads a configuration of this machine, with whatever it names that can be read here, to be planned by a queue manager.
// It fails only if the HCL files cannot be read: the queue manager finds the faults, since it may have what is missing here.
func Gather(path string) (client.Configuration, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return client.Configuration{}, err
	}
	files, err := Host.Files(path)
	if err != nil {
		return client.Configuration{}, err
	}
	g := &gatherer{dir: path, candidate: client.Configuration{
		Path: path, Sources: make(map[string]string), Files: make(map[string]string), Variables: make(map[string]string),
	}}
	for _, file := range files {
		text, err := Host.Text(file)
		if err != nil {
			return client.Configuration{}, err
		}
		g.dir, g.names = filepath.Dir(file), append(g.names, filepath.Base(file))
		g.candidate.Sources[filepath.Base(file)] = string(text)
	}
	if len(files) == 0 {
		_, err := Read(path)
		return client.Configuration{}, err
	}
	// From the directory ".", a path reaches the gatherer as it is written.
	g.reader = newReader(".", g)
	if err := g.reader.load(); err != nil {
		return client.Configuration{}, err
	}
	g.reader.read()
	return g.candidate, nil
}

type gatherer struct {
	reader    *reader
	dir       string
	names     []string
	candidate client.Configuration
}

func (g *gatherer) Files(string) ([]string, error) { return g.names, nil }

func (g *gatherer) Text(name string) ([]byte, error) { return []byte(g.candidate.Sources[name]), nil }

func (g *gatherer) Opens() bool { return false }

func (g *gatherer) For(Setting) Inputs {
	g.reader.faults = nil // Too many would end the reading.
	return gatheredInputs{g}
}

type gatheredInputs struct{ *gatherer }

func (g gatheredInputs) Env(name string) string {
	value := host{}.Env(name)
	if value != "" {
		g.candidate.Variables[name] = value
	}
	return value
}

// UserID takes any name, since this machine's users say nothing of the node's.
func (gatheredInputs) UserID(string) (string, error) { return "0", nil }

func (g gatheredInputs) File(path string) ([]byte, error) { return g.take(host{}.File, path) }

func (g gatheredInputs) Text(path string) ([]byte, error) { return g.take(host{}.Text, path) }

func (g gatheredInputs) take(read func(string) ([]byte, error), name string) ([]byte, error) {
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(g.dir, name)
	}
	text, err := read(path)
	if err == nil {
		g.candidate.Files[name] = string(text)
	}
	return text, err
}
