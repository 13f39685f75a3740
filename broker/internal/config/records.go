package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// maxRecords bounds the records, of which one block can make hundreds.
const maxRecords = 100_000

// Record is an authority record or a channel authentication record, as the queue manager would store it.
// Exactly one of Authority and Rule is set.
type Record struct {
	Authority *auth.Record
	Rule      *auth.Rule
	At        Place
}

// String names the record as MQSC does. Two records with the same name cannot both exist.
func (r Record) String() string {
	if r.Rule != nil {
		return r.Rule.String()
	}
	return r.Authority.String()
}

// Command returns the command that makes the record where it does not exist.
func (r Record) Command() string {
	if r.Rule != nil {
		return r.Rule.Command()
	}
	return r.Authority.Command()
}

// recordSetting is a setting of a record's block. It stands for an option of SET AUTHREC or SET CHLAUTH, whose keyword in
// lower case is accepted too.
type recordSetting struct {
	name, keyword string
	isList        bool
}

var authoritySettings = []recordSetting{
	{"object_type", "OBJTYPE", false}, {"profile", "PROFILE", false}, {"principal", "PRINCIPAL", true}, {"group", "GROUP", true},
	{"rights", "AUTHADD", true},
}

var ruleSettings = []recordSetting{
	{"profile", "PROFILE", false}, {"type", "TYPE", false}, {"description", "DESCR", false}, {"address", "ADDRESS", false},
	{"client_user", "CLNTUSER", false}, {"queue_manager", "QMNAME", false}, {"tls_peer", "SSLPEER", false}, {"tls_issuer", "SSLCERTI", false},
	{"users", "USERLIST", true}, {"addresses", "ADDRLIST", true}, {"user_source", "USERSRC", false}, {"agent_user", "MCAUSER", false},
	{"check_client", "CHCKCLNT", false}, {"warn", "WARN", false},
}

// recordBlock is a record's block, as the options of its command. So the rules that check it are MQSC's own.
type recordBlock struct {
	settings []recordSetting
	at       Place
	options  []mqsc.Param
}

// readRecordBlock reports whether the block has no fault so far. Each entry of required lists settings of which it needs one.
func (r *reader) readRecordBlock(block *hclsyntax.Block, settings []recordSetting, required ...[]string) (*recordBlock, bool) {
	b, faults := &recordBlock{settings: settings, at: placeOf(block.TypeRange)}, r.faultCount
	known, given := make(map[string]setter), make(map[string]bool)
	for _, s := range settings {
		known[s.name] = func(v value) error {
			if given[s.name] {
				return fmt.Errorf("%s is %s, which this block sets already", v.name, s.keyword)
			}
			given[s.name] = true
			return b.add(s, v)
		}
		if alias := strings.ToLower(s.keyword); block.Body.Attributes[alias] != nil {
			known[alias] = known[s.name]
		}
	}
	r.readSettings(block.Type, block.Body, known, nil)
	for _, names := range required {
		if r.faultCount == faults && !slices.ContainsFunc(names, func(name string) bool { return given[name] }) {
			r.failf(b.at, "%s needs the setting %s", block.Type, object.OneOf(names))
		}
	}
	return b, r.faultCount == faults
}

func (b *recordBlock) add(s recordSetting, v value) error {
	at := mqsc.Position{Line: v.at.Line, Column: v.at.Column}
	option := mqsc.Param{Keyword: s.keyword, Values: v.texts, At: at, ValueAt: at}
	isBlank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch {
	case s.keyword == "AUTHADD" && len(v.texts) == 0:
		option.Values = []string{"NONE"}
	case s.isList && len(v.texts) == 0, s.keyword == "DESCR" && len(v.texts) == 0:
		option.Values = []string{""}
	// An empty variable or file must not make a rule that holds for every address, or that blocks nobody.
	case s.keyword != "DESCR" && (len(v.texts) == 0 || slices.ContainsFunc(v.texts, isBlank)):
		return fmt.Errorf("%s has an empty value: give it one, or leave it out", v.name)
	case s.keyword == "USERLIST" && v.result.Type() == cty.String && strings.Contains(v.texts[0], ","):
		return fmt.Errorf(`%s is not divided at commas: write a list, as in ["a", "b"], also for one name that has a comma`, v.name)
	case !s.isList && len(v.texts) > 1:
		return fmt.Errorf("%s takes one value, not a list", v.name)
	case s.keyword == "WARN":
		if on, err := v.boolean(); err == nil {
			option.Values = []string{map[bool]string{true: "YES", false: "NO"}[on]}
		}
	}
	b.options = append(b.options, option)
	return nil
}

