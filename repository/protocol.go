package repository

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file has the messages between members. A look-up stream carries one request and one reply, each a JSON object.
// Unknown fields are ignored. The tags are the format: they stay when a field is renamed.
const (
	maxMessage = 32 << 20
	maxNames   = 10_000 // in one query
)

// request sets exactly one of the fields from Roster on.
type request struct {
	From        string        `json:"from"`
	Incarnation uint64        `json:"incarnation"`
	Process     process       `json:"process,omitzero"`    // comes with Hello
	Group       raftfsm.Group `json:"group,omitzero"`      // the group that a change is meant for
	Forwarded   bool          `json:"forwarded,omitempty"` // a follower has passed the change on to its leader
	// Hold asks a full repository to serve a Publish or a Merge ahead of Raft. An older version tries to commit it.
	Hold bool `json:"hold,omitempty"`

	// These may come with Hello. An older version ignores them.
	CallBack     string   `json:"callBack,omitempty"`     // the sender's address, at which it wants a Hello in return
	Report       bool     `json:"report,omitempty"`       // asks a full repository for its blockReport
	Unseen       []string `json:"unseen,omitempty"`       // asks a full repository for its sightings of these QMIDs
	SharedNotice bool     `json:"sharedNotice,omitempty"` // the sender, a full repository, has new shared records

	Roster  bool             `json:"roster,omitempty"`
	Hello   bool             `json:"hello,omitempty"`
	Settle  *notice          `json:"settle,omitempty"` // asks a full repository to answer once its watchers have the change
	Query   *query           `json:"query,omitempty"`
	Publish *raftfsm.Publish `json:"publish,omitempty"`
	Remove  *raftfsm.Remove  `json:"remove,omitempty"`
	Merge   *raftfsm.Merge   `json:"merge,omitempty"`
	Join    *raftfsm.Server  `json:"join,omitempty"`
	Leave   raftfsm.VoterID  `json:"leave,omitempty"`

	Share       *sharedWrite    `json:"share,omitempty"`
	SharedQuery *sharedQuery    `json:"sharedQuery,omitempty"`
	SharedOffer []*SharedRecord `json:"sharedOffer,omitempty"` // records that the sender has kept, and the full repository lacks
}

// query asks a full repository what the directory has under some names.
type query struct {
	// Names maps each name to the digest of the entry that the asker has cached, or to "".
	Names map[string]string `json:"names,omitempty"`
	// Seen is the newest position that the asker knows of. The replica waits briefly to reach it.
	Seen position `json:"seen"`
	// Inherited are the members whose listings, under those names, the asker has cached from another group.
	Inherited memberNames `json:"inherited,omitempty"`
	// Blocked are the QMIDs of the members that the asker knows to be blocked. Their listings need not be kept from it.
	Blocked []string `json:"blocked,omitempty"`
	// Ahead are the QMIDs of the owners whose records the asker was given uncommitted.
	Ahead []string `json:"ahead,omitempty"`
}

type reply struct {
	// Error means that another full repository, or a later attempt, may do better. Refusal means that none will.
	Error   string `json:"error,omitempty"`
	Refusal string `json:"refusal,omitempty"`

	Hello   helloReply      `json:"greeting,omitzero"`
	Covered []string        `json:"covered,omitempty"` // answers Settle with the gossip runs of the watchers
	Roster  []Peer          `json:"roster,omitempty"`
	Result  queryResult     `json:"findings,omitzero"`
	Outcome raftfsm.Outcome `json:"outcome,omitzero"`
	Shared  *sharedResult   `json:"shared,omitempty"`

	RosterMayLack bool `json:"roster_may_lack,omitempty"` // the replica may not know every member

	Report    *blockReport        `json:"report,omitempty"`
	Sightings map[string]sighting `json:"sightings,omitempty"` // by QMID
}

type helloReply struct {
	QMID      string   `json:"qmid"`
	Name      string   `json:"name"`
	Receivers []string `json:"receivers,omitempty"`
	Process   process  `json:"process"`
	// CallerAt is the address at which gossip shows the caller's queue manager as up, if it does.
	CallerAt string `json:"callerAt,omitempty"`
}

// process tells one run of a member from another.
type process struct {
	ID       string    `json:"id"`
	Started  time.Time `json:"started"`
	Where    string    `json:"where"`
	Instance string    `json:"instance,omitempty"`
}

type queryResult struct {
	At position `json:"at"`
	// Authoritative reports that a name without listings does not exist. If it is false, WhyNotAuthoritative says why.
	Authoritative       bool   `json:"sure,omitempty"`
	WhyNotAuthoritative string `json:"unsure,omitempty"`
	// Established reports that the replica is the cluster's, and not that of a new full repository that stands alone.
	Established bool `json:"informed,omitempty"`
	// Awaited are the members whose records the replica lacks, or that have yet to be checked. The asker keeps what it has of them.
	Awaited memberNames `json:"awaited,omitempty"`
	// Entries has the names whose digests differ from the asker's. It is withheld from a banned member.
	Entries    map[string]entry    `json:"entries,omitempty"`
	Withheld   bool                `json:"withheld,omitempty"`
	Fulls      []listing           `json:"fulls,omitempty"`
	Exclusions exclusions          `json:"disputes,omitzero"`
	Asker      raftfsm.OwnerStatus `json:"standing"`
	// Uncommitted has the versions of the owners that are served ahead of their commit, and Committed those of the rest of
	// the query's Ahead. Both are by QMID.
	Uncommitted map[string]raftfsm.Version `json:"uncommitted,omitempty"`
	Committed   map[string]raftfsm.Version `json:"committed,omitempty"`
	// earlierRelease is set by the asker. Such a replica states no versions, and claims authority even without a quorum.
	earlierRelease bool
	// noQuorum is set by the asker too, if no replica that it can reach has a quorum.
	noQuorum bool
}

// entry is all that the directory has under one name.
type entry struct {
	Digest   string    `json:"digest"`
	Listings []listing `json:"listings,omitempty"`
}

// listing is a member, with its object of the name in question if it has one.
type listing struct {
	QMID   string          `json:"qmid"`
	Name   string          `json:"name"`
	Full   bool            `json:"full,omitempty"`
	Member raftfsm.Record  `json:"member"`
	Object *raftfsm.Record `json:"object,omitempty"`
}

func (l listing) address() string { return decode[memberRecord](l.Member.Data).address() }

// position is a version of the directory: a Raft group, and an index in that group's log.
type position struct {
	Group raftfsm.Group `json:"group"`
	Index uint64        `json:"index"`
}

// covers reports that p is in the same group as other, and no older.
func (p position) covers(other position) bool {
	return p.Group == other.Group && p.Index >= other.Index
}

// after reports that p is in the same group as other, and newer.
func (p position) after(other position) bool { return p.Group == other.Group && p.Index > other.Index }

// refusedError is a final refusal: asking again, or asking another full repository, would not help.
type refusedError string

func (e refusedError) Error() string { return string(e) }

func isRefusal(err error) bool { return errors.As(err, new(refusedError)) }

// encode marshals the package's own plain structs, which cannot fail.
func encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// decode reads another member's record. Whatever does not fit is left zero, so one bad record hides no other.
func decode[T memberRecord | Object](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

func readMessage[T request | reply](conn io.Reader) (message T, err error) {
	limited := &io.LimitedReader{R: conn, N: maxMessage}
	err = json.NewDecoder(limited).Decode(&message)
	if err != nil && limited.N == 0 {
		err = fmt.Errorf("the message is over the limit of %d MiB", maxMessage>>20)
	}
	return message, err
}
