package admin

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// securityCommands sets and shows authority records (here) and channel authentication records (chlauth.go).
type securityCommands struct {
	catalog  *catalog.Catalog
	auth     *auth.Authority
	channels Channels
}

// changeRecords takes the scope's lock, so that no change falls between the steps of Service.Atomically.
func changeRecords(cmd call, change func() (auth.Difference, error)) (d auth.Difference, err error) {
	err = cmd.scope.locked(func() error {
		d, err = change()
		return err
	})
	return d, err
}

func (s securityCommands) setRecords(ctx context.Context, cmd call) (mqsc.Result, error) {
	kind, profile, err := auth.ObjectOf(cmd.Command, "PROFILE")
	if err != nil {
		return mqsc.Result{}, err
	}
	difference, err := changeRecords(cmd, func() (auth.Difference, error) {
		return s.auth.SetRecords(kind, profile, auth.EntitiesOf(cmd.Command), auth.ParseRights(cmd.List("AUTHRMV")), auth.ParseRights(cmd.List("AUTHADD")))
	})
	if err != nil {
		return mqsc.Result{}, err
	}
	cmd.scope.logRecords(ctx, cmd.String()+" "+cmd.Options(), "AUTHREC", profile, difference)
	result := done("AMQ8862I", "Ferry authority record set.")
	if !s.auth.HasUsers() {
		result.Warnings = []string{"the configuration file has no user, so applications on this machine are not checked; the record holds for an MCAUSER"}
		return result, nil
	}
	for _, name := range cmd.List("PRINCIPAL") {
		if s.auth.MayLogIn(name) {
			continue
		}
		warning := "the configuration file has no user " + object.Quote(name) + ", so the record holds only for an MCAUSER; MQSC keeps lower case only inside quotes"
		for _, provider := range s.auth.ProviderNames() {
			warning += "; for a user of the " + provider + " block, write PRINCIPAL('" + provider + ":NAME'), with the name as the provider spells it"
		}
		result.Warnings = append(result.Warnings, warning)
	}
	return result, nil
}

func (s securityCommands) deleteRecords(ctx context.Context, cmd call) (mqsc.Result, error) {
	kind, profile, err := auth.ObjectOf(cmd.Command, "PROFILE")
	if err != nil {
		return mqsc.Result{}, err
	}
	difference, err := changeRecords(cmd, func() (auth.Difference, error) {
		return s.auth.DeleteRecords(kind, profile, auth.EntitiesOf(cmd.Command))
	})
	if err == nil {
		cmd.scope.logRecords(ctx, cmd.String()+" "+cmd.Options(), "AUTHREC", profile, difference)
	}
	return done("AMQ8863I", "Ferry authority record deleted."), ignoreState(cmd, err, reason.UnknownObjectName)
}

func recordFields(nameKeyword string, r auth.Record) []mqsc.Field {
	return []mqsc.Field{
		text(nameKeyword, r.Profile), text("ENTITY", r.Entity.Name), either("ENTTYPE", r.Entity.Group, "GROUP", "PRINCIPAL"),
		word("OBJTYPE", r.Kind), list("AUTHLIST", r.Rights.Words()),
	}
}

func (s securityCommands) displayRecords(_ context.Context, cmd call) (mqsc.Result, error) {
	entities, kind, profile := auth.EntitiesOf(cmd.Command), auth.Kind(cmd.Option("OBJTYPE")), cmd.Option("PROFILE")
	if cmd.Option("MATCH") == "MEMBERSHIP" {
		for _, name := range cmd.List("PRINCIPAL") {
			entities = append(entities, s.auth.GroupsOf(name)...)
		}
	}
	var rows [][]mqsc.Field
	for _, r := range s.auth.Records() {
		sameAsStored := kind != "" && kind.StoredProfile(profile) == r.Profile
		covers := cmd.Option("MATCH") != "EXACT" && r.Covers(profile)
		fits := profile == "" || profile == r.Profile || sameAsStored || covers
		if fits && (kind == "" || kind == r.Kind) && (entities == nil || slices.Contains(entities, r.Entity)) {
			rows = append(rows, append(recordFields("PROFILE", r), extensions(altered(s.auth.RecordAltered(r))...)...))
		}
	}
	if rows == nil {
		return mqsc.Result{}, reason.Errorf(reason.UnknownObjectName, "no authority record matches")
	}
	return view{
		message: mqsc.Message{ID: "AMQ8864I", Text: "Display authority record details."}, noun: "authority record",
		identity: []string{"PROFILE", "ENTITY", "ENTTYPE", "OBJTYPE", "AUTHLIST"},
	}.display(cmd, rows)
}

func (s securityCommands) displayRights(_ context.Context, cmd call) (mqsc.Result, error) {
	kind, name, err := auth.ObjectOf(cmd.Command, "OBJNAME")
	if err != nil {
		return mqsc.Result{}, err
	}
	var rows [][]mqsc.Field
	for _, entity := range auth.EntitiesOf(cmd.Command) {
		rows = append(rows, recordFields("OBJNAME", auth.Record{Kind: kind, Profile: name, Entity: entity, Rights: s.auth.RightsOf(entity, kind, name)}))
	}
	return view{
		message: mqsc.Message{ID: "AMQ8866I", Text: "Display entity authority details."}, noun: "entity",
		identity: []string{"OBJNAME", "ENTITY", "ENTTYPE", "OBJTYPE", "AUTHLIST"},
	}.display(cmd, rows)
}

// refresh reloads the certificates, or has the LDAP directory asked again. Records and CONNAUTH take effect as soon as they are set.
func (s securityCommands) refresh(_ context.Context, cmd call) (mqsc.Result, error) {
	if store := s.auth.Certs(); store != nil && cmd.Option("TYPE") == "SSL" {
		if _, err := store.Reload(); err != nil {
			return mqsc.Result{}, reason.Errorf(reason.CommandFailed, "the old certificates stay in use: %v", err)
		}
	}
	if cmd.Option("TYPE") != "SSL" {
		s.auth.RefreshDirectory()
	}
	return done("AMQ8560I", "Ferry security cache refreshed."), nil
}
