package auth

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/ippattern"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// RuleType is a CHLAUTH's TYPE.
type RuleType string

const (
	BlockAddress RuleType = "BLOCKADDR"
	BlockUser    RuleType = "BLOCKUSER"
	PeerMap      RuleType = "SSLPEERMAP"
	UserMap      RuleType = "USERMAP"
	QMgrMap      RuleType = "QMGRMAP"
	AddressMap   RuleType = "ADDRESSMAP"
)

var precedence = []RuleType{BlockAddress, BlockUser, PeerMap, UserMap, QMgrMap, AddressMap}

// Rule is a CHLAUTH record.
type Rule struct {
	Profile string   `json:"profile"`
	Type    RuleType `json:"type"`
	// Subject is the SSLPEER, CLNTUSER or QMNAME that a map is for.
	Subject string `json:"subject,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
	Address string `json:"address,omitempty"`
	// Blocked is the USERLIST or ADDRLIST.
	Blocked     []string `json:"blocked,omitempty"`
	Source      string   `json:"source,omitempty"` // USERSRC
	MCAUser     string   `json:"mcauser,omitempty"`
	CheckClient string   `json:"chckclnt,omitempty"`
	Warn        bool     `json:"warn,omitempty"`
	Description string   `json:"description,omitempty"`

	addresses []ippattern.Pattern // Its Address, or a BLOCKADDR's list.
}

// Attempt is an attempt to connect to a channel, as the rules see it.
type Attempt struct {
	Channel     string
	Address     netip.Addr
	Certificate *certs.Identity
	QMgr, User  string // Only one of them is set.
	TLSVersion  uint16 // An application's. Queue managers always use TLS 1.3.
}

// SubjectKeyword returns the keyword of the rule's Subject or its list, if it has either.
func (t RuleType) SubjectKeyword() string {
	return map[RuleType]string{PeerMap: "SSLPEER", UserMap: "CLNTUSER", QMgrMap: "QMNAME", BlockUser: "USERLIST", BlockAddress: "ADDRLIST"}[t]
}

// Blocks reports whether rules of the type have a list to block. The other types map a connection to a user.
func (t RuleType) Blocks() bool { return t == BlockAddress || t == BlockUser }

// option writes an MQSC option with a leading blank, or nothing if it has no value.
func option(keyword string, values ...string) string {
	if len(values) == 0 || values[0] == "" {
		return ""
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = mqsc.Quoted(value)
	}
	return " " + keyword + "(" + strings.Join(quoted, ",") + ")"
}

// String names the rule, and is its key.
func (r Rule) String() string {
	return fmt.Sprintf("CHLAUTH(%s) TYPE(%s)", mqsc.Quoted(r.Profile), r.Type) +
		option(r.Type.SubjectKeyword(), r.Subject) + option("SSLCERTI", r.Issuer) + option("ADDRESS", r.Address)
}

// Command returns the command that makes the rule.
func (r Rule) Command() string {
	text := "SET " + r.String() + option(r.Type.SubjectKeyword(), r.Blocked...) + option("USERSRC", r.Source) + option("MCAUSER", r.MCAUser) +
		option("CHCKCLNT", r.CheckClient) + option("DESCR", r.Description)
	if r.Type.Blocks() && len(r.Blocked) == 0 {
		text += " " + r.Type.SubjectKeyword() + "(' ')"
	}
	if r.Warn {
		text += " WARN(YES)"
	}
	return text + " ACTION(REPLACE)"
}

// compile parses the rule's addresses, and checks its distinguished names.
func (r *Rule) compile() error {
	texts := []string{r.Address}
	if r.Type == BlockAddress {
		texts = r.Blocked
	}
	r.addresses = nil
	for _, text := range texts {
		pattern, err := ippattern.Parse(text)
		if err != nil {
			return err
		}
		r.addresses = append(r.addresses, pattern)
	}
	if r.Type == PeerMap {
		return cmp.Or(object.CheckDN(r.Subject), object.CheckDN(r.Issuer))
	}
	return nil
}

func (r Rule) check(action string) error {
	var fault string
	switch adds := action == "ADD" || action == "REPLACE"; {
	case object.ValidateName(object.QLocal, strings.ReplaceAll(r.Profile, "*", "X")) != nil:
		fault = "needs the name of a channel, in which * stands for any characters"
	case r.Type == BlockAddress && r.Profile != "*":
		fault = "holds for every channel: write CHLAUTH('*')"
	case action == "REMOVEALL":
	case r.Type == AddressMap && r.Address == "":
		fault = "needs ADDRESS"
	case r.Type != AddressMap && r.Subject == "" && r.Blocked == nil:
		fault = "needs " + r.Type.SubjectKeyword()
	case adds && r.Source == "MAP" && r.MCAUser == "":
		fault = "needs MCAUSER, or USERSRC(CHANNEL) or USERSRC(NOACCESS)"
	case r.Source != "MAP" && r.MCAUser != "":
		fault = "takes MCAUSER only with USERSRC(MAP)"
	}
	if fault != "" {
		return reason.Errorf(reason.AttributeValueError, "%s %s", r, fault)
	}
	return nil
}

// byPrecedence sorts rules by the channel's profile, then by type, subject and address, the most specific first.
func byPrecedence(a, b Rule) int {
	size := func(r Rule) float64 { return append(slices.Clip(r.addresses), ippattern.Pattern{})[0].Size() }
	subjects := bySpecificity(a.Subject, b.Subject)
	if a.Type == PeerMap && b.Type == PeerMap {
		subjects = cmp.Or(object.CompareDNs(a.Subject, b.Subject), object.CompareDNs(a.Issuer, b.Issuer))
	}
	return cmp.Or(bySpecificity(a.Profile, b.Profile), cmp.Compare(slices.Index(precedence, a.Type), slices.Index(precedence, b.Type)),
		subjects, cmp.Compare(size(a), size(b)), cmp.Compare(a.Address, b.Address))
}

func (a *Authority) loadRules() error {
	all, err := a.ruleTable.All()
	for _, stored := range all {
		err = cmp.Or(err, stored.compile())
		a.rules = append(a.rules, stored.Rule)
	}
	slices.SortFunc(a.rules, byPrecedence)
	return err
}

// Rules lists all the rules, in order of precedence. The caller must not change the list.
func (a *Authority) Rules() []Rule {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.rules
}

// SetRule carries out SET CHLAUTH with that ACTION.
func (a *Authority) SetRule(r Rule, action string) (d Difference, _ error) {
	if err := cmp.Or(r.check(action), r.compile()); err != nil {
		return d, err
	}
	a.changing.Lock()
	defer a.changing.Unlock()
	unit := a.qm.BeginUnlimited()
	defer unit.Backout()
	var old Rule
	rules := slices.DeleteFunc(slices.Clone(a.rules), func(x Rule) bool {
		same := x.Profile == r.Profile && x.Type == r.Type && (action == "REMOVEALL" || x.Subject == r.Subject && x.Issuer == r.Issuer && x.Address == r.Address)
		if same {
			old, d.Was = x, append(d.Was, x.Command())
			a.ruleTable.Delete(unit.Entry(), x.String())
		}
		return same
	})
	stays := action == "ADD" || action == "REPLACE"
	switch exists := old.Type != ""; {
	case !stays && !exists:
		return d, reason.Errorf(reason.UnknownObjectName, "there is no %s: see DISPLAY CHLAUTH(*)", r)
	case action == "ADD" && exists && !r.Type.Blocks():
		return d, reason.Errorf(reason.DefinitionExists, "%s exists already: add ACTION(REPLACE)", r)
	case stays && len(rules) >= maxRules:
		return d, reason.Errorf(reason.ResourceProblem, "there are %d channel authentication records, which is the limit: use generic names", maxRules)
	case action == "ADD":
		r.Blocked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Blocked, r.Blocked))))
	case action == "REMOVE" && r.Type.Blocks():
		old.Blocked = slices.DeleteFunc(slices.Clone(old.Blocked), func(item string) bool { return slices.Contains(r.Blocked, item) })
		r, stays = old, len(old.Blocked) > 0
	}
	if stays {
		_ = r.compile() // Each of its parts has been checked.
		at, _ := slices.BinarySearchFunc(rules, r, byPrecedence)
		rules, d.Set = slices.Insert(rules, at, r), []string{r.Command()}
		a.ruleTable.Set(unit.Entry(), r.String(), a.datedRule(r))
	}
	if err := a.commit(unit); err != nil {
		return d, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rules = rules
	a.Changed()
	return d, nil
}

// maxRules bounds the channel authentication records, since a connection may be checked against all of them.
const maxRules = 10_000

func (r Rule) Covers(channel string) bool { return glob(r.Profile, channel) }

func (r Rule) matches(attempt Attempt) bool {
	if !r.Covers(attempt.Channel) || !slices.ContainsFunc(r.addresses, func(p ippattern.Pattern) bool { return p.Contains(attempt.Address) }) {
		return false
	}
	switch r.Type {
	case PeerMap:
		return attempt.Certificate != nil && object.MatchesDN(r.Subject, attempt.Certificate.Subject) && object.MatchesDN(r.Issuer, attempt.Certificate.Issuer)
	case UserMap:
		return attempt.QMgr == "" && (attempt.User == r.Subject || r.Source == "NOACCESS" && blocksName(r.Subject, attempt.User))
	case QMgrMap:
		return attempt.QMgr != "" && glob(r.Subject, attempt.QMgr)
	}
	return true
}

// RulesFor returns the rules that apply to an attempt: any that only warn, and then the one that decides, if there is
// one. BLOCKADDR rules come before all others.
func (a *Authority) RulesFor(attempt Attempt) (applying []Rule) {
	if !object.ChannelAuth.Of(a.qm.Catalog.QMgrDefinition()) {
		return nil
	}
	for _, blocks := range []bool{true, false} {
		for _, r := range a.Rules() {
			if r.Type == BlockUser || (r.Type == BlockAddress) != blocks || !r.matches(attempt) {
				continue
			}
			applying = append(applying, r)
			if !r.Warn || r.Source != "NOACCESS" && !blocks {
				return applying
			}
		}
	}
	return applying
}
