package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const maxFaults = 20

// reader fills a File. It continues after a fault, so that one run reports them all.
type reader struct {
	source Source
	dir    string            // Paths are relative to it.
	texts  map[string][]byte // The text of each file, by its path.
	file   *File

	faults     []string
	faultCount int // It also counts the faults that are repeats, or past maxFaults.

	block        string                    // The block being read, as Setting has it.
	written      *writtenBlock             // It is nil while a block that a dump does not repeat is read.
	inline       value                     // The setting commands.
	objectBlocks map[string][]*objectBlock // By blockName.
	objectOf     map[*hclsyntax.Block]*objectBlock
	locals       map[string]*local
	expansion    int              // How much locals and functions have brought in.
	firsts       map[string]Place // Where each thing that cannot be repeated was first seen.
	users        map[string]bool  // The users' names.
}

// ReadFrom is Read for the files and the environment of any Source.
func ReadFrom(path string, source Source) (*File, error) {
	r := newReader(path, source)
	if err := r.load(); err != nil {
		return nil, err
	}
	r.read()
	if r.faultCount > 0 {
		return nil, r.file.WithoutSecrets(errors.New(strings.Join(r.faults, "\n")))
	}
	r.file.sort()
	return r.file, nil
}

func newReader(path string, source Source) *reader {
	file := &File{Path: path, qmgr: Object{Definition: object.New(object.QMgr, "")}, places: make(map[givenSetting]Place), hidden: make(map[string]string)}
	file.Seeds, file.ClusterKeys, file.Public = make(map[string][]string), make(map[string][]byte), make(map[string]string)
	return &reader{
		source: source, texts: make(map[string][]byte), file: file,
		objectBlocks: make(map[string][]*objectBlock), objectOf: make(map[*hclsyntax.Block]*objectBlock),
		locals: make(map[string]*local), firsts: make(map[string]Place), users: make(map[string]bool),
	}
}

func (r *reader) read() {
	body := r.parseFiles()
	if body == nil {
		return
	}
	r.readLocals(body)
	r.indexObjects(body)
	r.beginWritten("", nil)
	r.readSettings("the file", body, r.settings(), blockKinds)
	r.addInlineCommands()
	r.readBlocks(body)
	if r.faultCount == 0 {
		r.check(r.start(), r.spend(0)) // Blocks past the limit have not been read, even if it was passed where that is no fault.
	}
	r.applyRoles()
	r.checkUsers()
	r.checkTLS()
	r.checkLDAP()
	if r.faultCount == 0 {
		r.checkReferences()
	}
}

// firstPlace reports where the key was seen before, if it was. Otherwise it remembers at.
func (r *reader) firstPlace(key string, at Place) (first Place, seen bool) {
	if first, seen = r.firsts[key]; !seen {
		r.firsts[key] = at
	}
	return first, seen
}

func placeOf(at hcl.Range) Place { return Place{at.Filename, at.Start.Line, at.Start.Column} }

// failf leaves out a repeat, such as the fault of a local at its second use.
func (r *reader) failf(at Place, format string, args ...any) {
	r.faultCount++
	switch fault := at.String() + ": " + fmt.Sprintf(format, args...); {
	case slices.Contains(r.faults, fault):
	case len(r.faults) < maxFaults:
		r.faults = append(r.faults, fault)
	case len(r.faults) == maxFaults:
		r.faults = append(r.faults, "there are more faults; fix these first")
	}
}

// check reports whether err is nil. Otherwise it records a fault, without the reason code that only programs need.
func (r *reader) check(at Place, err error) bool {
	if refusal, ok := errors.AsType[*reason.Error](err); ok {
		r.failf(at, "%s", refusal.Cause)
	} else if err != nil {
		r.failf(at, "%v", err)
	}
	return err == nil
}

func (r *reader) tooManyFaults() bool { return len(r.faults) > maxFaults || r.expansion > maxExpansion }

func (r *reader) warn(at Place, text string) {
	if text != "" {
		r.file.Warnings = append(r.file.Warnings, at.String()+": "+text)
	}
}

