package object

import (
	"regexp"
	"slices"
	"strings"
)

// This file holds the helpers with which the table files are written. A row starts as honoured and applies to all
// forms; each method returns a changed copy. The stored form of a definition leaves defaults out, so changing a default
// in a table changes existing objects.

const (
	unlimited         = 999999999
	defaultMaxMessage = 4 << 20
	defaultMaxHandles = 256
	// LargestMessage is the highest value of MAXMSGL.
	LargestMessage = 100 << 20
)

var (
	yesNo           = []string{"YES", "NO"}
	enabledDisabled = []string{"ENABLED", "DISABLED"}
)

// Reasons that several tables share.
const (
	noAccounting  = "Ferry writes no accounting or statistics messages"
	noEvents      = "Ferry has no events of this kind"
	noActivity    = "Ferry writes no activity reports or records, and has ferry trace in their place"
	eventsOnTopic = "events are publications on $SYS/Ferry/Events"
	noMonitoring  = "Ferry always collects the monitoring data that it has, such as QTIME and XQTIME, whatever the level"
	noExits       = "Ferry runs no exits, so what the exit does would silently not happen"
	noExitData    = "Ferry runs no exits"
	onlyTCP       = "Ferry speaks only TCP"
	noMedia       = "Ferry's journal takes no media images"
	noClients     = "Ferry does not speak IBM's client protocol"
	noTracing     = "Ferry writes no OpenTelemetry traces"
	noCustom      = "it is reserved for IBM's own features"
	useExpiryCap  = "messages would not expire. Set the attribute CAPEXPRY"
)

func text(keyword, name string, length int, description string) Attribute {
	return Attribute{Keyword: keyword, Name: name, Kind: Text, max: length, Description: description}
}

// objectName is a text that is blank or a valid name.
func objectName(keyword, name, description string) Attribute {
	a := text(keyword, name, MaxNameLength, description)
	a.isName = true
	return a
}

func number(keyword, name string, lowest, highest, initial int, description string) Attribute {
	return Attribute{Keyword: keyword, Name: name, Kind: Integer, min: lowest, max: highest, Default: IntValue(initial), Description: description}
}

// choice takes its words separated by blanks, the default first.
func choice(keyword, name, words, description string) Attribute {
	list := strings.Fields(words)
	return Attribute{Keyword: keyword, Name: name, Kind: Choice, words: list, Default: WordValue(list[0]), Description: description}
}

func toggle(keyword, name string, words []string, initial bool, description string) Attribute {
	return Attribute{Keyword: keyword, Name: name, Kind: Toggle, words: words, Default: switchValue(Toggle, words, initial), Description: description}
}

func flag(keyword, name string, initial bool, description string) Attribute {
	return Attribute{Keyword: keyword, Name: name, Kind: Flag, words: yesNo, Default: switchValue(Flag, yesNo, initial), Description: description}
}

func textList(keyword, name string, length int, description string) Attribute {
	return Attribute{Keyword: keyword, Name: name, Kind: List, max: length, Default: ListValue(nil), Description: description}
}

func nameList(keyword, name, description string) Attribute {
	a := textList(keyword, name, MaxNameLength, description)
	a.isName = true
	return a
}

func choiceList(keyword, name, words, description string) Attribute {
	a := choice(keyword, name, words, description)
	a.Kind, a.Default = List, ListValue(a.words[:1])
	return a
}

// on limits the row to some forms.
func (a Attribute) on(forms form) Attribute {
	a.forms = forms
	return a
}

func (a Attribute) kept(harmless ground, why string) Attribute {
	a.Support, a.Why, a.ground = Kept, why, harmless
	return a
}

func (a Attribute) refused(why string) Attribute {
	a.Support, a.Why = Refused, why
	return a
}

// except gives some of the attribute's values another support level.
func (a Attribute) except(words string, support Support, why string) Attribute {
	list := strings.Fields(words)
	return a.exceptMatching(regexp.MustCompile("^("+strings.Join(strings.Fields(regexp.QuoteMeta(words)), "|")+")$"), OneOf(list), support, why)
}

// exceptMatching is except for the values that match a pattern, which label describes.
func (a Attribute) exceptMatching(values *regexp.Regexp, label string, support Support, why string) Attribute {
	a.exceptions = append(slices.Clip(a.exceptions), exception{values, label, support, why})
	return a
}

// keeping keeps some of the attribute's values without effect.
func (a Attribute) keeping(words string, harmless ground, why string) Attribute {
	a.ground = harmless
	return a.except(words, Kept, why)
}

// or lets a number also be one of the words.
func (a Attribute) or(words string) Attribute {
	a.words = strings.Fields(words)
	return a
}

func (a Attribute) initially(text string) Attribute {
	a.Default = Value{kind: a.Kind, text: text}
	return a
}

func (a Attribute) alias(keyword string) Attribute {
	a.synonym = keyword
	return a
}

func (a Attribute) checkedBy(check func(string) error) Attribute {
	a.check = check
	return a
}

func (a Attribute) readOnly() Attribute {
	a.ReadOnly = true
	return a
}

func (a Attribute) extension() Attribute {
	a.Extension = true
	return a
}

func (a Attribute) ofOtherTransport() Attribute {
	a.OtherTransport = true
	return a.kept(absentFeature, onlyTCP)
}

func (a Attribute) secret() Attribute {
	a.Secret = true
	return a
}
