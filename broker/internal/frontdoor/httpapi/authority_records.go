package httpapi

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// authorityRecords turns the records of AUTHREC into JSON, and back into commands.
type authorityRecords struct{ *Config }

var authorityTerms = terms{"OBJTYPE": "object_type", "PROFILE": "profile", "AUTHADD": "rights"}

func authorityRoutes(c *Config) []web.Route {
	const one = "/{object_type}/{profile}/{entity_type}/{entity}"
	records := authorityRecords{c}
	h := recordHandlers[client.AuthorityRecord]{
		Config: c, noun: "authority record", identity: []string{"object_type", "profile", "principal", "group"}, terms: authorityTerms,
		all: records.all, identify: records.identify, find: records.find, set: records.set, remove: records.remove,
	}
	return append(h.routes("/v1/authority-records", "authority_records", "covers user", one, ""),
		web.Get("/v1/effective-rights"+one, "", web.Relayed, mayDisplayQMgr, records.showRights))
}

func describeRecord(r auth.Record) client.AuthorityRecord {
	described := client.AuthorityRecord{ObjectType: string(r.Kind), Profile: r.Profile, Principal: r.Entity.Name, Rights: []string{}}
	if r.Entity.Group {
		described.Principal, described.Group = "", r.Entity.Name
	}
	if r.Rights != 0 {
		described.Rights = r.Rights.Words()
	}
	return described
}

func (k authorityRecords) dated(r auth.Record) client.AuthorityRecord {
	described := describeRecord(r)
	described.Altered = k.Auth.RecordAltered(r)
	return described
}

func entityOf(r client.AuthorityRecord) auth.Entity {
	return auth.Entity{Name: r.Principal + r.Group, Group: r.Group != ""}
}

// all has the selections of DISPLAY AUTHREC's MATCH(PROFILE) and MATCH(MEMBERSHIP).
func (k authorityRecords) all(x *web.Exchange) (all []client.AuthorityRecord) {
	name, user := x.Query.Text("covers"), x.Query.Text("user")
	var holders []auth.Entity
	if user != "" {
		holders = append(k.Auth.GroupsOf(user), auth.Entity{Name: user})
	}
	for _, r := range k.Auth.Records() {
		if (name == "" || r.Covers(name)) && (user == "" || slices.Contains(holders, r.Entity)) {
			all = append(all, k.dated(r))
		}
	}
	return all
}

func (authorityRecords) identify(x *web.Exchange) (client.AuthorityRecord, error) {
	kind, entityType := auth.Kind(strings.ToUpper(x.Path("object_type"))), x.Path("entity_type")
	if entityType != "principal" && entityType != "group" {
		return client.AuthorityRecord{}, web.BadRequest("the path ends with principal/NAME or group/NAME, as in /v1/authority-records/queue/ORDERS.*/principal/shop")
	}
	r := describeRecord(auth.Record{
		Kind: kind, Profile: kind.StoredProfile(strings.TrimSpace(x.Path("profile"))), Entity: auth.Entity{Name: x.Path("entity"), Group: entityType == "group"},
	})
	r.Rights = nil
	if err := auth.CheckName(x.Path("entity")); err != nil {
		return r, err
	}
	_, err := newCommand("DELETE AUTHREC", "", recordParams(r, "PROFILE")) // The grammar knows the types of object.
	return r, err
}

func recordParams(r client.AuthorityRecord, nameKeyword string) []mqsc.Param {
	return paramsOf(map[string]string{"OBJTYPE": r.ObjectType, nameKeyword: r.Profile, "PRINCIPAL": r.Principal, "GROUP": r.Group})
}

func (k authorityRecords) find(identity client.AuthorityRecord) (client.AuthorityRecord, bool) {
	r, found := k.Auth.FindRecord(auth.Kind(identity.ObjectType), identity.Profile, entityOf(identity))
	return k.dated(r), found
}

func (authorityRecords) set(r client.AuthorityRecord) (mqsc.Command, client.AuthorityRecord, error) {
	if r.Rights == nil {
		return mqsc.Command{}, r, web.BadRequest(`an authority record needs its rights, as in {"rights": ["put", "inq"]}; an empty list denies what a more general record grants`)
	}
	if len(r.Rights) == 0 {
		r.Rights = []string{"NONE"}
	}
	cmd, err := newCommand("SET AUTHREC", "", append(recordParams(r, "PROFILE"),
		mqsc.Param{Keyword: "AUTHRMV", Values: []string{"ALL", "CRT"}}, mqsc.Param{Keyword: "AUTHADD", Values: r.Rights}))
	wanted := auth.Record{Kind: auth.Kind(cmd.Option("OBJTYPE")), Profile: r.Profile, Entity: entityOf(r)}
	wanted.Rights = auth.ParseRights(cmd.List("AUTHADD")) & wanted.Kind.Applicable()
	return cmd, describeRecord(wanted), err
}

func (authorityRecords) remove(r client.AuthorityRecord) (mqsc.Command, error) {
	return newCommand("DELETE AUTHREC", "", recordParams(r, "PROFILE"))
}

// showRights answers as DISPLAY ENTAUTH does. The path's profile is the name of one object.
func (k authorityRecords) showRights(x *web.Exchange) error {
	asked, err := k.identify(x)
	if err != nil {
		return authorityTerms.reword(err)
	}
	rights := k.Auth.RightsOf(entityOf(asked), auth.Kind(asked.ObjectType), asked.Profile)
	return x.ReplyOK(client.EffectiveRights{Rights: describeRecord(auth.Record{Rights: rights}).Rights})
}
