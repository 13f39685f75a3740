package auth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// EntitiesOf returns the principals and groups that a command names.
func EntitiesOf(cmd mqsc.Command) (entities []Entity) {
	for _, name := range cmd.List("PRINCIPAL") {
		entities = append(entities, Entity{Name: name})
	}
	for _, name := range cmd.List("GROUP") {
		entities = append(entities, Entity{Name: name, Group: true})
	}
	return entities
}

// ObjectOf returns the OBJTYPE and the name that the keyword gives. Only OBJTYPE(QMGR) needs no name.
func ObjectOf(cmd mqsc.Command, keyword string) (kind Kind, name string, err error) {
	kind, name = Kind(cmd.Option("OBJTYPE")), cmd.Option(keyword)
	if name == "" && kind != QMgr {
		err = mqsc.SyntaxError(cmd.NameAt, "OBJTYPE(%s) needs %s(name)", kind, keyword)
	}
	return kind, name, err
}

// RecordsOf returns the records, at least one, that SET AUTHREC makes where there are none.
func RecordsOf(cmd mqsc.Command) (records []Record, _ error) {
	kind, profile, err := ObjectOf(cmd, "PROFILE")
	profile = kind.StoredProfile(profile)
	if err := cmp.Or(err, cmd.OptionAt("PROFILE").Wrap(checkStoredProfile(profile))); err != nil {
		return nil, err
	}
	for _, entity := range EntitiesOf(cmd) {
		if err := CheckName(entity.Name); err != nil {
			return nil, err
		}
		records = append(records, Record{kind, profile, entity, ParseRights(cmd.List("AUTHADD")) & kind.applicable()})
	}
	if records == nil {
		return nil, reason.Errorf(reason.AttributeValueError, "an authority record needs the name of a PRINCIPAL or a GROUP")
	}
	return records, nil
}

// RuleOf returns the rule that SET CHLAUTH describes, and refuses the options that its TYPE does not take.
func RuleOf(cmd mqsc.Command) (Rule, error) {
	t := RuleType(cmd.Option("TYPE"))
	r := Rule{Profile: cmd.Name, Type: t, Warn: cmd.Flag("WARN"), Description: cmd.Option("DESCR")}
	takes := []string{t.SubjectKeyword()}
	if t.Blocks() {
		r.Blocked = cmd.List(t.SubjectKeyword())
	} else {
		r.Subject, r.Issuer, r.Address = cmd.Option(t.SubjectKeyword()), cmd.Option("SSLCERTI"), cmd.Option("ADDRESS")
		r.Source, r.MCAUser, r.CheckClient = cmp.Or(cmd.Option("USERSRC"), "MAP"), cmd.Option("MCAUSER"), cmd.Option("CHCKCLNT")
		takes = append(takes, "ADDRESS", "USERSRC", "MCAUSER", "CHCKCLNT")
	}
	if t == PeerMap {
		takes = append(takes, "SSLCERTI")
	}
	for _, keyword := range []string{"SSLPEER", "SSLCERTI", "CLNTUSER", "QMNAME", "USERLIST", "ADDRLIST", "ADDRESS", "USERSRC", "MCAUSER", "CHCKCLNT"} {
		if cmd.Option(keyword) != "" && !slices.Contains(takes, keyword) {
			return r, mqsc.SyntaxError(cmd.OptionAt(keyword), "a rule of TYPE(%s) takes no %s", t, keyword)
		}
	}
	return r, nil
}

// Check reports what SetRule would refuse in the rule itself, if it were to be added.
func (r Rule) Check() error { return cmp.Or(r.check("ADD"), r.compile()) }

// MaxBlockedAtOnce is the longest list that one SET CHLAUTH takes. ACTION(ADD) can make a rule's list longer, and sorts it.
const MaxBlockedAtOnce = 256

// Commands returns the commands that make the rule. They are several only if its list is too long for one.
func (r Rule) Commands() []string {
	if len(r.Blocked) <= MaxBlockedAtOnce {
		return []string{r.Command()}
	}
	var commands []string
	for r.Blocked = range slices.Chunk(r.Blocked, MaxBlockedAtOnce) {
		command := r.Command()
		if commands != nil {
			command = strings.TrimSuffix(command, "(REPLACE)") + "(ADD)"
		}
		commands = append(commands, command)
	}
	return commands
}
