package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// A candidate comes from an administrator of the queue manager, who may not read this machine's files or environment. So it
// brings what it reads, and can use the node's own inputs only where the node's configuration does: in the same setting of the
// same block, written in the same way. The value then goes where it goes anyway, and no expression can be made to reveal it.

// input is one thing that a setting has read.
type input struct {
	setting Setting
	kind    inputKind
	name    string // The variable, the path, or the OS user.
}

type inputKind int

const (
	variableInput inputKind = iota
	fileInput
	textInput
	userInput
)

// textOf leaves out the expression: a script stays that setting's script when others are listed beside it.
func textOf(s Setting, path string) input {
	return input{Setting{Block: s.Block, Name: s.Name}, textInput, path}
}

// reads is what a configuration of this machine has read, or tried to.
type reads map[input]bool

// recorder is Host, and notes what is read.
type recorder struct {
	host
	reads   reads
	setting Setting
}

func (r recorder) For(s Setting) Inputs {
	r.setting = s
	return r
}

func (r recorder) Env(name string) string {
	r.reads[input{r.setting, variableInput, name}] = true
	return r.host.Env(name)
}

func (r recorder) File(path string) ([]byte, error) {
	r.reads[input{r.setting, fileInput, path}] = true
	return r.host.File(path)
}

func (r recorder) Text(path string) ([]byte, error) {
	r.reads[textOf(r.setting, path)] = true
	return r.host.Text(path)
}

func (r recorder) UserID(name string) (string, error) {
	r.reads[input{kind: userInput, name: name}] = true
	return r.host.UserID(name)
}

// readRecorded reads a configuration of this machine. Even if it fails, it adds to read.
func readRecorded(path string, read reads) (*File, error) {
	file, err := ReadFrom(path, recorder{reads: read})
	if err == nil {
		file.reads = read
	}
	return file, err
}

// Candidate is a configuration that was sent to be planned.
type Candidate struct {
	*File
	// OwnCertificates is set if its tls block names the same files as the node's configuration, so that they may be opened.
	OwnCertificates bool
}

