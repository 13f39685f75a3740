package repository

import (
	"cmp"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// This file decides, with no I/O, which members are blocked: by this member's own Gate, or by that of a full repository.
// A block never changes the directory. It is applied to each connection and each answer, so it ends with its rule.

// Gate is a queue manager's rules for who may be in one cluster with it. Its verdicts never change: other rules are
// another Gate. Its methods must not block.
type Gate interface {
	Judge(Applicant) Verdict
	// Log records a call that the rules refuse, or would refuse if they did more than warn. It ignores any other.
	Log(Applicant)
}

// Applicant is what is known of another queue manager. A field is zero if it is not known.
type Applicant struct {
	Name        string
	Address     netip.Addr // the one that it calls from
	Certificate *certs.Identity
}

// Verdict is zero for an applicant that is admitted.
type Verdict struct {
	// Refusal names the rule that blocks the applicant, and the cure. It continues "QM1 blocks QM2, because of ...".
	Refusal string
	// Unsure reports that what is not known of the applicant decides whether it is blocked.
	Unsure bool
}

func (v Verdict) blocks() bool { return v.Refusal != "" && !v.Unsure }

// Block says why a member is kept out of the cluster.
type Block struct {
	QMID string `json:"qmid"`
	Name string `json:"name"`
	// By is the queue manager whose rule it is, and Reason is its Verdict.Refusal.
	By     string `json:"by"`
	Reason string `json:"reason"`
	// ByName reports that the rule blocks that name, whatever the QMID, address and certificate.
	ByName bool `json:"byName,omitempty"`
	// Unchecked reports that the rule depends on an address or a certificate that has not been seen. Nothing is routed to
	// such a member, but it may connect, which settles the question.
	Unchecked bool `json:"unchecked,omitempty"`
}

func (b Block) String() string {
	if b.Unchecked {
		return fmt.Sprintf("%s routes nothing to %s until it has seen that member's address and certificate, because of %s", b.By, b.Name, b.Reason)
	}
	return fmt.Sprintf("%s blocks %s, because of %s", b.By, cmp.Or(b.Name, "the caller"), b.Reason)
}

// nameIn returns the name in a QMID, which is the part that a certificate proves.
func nameIn(qmid string) string {
	const suffix = len("_2026-01-31_23.59.59_ABCDEFGH")
	if len(qmid) <= suffix {
		return qmid
	}
	return qmid[:len(qmid)-suffix]
}

// source says how a sighting was made. A higher one is better evidence.
type source int

const (
	fromFull source = iota + 1 // the other member has called a full repository, which has passed that on
	dialled                    // this member has called the other, whose own calls may come from another address
	calledIn                   // the other member has called this one
)

// sighting is the address and the certificate with which a member was last seen.
type sighting struct {
	Source  source     `json:"source"`
	Address netip.Addr `json:"address"`
	// Subject and Issuer are DER in base 64. They are blank without TLS.
	Subject string `json:"subject,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
}

func sightingOf(conn *portmux.Conn, from source) sighting {
	s := sighting{Source: from, Address: conn.RemoteIP()}
	if conn.Peer != nil {
		s.Subject, s.Issuer = encodeDN(conn.Peer.Subject), encodeDN(conn.Peer.Issuer)
	}
	return s
}

func (s sighting) applicant(qmid string) Applicant {
	a := Applicant{Name: nameIn(qmid), Address: s.Address}
	if s.Subject != "" {
		a.Certificate = &certs.Identity{Name: a.Name, Subject: decodeDN(s.Subject), Issuer: decodeDN(s.Issuer)}
	}
	return a
}

func encodeDN(name pkix.Name) string {
	var parts pkix.RDNSequence
	for _, attribute := range name.Names {
		parts = append(parts, pkix.RelativeDistinguishedNameSET{attribute})
	}
	der, _ := asn1.Marshal(parts) // They were parsed from DER.
	return base64.StdEncoding.EncodeToString(der)
}

// decodeDN returns an empty name for text that is not from encodeDN.
func decodeDN(text string) (name pkix.Name) {
	var parts pkix.RDNSequence
	der, _ := base64.StdEncoding.DecodeString(text)
	if _, err := asn1.Unmarshal(der, &parts); err == nil {
		name.FillFromRDNSequence(&parts)
	}
	return name
}

// admissionFacts are what verdicts are made from. The maps are keyed by QMID, and are replaced, never modified.
type admissionFacts struct {
	gate      Gate                   // nil admits all
	Sightings map[string]sighting    `json:"sightings,omitempty"`
	Reports   map[string]blockReport `json:"reports,omitempty"` // of the other full repositories
}

// admissions gives the verdicts that follow from some facts. Its answers never change.
type admissions struct {
	admissionFacts
	qmid, name string  // this member's
	reported   []Block // from the reports that count
	verdicts   sync.Map
}

// newAdmissions disregards the report of a full repository that is blocked, here or by one that is not blocked itself.
// If some block each other, only those blocks are disregarded, so that a member is not cut off from them all.
func newAdmissions(config Config, facts admissionFacts) *admissions {
	a := &admissions{admissionFacts: facts, qmid: config.QMID, name: config.Name}
	reporters := slices.DeleteFunc(slices.Sorted(maps.Keys(a.Reports)), func(qmid string) bool { return a.ownBlock(qmid) != nil })
	blockersOf := func(qmid string) []string {
		return slices.DeleteFunc(slices.Clone(reporters), func(by string) bool { return findBlock(a.Reports[by].Blocks, qmid, nameIn(qmid)) == nil })
	}
	overruled := func(qmid string) bool {
		return slices.ContainsFunc(blockersOf(qmid), func(by string) bool { return len(blockersOf(by)) == 0 })
	}
	for i := slices.IndexFunc(reporters, overruled); i >= 0; i = slices.IndexFunc(reporters, overruled) {
		reporters = slices.Delete(reporters, i, i+1)
	}
	for _, by := range reporters {
		for _, block := range a.Reports[by].Blocks {
			if !slices.ContainsFunc(reporters, func(qmid string) bool { return block.covers(qmid, nameIn(qmid)) }) {
				a.reported = append(a.reported, block)
			}
		}
	}
	return a
}

// covers reports that a block is on a queue manager. If the QMID is not known, any block on the name counts.
func (b Block) covers(qmid, name string) bool {
	return b.QMID == qmid || b.Name == name && (b.ByName || qmid == "")
}

// findBlock returns the block that covers a queue manager, or nil.
func findBlock(blocks []Block, qmid, name string) *Block {
	if i := slices.IndexFunc(blocks, func(b Block) bool { return b.covers(qmid, name) }); i >= 0 {
		return &blocks[i]
	}
	return nil
}

func (a *admissions) judge(applicant Applicant) Verdict {
	if a.gate == nil {
		return Verdict{}
	}
	return a.gate.Judge(applicant)
}

// ownBlock applies this member's own rules to the last sighting of another. It returns nil if they admit it.
func (a *admissions) ownBlock(qmid string) *Block {
	name := nameIn(qmid)
	verdict := a.judge(Applicant{Name: name})
	byName := verdict.blocks()
	if s, seen := a.Sightings[qmid]; seen && verdict.Unsure {
		applicant := s.applicant(qmid)
		verdict = a.judge(applicant)
		// Only the address of a member's own call is evidence against it, since its calls may come from another.
		applicant.Address = netip.Addr{}
		if verdict.blocks() && s.Source != calledIn && a.judge(applicant).Unsure {
			verdict.Unsure = true
		}
	}
	if verdict.Refusal == "" || qmid == a.qmid {
		return nil
	}
	return &Block{QMID: qmid, Name: name, By: a.name, Reason: verdict.Refusal, ByName: byName, Unchecked: verdict.Unsure}
}

// blockOf returns why nothing may be routed to a member, or nil. The result must not be modified. a may be nil.
func (a *admissions) blockOf(qmid string) *Block {
	if a == nil || a.gate == nil && len(a.reported) == 0 || qmid == a.qmid {
		return nil
	}
	if known, ok := a.verdicts.Load(qmid); ok {
		return known.(*Block)
	}
	block := a.ownBlock(qmid)
	if block == nil || block.Unchecked {
		block = cmp.Or(findBlock(a.reported, qmid, nameIn(qmid)), block)
	}
	a.verdicts.Store(qmid, block)
	return block
}

// blocks reports that a member is known to be blocked, and is not merely unchecked.
func (a *admissions) blocks(qmid string) bool {
	block := a.blockOf(qmid)
	return block != nil && !block.Unchecked
}

// blockedQMIDs lists the members that the full repositories have reported as blocked.
func (a *admissions) blockedQMIDs() (qmids []string) {
	for _, block := range a.reported[:min(len(a.reported), maxNames)] {
		qmids = append(qmids, block.QMID)
	}
	return qmids
}

// wantsCallFrom reports that the rules depend on a member's address or certificate, and that it has never called.
func (a *admissions) wantsCallFrom(qmid string) bool {
	return qmid != a.qmid && a.Sightings[qmid].Source != calledIn && a.judge(Applicant{Name: nameIn(qmid)}).Unsure
}

// blockOfCaller returns why a call must be refused, or nil. qmid is blank if the caller, of an older version, gave none.
func (a *admissions) blockOfCaller(qmid string, caller Applicant) *Block {
	if verdict := a.judge(caller); verdict.blocks() {
		return &Block{QMID: qmid, Name: caller.Name, By: a.name, Reason: verdict.Refusal}
	}
	return findBlock(a.reported, qmid, caller.Name)
}

// replaces reports whether a new sighting of a member takes the place of the last, and returns what to keep.
// A refused call from elsewhere does not discredit a running member, since it may be that of a copy or an impostor.
func (a *admissions) replaces(qmid string, s sighting, isUp bool) (sighting, bool) {
	last, seen := a.Sightings[qmid]
	switch {
	case !seen:
		return s, true
	case s.Source == fromFull && last.Source != fromFull:
		return last, false
	case s.Source < last.Source:
		s.Source, s.Address = last.Source, last.Address
	case last.Source == calledIn && s.Address != last.Address && isUp && a.judge(s.applicant(qmid)).blocks():
		return last, false
	}
	return s, s != last
}
