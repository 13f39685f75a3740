package auth

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/ippattern"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// ClusterGate is the rules for who may be in a cluster with this queue manager: whoever could start one of its cluster
// receivers there. It is a copy of the rules at one moment, so it takes no lock.
//
// A member is often judged from what others say of it. So an Attempt may lack its QMgr, its Address or its Certificate,
// and the verdict says whether that matters.
type ClusterGate struct {
	authority *Authority
	receivers []guardedReceiver
}

// guardedReceiver is a cluster receiver, with the rules that cover it in the order in which they apply.
type guardedReceiver struct {
	name, cipher, peer string
	rules              []Rule
}

// Verdict is zero for a queue manager that is admitted without a warning.
type Verdict struct {
	// Rule is what blocks it, and Cure is how to admit it.
	Rule, Cure string
	// Unsure reports that Rule blocks it only if what is not known of it is unfavourable.
	Unsure bool
	warns  []Rule // The rules that would block it without WARN(YES).
}

// StoredRules reads the channel authentication records from a standby's tables, in order of precedence.
func StoredRules(tables *table.Store) ([]Rule, error) {
	all, err := table.Open[Rule](tables, table.ChannelAuthRecords).All()
	rules := slices.Collect(maps.Values(all))
	for i := range rules {
		err = cmp.Or(err, rules[i].compile())
	}
	slices.SortFunc(rules, byPrecedence)
	return rules, err
}

// ClusterGate returns the gate for some cluster receivers of the queue manager qmgr, or nil if it would admit all.
// Without a receiver, only BLOCKADDR applies.
func (a *Authority) ClusterGate(qmgr object.Definition, receivers []object.Definition, rules []Rule) *ClusterGate {
	if !object.ChannelAuth.Of(qmgr) {
		rules = nil
	}
	blockLists := slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.Type != BlockAddress })
	g := &ClusterGate{authority: a}
	for _, def := range receivers {
		mappings := slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.Type.Blocks() || r.Type == UserMap || !r.Covers(def.Name()) })
		g.receivers = append(g.receivers, guardedReceiver{def.Name(), object.TLSCipher.Of(def), object.TLSPeer.Of(def), slices.Concat(blockLists, mappings)})
	}
	if len(receivers) == 0 {
		g.receivers = []guardedReceiver{{rules: blockLists}}
	}
	admitsAll := func(r guardedReceiver) bool {
		return r.peer == "" && (r.cipher == "" || a.certs != nil) && !slices.ContainsFunc(r.rules, Rule.refuses)
	}
	if slices.ContainsFunc(g.receivers, admitsAll) {
		return nil
	}
	return g
}

func (r Rule) refuses() bool { return r.Type == BlockAddress || r.Source == "NOACCESS" }

// Equal reports that two gates, either of which may be nil, have the same rules.
func (g *ClusterGate) Equal(other *ClusterGate) bool {
	if g == nil || other == nil {
		return g == other
	}
	sameRule := func(a, b Rule) bool { return a.Command() == b.Command() }
	return slices.EqualFunc(g.receivers, other.receivers, func(a, b guardedReceiver) bool {
		return a.name == b.name && a.cipher == b.cipher && a.peer == b.peer && slices.EqualFunc(a.rules, b.rules, sameRule)
	})
}

// Judge returns the best verdict that any of the receivers gives. It ignores the attempt's Channel.
func (g *ClusterGate) Judge(attempt Attempt) Verdict {
	var best Verdict
	for _, receiver := range g.receivers {
		verdict := receiver.judge(attempt, g.authority.certs != nil)
		if verdict.Rule == "" {
			return verdict
		}
		if best.Rule == "" || verdict.Unsure && !best.Unsure {
			best = verdict
		}
	}
	return best
}