// checkRecord reports whether err is nil. Otherwise it records a fault, and says which settings its keywords stand for.
func (r *reader) checkRecord(b *recordBlock, err error) bool {
	if err == nil {
		return true
	}
	failure := mqsc.Failure(err)
	var names []string
	for _, s := range b.settings {
		if strings.Contains(failure.Cause, s.keyword) && !strings.EqualFold(s.name, s.keyword) {
			names = append(names, s.keyword+" is "+s.name)
		}
	}
	if names != nil {
		failure.Cause += " (in this block, " + strings.Join(names, ", ") + ")"
	}
	r.failCommand(b.at, failure)
	return false
}

func (r *reader) readAuthorityRecord(block *hclsyntax.Block) {
	b, ok := r.readRecordBlock(block, authoritySettings, []string{"object_type"}, []string{"principal", "group"}, []string{"rights"})
	if !ok {
		return
	}
	command, err := mqsc.NewCommand("SET", "AUTHREC", "", b.options)
	if !r.checkRecord(b, err) {
		return
	}
	records, err := auth.RecordsOf(command)
	if !r.checkRecord(b, err) {
		return
	}
	for _, word := range command.List("AUTHADD") {
		if slices.Contains(mqsc.Authorities, word) && records[0].Rights&auth.ParseRights([]string{word}) == 0 {
			r.warn(b.at, fmt.Sprintf("the right %s means nothing for the object type %s, and is left out", word, records[0].Kind))
		}
	}
	for _, record := range records {
		r.addRecord(Record{Authority: &record, At: b.at})
	}
}

func (r *reader) readChannelAuthRecord(block *hclsyntax.Block) {
	b, ok := r.readRecordBlock(block, ruleSettings, []string{"profile"}, []string{"type"})
	if !ok {
		return
	}
	named := slices.IndexFunc(b.options, func(p mqsc.Param) bool { return p.Keyword == "PROFILE" })
	profile := b.options[named].Values[0]
	b.options = slices.Delete(b.options, named, named+1)
	var longList []string // Rule.Check checks all of it, and the grammar what one command can hold.
	for i, option := range b.options {
		if len(option.Values) > auth.MaxBlockedAtOnce {
			b.options[i].Values = option.Values[:auth.MaxBlockedAtOnce]
			for _, item := range option.Values {
				longList = append(longList, strings.TrimSpace(item))
			}
		}
	}
	command, err := mqsc.NewCommand("SET", "CHLAUTH", profile, b.options)
	if !r.checkRecord(b, err) {
		return
	}
	rule, err := auth.RuleOf(command)
	if longList != nil {
		rule.Blocked = slices.Compact(slices.Sorted(slices.Values(longList)))
	}
	if r.checkRecord(b, cmp.Or(err, rule.Check())) {
		r.addRecord(Record{Rule: &rule, At: b.at})
	}
}

func (r *reader) addRecord(record Record) {
	if len(r.file.Records) == maxRecords {
		r.failf(record.At, "the configuration has more than the limit of %d records: use groups and generic profiles", maxRecords)
		return
	}
	if other, twice := r.firstPlace("record "+record.String(), record.At); twice {
		r.failf(record.At, "the record %s is also defined %s; make them one", record, other.seenFrom(record.At))
		return
	}
	r.file.Records = append(r.file.Records, record)
}