// ReadCandidate reads a configuration as if it stood in place of f, which is the running one. f.Path is blank if there is none.
// standIn, which may be nil, gives the values of variables that are neither the node's nor the candidate's.
func (f *File) ReadCandidate(sent client.Configuration, standIn func(s Setting, variable string) (string, bool)) (Candidate, error) {
	if len(sent.Sources) == 0 {
		return Candidate{}, errors.New(`the candidate has no "sources": give the text of each of its files, by name`)
	}
	source := &candidateSource{sent: sent, standIn: standIn, own: make(reads), public: make(map[string]string), notes: make(map[string]string)}
	source.locate(f)
	own := []*File{f}
	if f.Path != "" {
		if onDisk, err := readRecorded(f.Path, source.own); err == nil {
			own = append(own, onDisk)
		}
	}
	for _, file := range own {
		maps.Copy(source.own, file.reads)
		maps.Copy(source.public, file.Public)
	}
	file, err := ReadFrom(source.dir, source)
	if err != nil {
		return Candidate{}, errors.New(source.withSendersPaths(err.Error()) + source.advice(err))
	}
	file.Path = cmp.Or(sent.Path, file.Files[0])
	for i := range file.Commands {
		at := &file.Commands[i].At
		at.Path = cmp.Or(source.shownAs[at.Path], at.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(source.notes)) {
		file.Warnings = append(file.Warnings, fmt.Sprintf(source.notes[name], name))
	}
	return Candidate{file, slices.ContainsFunc(own, func(other *File) bool { return sameFiles(other.TLS, file.TLS) })}, nil
}

func sameFiles(a, b *certs.Settings) bool {
	return a != nil && b != nil && a.Files == b.Files && reflect.DeepEqual(a.RevocationLists, b.RevocationLists)
}

type candidateSource struct {
	sent    client.Configuration
	standIn func(s Setting, variable string) (string, bool)
	own     reads
	public  map[string]string

	dir     string            // Relative paths start here.
	sources map[string]string // The texts, by their paths at the sender.
	files   map[string]string // The keys of sent.Files, by their paths here.
	shownAs map[string]string // The sender's paths of those files, by their paths here.
	notes   map[string]string // The format of a warning, by the variable that it is about.
}

// locate puts the candidate in the running configuration's directory, so that a relative path means the same in both.
func (c *candidateSource) locate(running *File) {
	sendersDir := c.sent.Path
	if _, isFile := c.sent.Sources[filepath.Base(sendersDir)]; isFile {
		sendersDir = filepath.Dir(sendersDir)
	}
	switch {
	case running.Path == "":
		c.dir = filepath.Clean(sendersDir)
	case running.Files[0] == running.Path:
		c.dir = filepath.Dir(running.Path)
	default:
		c.dir = running.Path
	}
	c.sources, c.files, c.shownAs = make(map[string]string), make(map[string]string), make(map[string]string)
	for name, text := range c.sent.Sources {
		c.sources[filepath.Join(sendersDir, name)] = text
	}
	for name := range c.sent.Files {
		path := name
		if !filepath.IsAbs(name) {
			path = filepath.Join(c.dir, name)
			c.shownAs[path] = filepath.Join(sendersDir, name)
		}
		c.files[path] = name
	}
}

// withSendersPaths makes each fault in a script name the copy that was sent.
func (c *candidateSource) withSendersPaths(faults string) string {
	lines := strings.Split(faults, "\n")
	for i, line := range lines {
		if path, rest, found := strings.Cut(line, ":"); found && c.shownAs[path] != "" && c.sources[path] == "" {
			lines[i] = c.shownAs[path] + ":" + rest
		}
	}
	return strings.Join(lines, "\n")
}

func (c *candidateSource) advice(faults error) string {
	for name, note := range c.notes {
		if note == unsetVariable && strings.Contains(faults.Error(), name) {
			return "\na candidate gets the node's variables only in settings that the node's configuration has too: " +
				"set them where the plan is asked for, or put the file in place and plan without naming it"
		}
	}
	return ""
}

func (c *candidateSource) Files(string) ([]string, error) {
	return slices.Sorted(maps.Keys(c.sources)), nil
}

func (c *candidateSource) Text(path string) ([]byte, error) { return []byte(c.sources[path]), nil }

func (c *candidateSource) Opens() bool { return false }

func (c *candidateSource) For(s Setting) Inputs { return candidateInputs{c, s} }

type candidateInputs struct {
	*candidateSource
	setting Setting
}

const (
	sentVariable    = "the variable %s has the value that was sent with the candidate; a reload takes it from the node's environment"
	unsetVariable   = "the variable %s was not sent with the candidate, and is planned as unset; a reload takes it from the node's environment"
	standInVariable = "the variable %s is planned as the secret that the node has; a reload or a start needs it in the node's environment"
)

// Env prefers the node's value to the sender's, since that is what a reload would read.
func (c candidateInputs) Env(name string) string {
	if c.own[input{c.setting, variableInput, name}] {
		return host{}.Env(name)
	}
	if value := c.public[name]; value != "" {
		return value
	}
	if value := c.sent.Variables[name]; value != "" {
		c.notes[name] = sentVariable
		return value
	}
	if c.standIn != nil {
		if value, found := c.standIn(c.setting, name); found {
			c.notes[name] = standInVariable
			return value
		}
	}
	c.notes[name] = unsetVariable
	return ""
}

// File prefers a file that lies with the candidate, which is part of it. One with an absolute path is the machine's.
func (c candidateInputs) File(path string) ([]byte, error) {
	name, wasSent := c.files[path]
	if c.own[input{c.setting, fileInput, path}] && (!wasSent || filepath.IsAbs(name)) {
		return host{}.File(path)
	}
	return c.sentFile(path)
}

func (c candidateInputs) Text(path string) ([]byte, error) {
	if _, wasSent := c.files[path]; !wasSent && c.own[textOf(c.setting, path)] {
		return host{}.Text(path)
	}
	return c.sentFile(path)
}

// UserID gives the same error whether or not this machine has the user.
func (c candidateInputs) UserID(name string) (string, error) {
	if c.own[input{kind: userInput, name: name}] {
		return host{}.UserID(name)
	}
	return "", errors.New("whom a plan looks up only once the node's own configuration names them")
}

// sentFile gives the same error whether or not this machine has the file.
func (c *candidateSource) sentFile(path string) ([]byte, error) {
	if name, wasSent := c.files[path]; wasSent {
		return []byte(c.sent.Files[name]), nil
	}
	if name, err := filepath.Rel(c.dir, path); err == nil && filepath.IsLocal(name) {
		path = name
	}
	return nil, fmt.Errorf("%s was not sent with the candidate, and the node's configuration does not read it in this setting: "+
		"make it readable where the plan is asked for, or put the configuration in place and plan without naming it", path)
}