func (r *reader) settings() map[string]setter {
	f := r.file
	return map[string]setter{
		"name":           r.locatedSetter(&f.Name),
		"listen":         r.locatedSetter(&f.Listen),
		"advertise":      r.locatedSetter(&f.Advertise),
		"http":           r.locatedSetter(&f.HTTP),
		"amqp":           r.locatedSetter(&f.AMQP),
		"amqp_advertise": r.locatedSetter(&f.AMQPAdvertise),
		"http_channel":   nameSetter(object.Channel, &f.Policy.HTTPChannel),
		"amqp_channel":   nameSetter(object.Channel, &f.Policy.AMQPChannel),
		"http_hosts":     listSetter(&f.HTTPHosts, func(string) error { return nil }),
		"insecure":       store(&f.Insecure, value.boolean),
		"remote_admin": func(v value) error {
			allowed, err := v.boolean()
			f.NoRemoteAdmin = !allowed
			return err
		},
		"shared_definitions": func(v value) error {
			accepted, err := v.boolean()
			f.NoSharedDefinitions = !accepted
			return err
		},
		"remote_admin_from": listSetter(&f.Policy.RemoteAdminFrom, func(name string) error { return object.ValidateName(object.QMgr, name) }),
		"os_users":          r.readOSUsers,
		"trace_history": func(v value) error {
			const most = 100_000_000
			text, _ := v.text()
			count, err := strconv.Atoi(text)
			f.TraceHistory = cmp.Or(count, -1)
			if err != nil || count < 0 || count > most {
				return fmt.Errorf("trace_history takes a whole number from 0 to %d", most)
			}
			return nil
		},
		"log_level": func(v value) error {
			level, err := v.word("trace", "debug", "info", "warn", "error", "off")
			f.LogLevel = hclog.LevelFromString(level)
			return err
		},
		"data": r.pathSetter(&f.DataDir),
		"commands": func(v value) error {
			r.inline = v
			return nil
		},
		"mqsc": func(v value) error {
			for _, path := range v.texts {
				if _, err := (value{name: v.name, texts: []string{path}}).path(); err != nil {
					return err
				}
				r.readScript(r.resolve(path), v)
			}
			return nil
		},
	}
}

// readSettings reads a body that has only the known settings. blocks are the kinds of block that it may have.
func (r *reader) readSettings(owner string, body *hclsyntax.Body, known map[string]setter, blocks map[string]blockKind) {
	for _, attribute := range r.takeSettings(body, known) {
		name, at := attribute.Name, placeOf(attribute.NameRange)
		names := slices.Sorted(maps.Keys(known))
		if kind, isBlock := blocks[name]; isBlock {
			r.failf(at, "%s is a block, not a setting: write %s", name, kind.example(name))
		} else {
			r.failf(at, "%s has no setting %s%s", owner, object.Quote(name), hintOrList(name, names))
		}
	}
}

// readRequiring is readSettings for a block that must have the required setting. example is a value for the message.
func (r *reader) readRequiring(block *hclsyntax.Block, required, example string, known map[string]setter) {
	faults := r.faultCount
	given, set := false, known[required]
	known[required] = func(v value) error {
		given = true
		return set(v)
	}
	r.readSettings(block.Type, block.Body, known, nil)
	if !given && r.faultCount == faults {
		r.failf(placeOf(block.TypeRange), "%s needs a setting such as %s = %s", block.Type, required, example)
	}
}

// takeSettings stores the known settings, and returns the others in the file's order.
func (r *reader) takeSettings(body *hclsyntax.Body, known map[string]setter) (rest []*hclsyntax.Attribute) {
	for _, attribute := range inOrder(body) {
		if set, found := known[attribute.Name]; !found {
			rest = append(rest, attribute)
		} else if v, given := r.evaluate(attribute); given {
			if r.written != nil {
				v.written = v.write()
				r.written.settings = append(r.written.settings, v.written)
			}
			r.check(v.at, set(v))
		} else {
			r.keepUnset(v)
		}
	}
	return rest[:min(len(rest), 1000)] // No object has so many attributes, and each unknown one costs a search for a hint.
}

