package admin

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

func (s securityCommands) setRule(ctx context.Context, cmd call) (mqsc.Result, error) {
	r, err := auth.RuleOf(cmd.Command)
	if err != nil {
		return mqsc.Result{}, err
	}
	difference, err := changeRecords(cmd, func() (auth.Difference, error) { return s.auth.SetRule(r, cmp.Or(cmd.Option("ACTION"), "ADD")) })
	if err == nil {
		s.channels.Review() // A blocked partner puts nothing more once the command has returned.
		cmd.scope.awaitOtherMembers(ctx)
		cmd.scope.logRecords(ctx, cmd.String()+" "+cmd.Options(), "CHLAUTH", cmd.Name, difference)
	}
	result := done("AMQ8877I", "Ferry channel authentication record set.")
	if !object.ChannelAuth.Of(s.catalog.QMgrDefinition()) {
		result.Warnings = []string{"no record applies until ALTER QMGR CHLAUTH(ENABLED)"}
	}
	return result, err
}

func ruleFields(r auth.Rule) []mqsc.Field {
	fields := []mqsc.Field{text("CHLAUTH", r.Profile), word("TYPE", r.Type), text("DESCR", r.Description), yesNo("WARN", r.Warn)}
	if r.Type.Blocks() {
		return append(fields, list(r.Type.SubjectKeyword(), r.Blocked))
	}
	if r.Type != auth.AddressMap {
		fields = append(fields, text(r.Type.SubjectKeyword(), r.Subject))
	}
	if r.Type == auth.PeerMap {
		fields = append(fields, text("SSLCERTI", r.Issuer))
	}
	return append(fields, text("ADDRESS", r.Address), word("USERSRC", r.Source), text("MCAUSER", r.MCAUser), word("CHCKCLNT", cmp.Or(r.CheckClient, "ASQMGR")))
}

func (s securityCommands) displayRules(_ context.Context, cmd call) (mqsc.Result, error) {
	rules, match := s.auth.Rules(), cmd.Option("MATCH")
	if match == "RUNCHECK" {
		attempt, err := attemptOf(cmd)
		if err != nil {
			return mqsc.Result{}, err
		}
		rules = s.auth.RulesFor(attempt)
		if rules == nil {
			return done("AMQ9783I", "Channel will run using its own MCAUSER, or the user who logs in."), nil
		}
	}
	var rows [][]mqsc.Field
	for _, r := range rules {
		coversName := match == "ALL" && r.Covers(cmd.Name)
		matchesPattern := match != "EXACT" && mqsc.Match(cmd.Name, r.Profile)
		if r.Profile == cmd.Name || match == "RUNCHECK" || coversName || matchesPattern {
			rows = append(rows, append(ruleFields(r), altered(s.auth.RuleAltered(r))...))
		}
	}
	return view{
		message: mqsc.Message{ID: "AMQ8878I", Text: "Display channel authentication record details."}, noun: "channel authentication record",
		identity: []string{"CHLAUTH", "TYPE"}, selectors: []string{"TYPE"},
		usual: []string{"ADDRESS", "ADDRLIST", "CLNTUSER", "QMNAME", "SSLPEER", "USERLIST", "USERSRC", "MCAUSER"},
	}.display(cmd, rows)
}

// attemptOf returns the connection attempt that MATCH(RUNCHECK) asks about.
func attemptOf(cmd call) (auth.Attempt, error) {
	address, err := netip.ParseAddr(cmd.Option("ADDRESS"))
	attempt := auth.Attempt{Channel: cmd.Name, Address: address, QMgr: cmd.Option("QMNAME"), User: cmd.Option("CLNTUSER")}
	if err != nil || (attempt.QMgr == "") == (attempt.User == "") {
		return attempt, reason.Errorf(reason.ParameterSyntaxError, "MATCH(RUNCHECK) needs one IP address as ADDRESS, and either CLNTUSER or QMNAME")
	}
	if cmd.Option("SSLPEER") == "" {
		return attempt, nil
	}
	subject, subjectErr := object.ParseDN(cmd.Option("SSLPEER"))
	issuer, issuerErr := object.ParseDN(cmd.Option("SSLCERTI"))
	attempt.Certificate = &certs.Identity{Subject: subject, Issuer: issuer}
	return attempt, cmp.Or(subjectErr, issuerErr)
}
