package httpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
)

// channelAuthRecords turns the records of CHLAUTH into JSON, and back into commands.
type channelAuthRecords struct{ *Config }

// callerFields say whom a record is for, or who calls. They are both JSON fields and query parameters.
const callerFields = "address client_user queue_manager tls_peer tls_issuer"

var channelAuthTerms = terms{
	"CHLAUTH": "profile", "TYPE": "type", "ADDRESS": "address", "CLNTUSER": "client_user", "QMNAME": "queue_manager",
	"SSLPEER": "tls_peer", "SSLCERTI": "tls_issuer", "USERLIST": "users", "ADDRLIST": "addresses",
	"USERSRC": "user_source", "MCAUSER": "agent_user", "CHCKCLNT": "check_client", "WARN": "warn", "DESCR": "description",
}

func channelAuthRoutes(c *Config) []web.Route {
	records := channelAuthRecords{c}
	h := recordHandlers[client.ChannelAuthRecord]{
		Config: c, noun: "channel authentication record", identity: strings.Fields("profile type " + callerFields), terms: channelAuthTerms,
		all: records.all, identify: records.identify, find: records.find, set: records.set, remove: records.remove,
	}
	return append(h.routes("/v1/channel-auth-records", "channel_auth_records", "covers", "/{profile}/{type}", callerFields),
		web.Get("/v1/channels/{channel}/check", callerFields, web.Relayed, mayDisplayQMgr, records.check))
}

func (k channelAuthRecords) describe(r auth.Rule) client.ChannelAuthRecord {
	described := client.ChannelAuthRecord{
		Profile: r.Profile, Type: string(r.Type), Address: r.Address, TLSIssuer: r.Issuer,
		UserSource: r.Source, AgentUser: r.MCAUser, CheckClient: r.CheckClient, Warn: r.Warn, Description: r.Description,
		Altered: k.Auth.RuleAltered(r),
	}
	switch r.Type {
	case auth.PeerMap:
		described.TLSPeer = r.Subject
	case auth.UserMap:
		described.ClientUser = r.Subject
	case auth.QMgrMap:
		described.QueueManager = r.Subject
	case auth.BlockUser:
		described.Users = r.Blocked
	case auth.BlockAddress:
		described.Addresses = r.Blocked
	case auth.AddressMap:
	}
	return withDefaults(described)
}

// withDefaults spells a record as it is shown.
func withDefaults(r client.ChannelAuthRecord) client.ChannelAuthRecord {
	r.Type, r.UserSource, r.CheckClient = strings.ToUpper(r.Type), strings.ToUpper(r.UserSource), strings.ToUpper(r.CheckClient)
	if !auth.RuleType(r.Type).Blocks() {
		r.UserSource, r.CheckClient = cmp.Or(r.UserSource, "MAP"), cmp.Or(r.CheckClient, "ASQMGR")
	}
	r.Users, r.Addresses = orEmpty(r.Users), orEmpty(r.Addresses)
	return r
}

func (k channelAuthRecords) all(x *web.Exchange) (all []client.ChannelAuthRecord) {
	for _, r := range k.Auth.Rules() {
		if channel := x.Query.Text("covers"); channel == "" || r.Covers(channel) {
			all = append(all, k.describe(r))
		}
	}
	return all
}

func callerIn(q *web.Query) client.ChannelAuthRecord {
	text := func(name string) string { return strings.TrimSpace(q.Text(name)) }
	return client.ChannelAuthRecord{
		Address: text("address"), ClientUser: text("client_user"), QueueManager: text("queue_manager"), TLSPeer: text("tls_peer"), TLSIssuer: text("tls_issuer"),
	}
}

func callerOptions(r client.ChannelAuthRecord) map[string]string {
	return map[string]string{"TYPE": r.Type, "ADDRESS": r.Address, "CLNTUSER": r.ClientUser, "QMNAME": r.QueueManager, "SSLPEER": r.TLSPeer, "SSLCERTI": r.TLSIssuer}
}

func (k channelAuthRecords) identify(x *web.Exchange) (client.ChannelAuthRecord, error) {
	r := callerIn(x.Query)
	r.Profile, r.Type = x.Path("profile"), strings.ToUpper(x.Path("type"))
	_, err := k.remove(r) // The grammar knows the types of record.
	return r, err
}

func (k channelAuthRecords) find(identity client.ChannelAuthRecord) (client.ChannelAuthRecord, bool) {
	for _, r := range k.Auth.Rules() {
		if r.Profile == identity.Profile && k.describe(r).Location() == identity.Location() {
			return k.describe(r), true
		}
	}
	return client.ChannelAuthRecord{}, false
}

func (channelAuthRecords) set(r client.ChannelAuthRecord) (mqsc.Command, client.ChannelAuthRecord, error) {
	r = withDefaults(r)
	options := callerOptions(r)
	options["ACTION"], options["USERSRC"], options["MCAUSER"], options["DESCR"] = "REPLACE", r.UserSource, r.AgentUser, r.Description
	if r.CheckClient != "ASQMGR" {
		options["CHCKCLNT"] = r.CheckClient
	}
	if r.Warn {
		options["WARN"] = "YES"
	}
	lists := []mqsc.Param{{Keyword: "USERLIST", Values: r.Users}, {Keyword: "ADDRLIST", Values: r.Addresses}}
	lists = slices.DeleteFunc(lists, func(p mqsc.Param) bool { return len(p.Values) == 0 })
	cmd, err := newCommand("SET CHLAUTH", r.Profile, append(paramsOf(options), lists...))
	return cmd, r, err
}

// remove uses REMOVEALL for a record that blocks, of which a profile has one, since REMOVE only takes items off its list.
func (channelAuthRecords) remove(r client.ChannelAuthRecord) (mqsc.Command, error) {
	options := callerOptions(r)
	if options["ACTION"] = "REMOVE"; auth.RuleType(r.Type).Blocks() {
		options["ACTION"] = "REMOVEALL"
	}
	return newCommand("SET CHLAUTH", r.Profile, paramsOf(options))
}

// check answers as DISPLAY CHLAUTH with MATCH(RUNCHECK) does.
func (k channelAuthRecords) check(x *web.Exchange) error {
	cmd, err := newCommand("DISPLAY CHLAUTH", x.Path("channel"), paramsOf(callerOptions(callerIn(x.Query))))
	if err != nil {
		return channelAuthTerms.reword(err)
	}
	rules, err := k.Admin.RulesFor(x.Context(), cmd)
	answer := client.ChannelCheck{Admitted: auth.Admits(rules), Records: make([]client.ChannelAuthRecord, len(rules))}
	for i, r := range rules {
		answer.Records[i] = k.describe(r)
		completeRecord(&answer.Records[i])
	}
	return x.ReplyResult(http.StatusOK, answer, channelAuthTerms.reword(err))
}