func hintOrList(word string, valid []string) string {
	return cmp.Or(object.Hint(word, valid), "; use "+object.OneOf(valid))
}

type blockKind struct {
	form blockForm
	read func(*reader, *hclsyntax.Block)
}

type blockForm int

const (
	single   blockForm = iota // It has no label, and is given once.
	repeated                  // It has no label, and may be repeated.
	named                     // It has a label.
)

var blockKinds = map[string]blockKind{
	"locals":              {repeated, func(*reader, *hclsyntax.Block) {}}, // readLocals has read them.
	"queue_manager":       {single, (*reader).readQMgr},
	"repository":          {single, (*reader).readRepository},
	"replication":         {single, (*reader).readReplication},
	"cluster":             {named, (*reader).readCluster},
	"queue":               {named, (*reader).readObject},
	"channel":             {named, (*reader).readObject},
	"process":             {named, (*reader).readObject},
	"namelist":            {named, (*reader).readObject},
	"listener":            {named, (*reader).readObject},
	"service":             {named, (*reader).readObject},
	"topic":               {named, (*reader).readObject},
	"subscription":        {named, (*reader).readObject},
	"comminfo":            {named, (*reader).readObject},
	"authinfo":            {named, (*reader).readObject},
	"tls":                 {single, (*reader).readTLS},
	"ldap":                {single, (*reader).readLDAP},
	"user":                {named, (*reader).readUser},
	"oidc":                {single, (*reader).readOIDC},
	"grant":               {repeated, (*reader).readGrant},
	"authority_record":    {repeated, (*reader).readAuthorityRecord},
	"channel_auth_record": {repeated, (*reader).readChannelAuthRecord},
	"database":            {named, (*reader).readDatabase},
	"allow_program":       {repeated, (*reader).readAllowProgram},
	"allow_output":        {repeated, (*reader).readAllowOutput},
	"trigger_monitor":     {repeated, (*reader).readTriggerMonitor},
	"dead_letter_handler": {repeated, (*reader).readDeadLetterHandler},
}

func (k blockKind) example(name string) string {
	if k.form == named {
		return name + ` "NAME" { ... }`
	}
	return name + " { ... }"
}

func (r *reader) readBlocks(body *hclsyntax.Body) {
	for _, block := range body.Blocks {
		at := placeOf(block.TypeRange)
		kind, known := blockKinds[block.Type]
		other, seen := r.firsts[block.Type]
		switch {
		case r.tooManyFaults():
			return
		case !known:
			r.failf(at, "there is no kind of block %s%s", object.Quote(block.Type), hintOrList(block.Type, slices.Sorted(maps.Keys(blockKinds))))
		case len(block.Labels) > 1 || (kind.form == named) != (len(block.Labels) == 1):
			r.failf(at, "write this block as %s", kind.example(block.Type))
		case len(block.Body.Blocks) > 0:
			inner := block.Body.Blocks[0]
			r.failf(placeOf(inner.TypeRange), "a %s block cannot hold a block: move %s to the top level", block.Type, object.Quote(inner.Type))
		case seen:
			r.failf(at, "there is a %s block %s already: make them one", block.Type, other.seenFrom(at))
		default:
			if kind.form == single {
				r.firsts[block.Type] = at
			}
			r.block, r.written = blockName(block.Type, block.Labels...), nil
			if !describesState(block.Type) {
				r.beginWritten(block.Type, block.Labels)
			}
			kind.read(r, block)
		}
	}
}

// describesState reports whether a dump takes blocks of the kind from the queue manager or, like locals, only as it needs them.
func describesState(kind string) bool {
	_, isObject := objectKinds[kind]
	return isObject || slices.Contains([]string{"queue_manager", "authority_record", "channel_auth_record", "locals"}, kind)
}

// blockName returns the Block of a Setting.
func blockName(kind string, labels ...string) string {
	if len(labels) == 0 {
		return kind
	}
	return kind + " " + strconv.Quote(labels[0])
}
