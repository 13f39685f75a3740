package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// AuthorityRecord gives a user or a group rights to the objects whose names fit a profile.
type AuthorityRecord struct {
	// Path is what Location returned when the record was read.
	Path string `json:"path,omitempty"`
	// ObjectType is MQSC's OBJTYPE, such as QUEUE.
	ObjectType string `json:"object_type" mqsc:"OBJTYPE"`
	Profile    string `json:"profile"`
	// One of Principal and Group is set.
	Principal string `json:"principal,omitempty"`
	Group     string `json:"group,omitempty"`
	// Rights are MQSC's words, such as PUT and INQ.
	Rights   []string  `json:"rights" mqsc:"AUTHLIST"`
	Altered  time.Time `json:"altered,omitzero" mqsc:"ALTDATE"`
	ETag     string    `json:"etag,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Location returns the path of the record's URL.
func (r AuthorityRecord) Location() string { return "/v1/authority-records" + r.identity() }

func (r AuthorityRecord) identity() string {
	entity, profile := "principal/"+segment(r.Principal), r.Profile
	if r.Group != "" {
		entity = "group/" + segment(r.Principal+r.Group)
	}
	if strings.EqualFold(r.ObjectType, "QMGR") && !strings.EqualFold(profile, "@class") {
		profile = "self"
	}
	return "/" + segment(strings.ToLower(r.ObjectType)) + "/" + segment(profile) + "/" + entity
}

// EffectiveRights is what all the records, grants and roles together allow.
type EffectiveRights struct {
	Rights []string `json:"rights"`
}

// EffectiveRights returns the rights of the record's principal or group to the object that its Profile names.
func (c *Client) EffectiveRights(ctx context.Context, of AuthorityRecord) (EffectiveRights, error) {
	return call[EffectiveRights](ctx, c, request{method: http.MethodGet, path: "/v1/effective-rights" + of.identity()})
}

// ChannelAuthRecord blocks callers on the channels whose names fit a profile, or maps them to a user.
type ChannelAuthRecord struct {
	// Path is what Location returned when the record was read.
	Path string `json:"path,omitempty"`
	// The fields from Profile to TLSIssuer identify the record. Type is MQSC's TYPE, such as ADDRESSMAP.
	Profile      string `json:"profile" mqsc:"CHLAUTH"`
	Type         string `json:"type"`
	Address      string `json:"address,omitempty"`
	ClientUser   string `json:"client_user,omitempty" mqsc:"CLNTUSER"`
	QueueManager string `json:"queue_manager,omitempty" mqsc:"QMNAME"`
	TLSPeer      string `json:"tls_peer,omitempty" mqsc:"SSLPEER"`
	TLSIssuer    string `json:"tls_issuer,omitempty" mqsc:"SSLCERTI"`
	// Users are those that a BLOCKUSER record blocks, and Addresses those of a BLOCKADDR record.
	Users     []string `json:"users" mqsc:"USERLIST"`
	Addresses []string `json:"addresses" mqsc:"ADDRLIST"`
	// UserSource is MAP, for AgentUser; CHANNEL; or NOACCESS.
	UserSource  string    `json:"user_source" mqsc:"USERSRC"`
	AgentUser   string    `json:"agent_user" mqsc:"MCAUSER"`
	CheckClient string    `json:"check_client" mqsc:"CHCKCLNT"`
	Warn        bool      `json:"warn"`
	Description string    `json:"description" mqsc:"DESCR"`
	Altered     time.Time `json:"altered,omitzero" mqsc:"ALTDATE"`
	ETag        string    `json:"etag,omitempty"`
	Warnings    []string  `json:"warnings,omitempty"`
}

// Location returns the path and the query of the record's URL.
func (r ChannelAuthRecord) Location() string {
	path := "/v1/channel-auth-records/" + segment(r.Profile) + "/" + segment(strings.ToLower(r.Type))
	return strings.TrimSuffix(path+"?"+r.caller().encode(), "?")
}

func (r ChannelAuthRecord) caller() query {
	return query{"address": r.Address, "client_user": r.ClientUser, "queue_manager": r.QueueManager, "tls_peer": r.TLSPeer, "tls_issuer": r.TLSIssuer}
}

// ChannelCheck says what the channel authentication records make of a caller.
type ChannelCheck struct {
	// Admitted is false if a record blocks the caller. A BLOCKUSER record, the login and the user's rights may still do so.
	Admitted bool `json:"admitted"`
	// Records are any that only warn, and then the one that decides. With none, the channel's own settings apply.
	Records []ChannelAuthRecord `json:"records"`
}

// CheckChannel asks about a caller, who has an Address, a ClientUser or a QueueManager, and perhaps a certificate's names.
func (c *Client) CheckChannel(ctx context.Context, channel string, caller ChannelAuthRecord) (ChannelCheck, error) {
	return call[ChannelCheck](ctx, c, request{method: http.MethodGet, path: channelPath(channel) + "/check", query: caller.caller()})
}

// Record is a security record. It has no name: several of its fields identify it.
type Record interface {
	AuthorityRecord | ChannelAuthRecord
	Location() string
}

// Records are the security records of one kind.
type Records[T Record] struct{ List[T] }

func recordRequest[T Record](method string, record T, options ChangeOptions, body any) request {
	path, encoded, _ := strings.Cut(record.Location(), "?")
	r := options.request(method, path, body)
	identity, _ := url.ParseQuery(encoded) // Location has encoded it.
	for name := range identity {
		r.query[name] = identity.Get(name)
	}
	return r
}

// Get returns the record that has the same identifying fields.
func (rs Records[T]) Get(ctx context.Context, identity T) (T, error) {
	return call[T](ctx, rs.c, recordRequest(http.MethodGet, identity, ChangeOptions{}, nil))
}

// Put creates or replaces the record. With other identifying fields than it was read with, it is a further record.
func (rs Records[T]) Put(ctx context.Context, record T, options ChangeOptions) (T, error) {
	return call[T](ctx, rs.c, recordRequest(http.MethodPut, record, options, record))
}

// Delete deletes the record that has the same identifying fields.
func (rs Records[T]) Delete(ctx context.Context, identity T, options ChangeOptions) error {
	return rs.c.do(ctx, recordRequest(http.MethodDelete, identity, options, nil))
}