// Log records a call that is blocked, or that would be without WARN(YES), at most once a minute for each caller.
func (g *ClusterGate) Log(cluster string, attempt Attempt) {
	verdict, from := g.Judge(attempt), attempt.Address.String()
	key := cluster + attempt.QMgr + from
	switch {
	case verdict.Rule != "" && !verdict.Unsure:
		g.authority.logRefusal("cluster member blocked", key+verdict.Rule, "cluster", cluster, "caller", attempt.QMgr, "from", from, "rule", verdict.Rule, "cure", verdict.Cure)
	case len(verdict.warns) > 0:
		g.authority.logRefusal("cluster member would be blocked without WARN(YES)", key, "cluster", cluster, "caller", attempt.QMgr, "from", from, "rule", verdict.warns[0].String())
	}
}

// judge follows checkConnection. It goes past a rule that only may apply, and so finds every outcome that is possible.
func (r guardedReceiver) judge(attempt Attempt, hasTLS bool) (verdict Verdict) {
	attempt.Channel = r.name
	peerRule := fmt.Sprintf("SSLPEER(%s) on channel %s", mqsc.Quoted(r.peer), r.name)
	switch {
	case r.cipher+r.peer != "" && !hasTLS:
		return Verdict{Rule: "SSLCIPH or SSLPEER on channel " + r.name, Cure: "add a tls block to the configuration file"}
	case r.peer == "":
	case attempt.Certificate == nil:
		verdict = Verdict{Rule: peerRule, Cure: "alter that to match its certificate", Unsure: true}
	case !object.MatchesDN(r.peer, attempt.Certificate.Subject):
		return Verdict{Rule: peerRule, Cure: "alter that to match " + object.Quote(attempt.Certificate.Subject.String())}
	}
	mayBeAdmitted := false
	for _, rule := range r.rules {
		may, must := rule.appliesTo(attempt, hasTLS)
		switch {
		case !may:
		case !rule.refuses() && must:
			return verdict
		case !rule.refuses():
			mayBeAdmitted = true
		case rule.Warn && must && !mayBeAdmitted:
			verdict.warns = append(verdict.warns, rule)
		case rule.Warn:
		case must:
			return Verdict{Rule: rule.String(), Cure: rule.cureFor(attempt), Unsure: mayBeAdmitted}
		case verdict.Rule == "":
			verdict.Rule, verdict.Cure, verdict.Unsure = rule.String(), rule.cureFor(attempt), true
		}
	}
	return verdict
}

// appliesTo reports whether a rule may match, and whether it must, whatever the parts that the attempt lacks.
func (r Rule) appliesTo(attempt Attempt, hasTLS bool) (may, must bool) {
	must = true
	if !attempt.Address.IsValid() {
		must = slices.ContainsFunc(r.addresses, func(p ippattern.Pattern) bool { return math.IsInf(p.Size(), 1) })
		r.addresses = []ippattern.Pattern{{}}
	}
	if r.Type == PeerMap && hasTLS && attempt.Certificate == nil || r.Type == QMgrMap && attempt.QMgr == "" {
		must = must && r.Type == QMgrMap && r.Subject == "*"
		r.Type = AddressMap // It then matches by its address alone.
	}
	may = r.matches(attempt)
	return may, may && must
}

// cureFor returns a command that admits a queue manager that the rule blocks, and as few others as it can.
func (r Rule) cureFor(attempt Attempt) string {
	switch {
	case r.Type == BlockAddress:
		entries := slices.Clone(r.Blocked)
		if attempt.Address.IsValid() {
			entries = slices.DeleteFunc(entries, func(text string) bool {
				return !r.addresses[slices.Index(r.Blocked, text)].Contains(attempt.Address)
			})
		}
		return "SET " + r.String() + option("ADDRLIST", entries...) + " ACTION(REMOVE)"
	case r.Profile == attempt.Channel && r.Type == PeerMap, r.Type == QMgrMap && r.Subject == attempt.QMgr, attempt.QMgr == "":
		return "SET " + r.String() + " ACTION(REMOVE)"
	}
	return fmt.Sprintf("SET CHLAUTH(%s) TYPE(QMGRMAP) QMNAME(%s) USERSRC(CHANNEL)", mqsc.Quoted(attempt.Channel), mqsc.Quoted(attempt.QMgr))
}
