package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/program/launch"
)

// load reads the text of each file, and finds the directory to which paths are relative.
func (r *reader) load() (err error) {
	path := r.file.Path
	if r.file.Files, err = r.source.Files(path); err != nil {
		return err
	}
	switch count := len(r.file.Files); {
	case count == 0:
		return fmt.Errorf("the directory %s has no file whose name ends in .hcl: add one, or start without it", path)
	case count > maxFiles:
		return fmt.Errorf("the directory %s has %d .hcl files, and the limit is %d: join some of them", path, count, maxFiles)
	case r.file.Files[0] == path:
		r.dir = filepath.Dir(path)
	default:
		r.dir = path
	}
	total := 0
	for _, name := range r.file.Files {
		if r.texts[name], err = readText(r.source.Text, name); err != nil {
			return err
		}
		if total += len(r.texts[name]); total > maxTotalSize {
			return fmt.Errorf("the files of %s are together larger than the limit of %d MiB", path, maxTotalSize>>20)
		}
	}
	r.file.Allowed.Dir, err = filepath.Abs(r.dir)
	return err
}

// parseFiles returns the settings and blocks of all the files as one body, or nil if a file cannot be parsed.
//
// A failed deployment can leave a file empty, and applying that would remove what the file defined. So no file may be
// blank, although one of several may have nothing but comments.
func (r *reader) parseFiles() *hclsyntax.Body {
	all, parsed := &hclsyntax.Body{Attributes: hclsyntax.Attributes{}}, true
	for _, name := range r.file.Files {
		body := r.parse(name)
		if body == nil {
			parsed = false
			continue
		}
		if len(r.file.Files) > 1 && len(bytes.TrimSpace(r.texts[name])) == 0 {
			r.failf(Place{name, 1, 1}, "the file is empty: remove it or, if it is meant to define nothing, give it a comment")
			parsed = false
		}
		all.Blocks = append(all.Blocks, body.Blocks...)
		for _, attribute := range inOrder(body) {
			if other := all.Attributes[attribute.Name]; other != nil {
				at := placeOf(attribute.NameRange)
				r.failf(at, "%s is also set %s; remove one", attribute.Name, placeOf(other.NameRange).seenFrom(at))
				continue
			}
			all.Attributes[attribute.Name] = attribute
		}
	}
	if !parsed {
		return nil
	}
	if r.faultCount+len(all.Attributes) == 0 && !slices.ContainsFunc(all.Blocks, func(b *hclsyntax.Block) bool { return b.Type != "locals" }) {
		r.failf(r.start(), "the file is empty: give it a setting or a block, or start without it")
	}
	return all
}

// start is the place for what concerns the whole configuration.
func (r *reader) start() Place { return Place{r.file.Files[0], 1, 1} }

// inOrder returns a body's attributes in the order in which they are written.
func inOrder(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Or(cmp.Compare(a.SrcRange.Filename, b.SrcRange.Filename), cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte))
	})
}

// sort keeps a block that has only moved from looking like a change that needs a restart. The first allow_program
// block that matches decides, so those that one name could match keep their order.
func (s *StartOnly) sort() {
	slices.SortStableFunc(s.Allowed.Commands, func(a, b launch.AllowedCommand) int {
		return cmp.Compare(filepath.Base(a.Line[0]), filepath.Base(b.Line[0]))
	})
	slices.Sort(s.Allowed.Outputs)
	slices.Sort(s.TriggerMonitors)
	slices.SortFunc(s.Databases, func(a, b xa.Database) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(s.DeadLetterHandlers, func(a, b DeadLetterHandler) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.rulesName, b.rulesName))
	})
}
