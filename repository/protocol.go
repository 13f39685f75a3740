package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/raftfsm"
)

// A look-up stream carries one request and one reply, each a JSON object. Unknown fields are ignored.
const (
	maxMessage = 32 << 20
	// maxNames bounds the names in one query.
	maxNames = 10_000
)

// request sets exactly one of the fields after Forwarded.
type request struct {
	// From and Incarnation identify the member that asks.
	From        string `json:"from"`
	Incarnation uint64 `json:"incarnation"`
	// Process comes with Hello.
	Process process `json:"process,omitzero"`
	// Group is the one that a change is meant for.
	Group     raftfsm.Group `json:"group,omitzero"`
	Forwarded bool          `json:"forwarded,omitempty"`

	Roster  bool             `json:"roster,omitempty"`
	Hello   bool             `json:"hello,omitempty"`
	Query   *query           `json:"query,omitempty"`
	Owned   *ownedQuery      `json:"owned,omitempty"`
	Publish *raftfsm.Publish `json:"publish,omitempty"`
	Remove  *raftfsm.Remove  `json:"remove,omitempty"`
	Merge   *raftfsm.Merge   `json:"merge,omitempty"`
	Join    *join            `json:"join,omitempty"`
	Leave   raftfsm.VoterID  `json:"leave,omitempty"`
}

type join struct {
	Voter  raftfsm.VoterID `json:"voter"`
	Voting bool            `json:"voting,omitempty"`
}

type query struct {
	// Names maps each name to the digest of the entry that the asker holds, or to "".
	Names map[string]string `json:"names,omitempty"`
	// Seen is the newest position that the asker has heard of. The replica waits briefly to reach it.
	Seen position `json:"seen"`
	// Inherited are the members of which the asker holds, under those names, what another group said.
	Inherited memberNames `json:"inherited,omitempty"`
}

type reply struct {
	// Error means that another full repository, or a later attempt, may do better; Refusal that none will.
	Error   string `json:"error,omitempty"`
	Refusal string `json:"refusal,omitempty"`

	Greeting greeting        `json:"greeting,omitzero"`
	Roster   []Peer          `json:"roster,omitempty"`
	Findings findings        `json:"findings,omitzero"`
	Outcome  raftfsm.Outcome `json:"outcome,omitzero"`
	// Owned has the objects by name.
	Owned map[string]raftfsm.Record `json:"owned,omitempty"`
}

type greeting struct {
	QMID      string   `json:"qmid"`
	Name      string   `json:"name"`
	Receivers []string `json:"receivers,omitempty"`
	Process   process  `json:"process"`
	// CallerAt is where gossip sees a run of the caller up, if anywhere.
	CallerAt string `json:"callerAt,omitempty"`
}

// findings answer a query.
type findings struct {
	At   position `json:"at"`
	Sure bool     `json:"sure,omitempty"`
	// Unsure says why Sure is not set, and Informed that the replica is the cluster's all the same.
	Unsure   string `json:"unsure,omitempty"`
	Informed bool   `json:"informed,omitempty"`
	// Awaited are the members whose records the replica lacks. The asker keeps what it has of them.
	Awaited memberNames `json:"awaited,omitempty"`
	// Entries has the names whose digests differ from the asker's. It is withheld from a banned member.
	Entries  map[string]entry `json:"entries,omitempty"`
	Withheld bool             `json:"withheld,omitempty"`
	Fulls    []listing        `json:"fulls,omitempty"`
	Disputes disputes         `json:"disputes,omitzero"`
	Standing raftfsm.Standing `json:"standing"`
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

// notice says that the directory moved from one index to a position. Names, unless empty, are all that changed.
type notice struct {
	At    position `json:"at"`
	From  uint64   `json:"from"`
	Names []string `json:"names,omitempty"`
}

// refusedError is a reply's Refusal.
type refusedError string

func (e refusedError) Error() string { return string(e) }

func isRefusal(err error) bool {
	var refused refusedError
	return errors.As(err, &refused)
}

// decode reads another member's record. Whatever does not fit is left zero, so one bad record hides no other.
func decode[T details | Object](data json.RawMessage) T {
	var value T
	_ = json.Unmarshal(data, &value)
	return value
}

func readMessage[T request | reply](conn io.Reader) (T, error) {
	var message T
	limited := &io.LimitedReader{R: conn, N: maxMessage}
	err := json.NewDecoder(limited).Decode(&message)
	if err != nil && limited.N == 0 {
		err = fmt.Errorf("the message is over the limit of %d MiB", maxMessage>>20)
	}
	return message, err
}

// signed adds this member's identity to a request.
func (r *Repository) signed(req request) request {
	req.From, req.Incarnation = r.config.QMID, r.ledger.read().Version.Incarnation
	return req
}

// call makes one request of the member at address.
func (r *Repository) call(ctx context.Context, address string, req request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, r.settings.RequestTimeout)
	defer cancel()
	conn, err := r.config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Lookup, Cluster: r.config.Cluster})
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if req.Owned != nil && !conn.Owns(req.Owned.QMID) {
		return reply{}, conn.Impostor(req.Owned.QMID)
	}
	if !req.Hello && req.Owned == nil && !conn.MayBeFull() {
		return reply{}, conn.Impostor("a full repository")
	}
	var answer reply
	if err = json.NewEncoder(conn).Encode(req); err == nil {
		answer, err = readMessage[reply](conn)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply{}, fmt.Errorf("%s did not answer in time", address)
	case err != nil:
		return reply{}, fmt.Errorf("request to %s: %w", address, err)
	case answer.Refusal != "":
		return reply{}, refusedError(answer.Refusal)
	case answer.Error != "":
		return reply{}, errors.New(answer.Error)
	case req.Hello && (!conn.Owns(answer.Greeting.QMID) || !conn.IsNamed(answer.Greeting.Name)):
		return reply{}, conn.Impostor(answer.Greeting.QMID)
	}
	return answer, nil
}

// vouch holds a request to its sender's certificate. A full repository has done so with what it forwards.
func (r *Repository) vouch(conn *portmux.Conn, req request) error {
	var claim string
	switch p := req.Publish; {
	case req.Forwarded && conn.MayBeFull():
		return nil
	case !conn.Owns(req.From):
		claim = req.From
	case p != nil && !conn.IsNamed(p.Name):
		claim = p.Name
	case !conn.MayBeFull() && (req.Forwarded || p != nil && p.Full || req.Owned != nil || req.Remove != nil || req.Merge != nil || req.Join != nil || req.Leave != ""):
		claim = "a full repository"
	default:
		return nil
	}
	err := conn.Impostor(claim)
	r.log.Warn("refused a request", "from", conn.RemoteAddr().String(), "error", err)
	return refusedError(err.Error())
}

// serve answers one look-up stream.
func (r *Repository) serve(conn *portmux.Conn) {
	started := r.tasks.start(func() {
		defer conn.Close()
		ctx, cancel := context.WithTimeout(r.tasks.ctx, r.settings.RequestTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		req, err := readMessage[request](conn)
		var answer reply
		if err == nil {
			err = r.vouch(conn, req)
		}
		if err == nil {
			answer, err = r.answer(ctx, req)
		}
		if isRefusal(err) {
			answer = reply{Refusal: err.Error()}
		} else if err != nil {
			answer = reply{Error: err.Error()}
		}
		_ = json.NewEncoder(conn).Encode(answer) // A caller that has gone will ask again.
	})
	if !started {
		conn.Close()
	}
}
