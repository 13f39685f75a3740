package admin

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var securityHandlers = map[string]handler{
	"SET AUTHREC":      (*Service).setRecords,
	"DELETE AUTHREC":   (*Service).deleteRecords,
	"DISPLAY AUTHREC":  (*Service).displayRecords,
	"DISPLAY ENTAUTH":  (*Service).displayRights,
	"SET CHLAUTH":      (*Service).setRule,
	"DISPLAY CHLAUTH":  (*Service).displayRules,
	"REFRESH SECURITY": (*Service).refreshSecurity,
}

func entitiesOf(cmd mqsc.Command) (entities []auth.Entity) {
	for _, name := range cmd.List("PRINCIPAL") {
		entities = append(entities, auth.Entity{Name: name})
	}
	for _, name := range cmd.List("GROUP") {
		entities = append(entities, auth.Entity{Name: name, Group: true})
	}
	return entities
}

// subjectOf returns the kind, and the option that names the object, which only the queue manager can do without.
func subjectOf(cmd mqsc.Command, keyword string) (kind auth.Kind, name string, err error) {
	kind, name = auth.Kind(cmd.Option("OBJTYPE")), cmd.Option(keyword)
	if name == "" && kind != auth.QMgr {
		err = cmd.NameAt.Wrap(reason.Errorf(reason.ParameterSyntaxError, "OBJTYPE(%s) needs %s(name)", kind, keyword))
	}
	return kind, name, err
}

func (s *Service) setRecords(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	kind, profile, err := subjectOf(cmd, "PROFILE")
	if err == nil {
		err = s.logDifference(ctx, cmd)(s.auth.SetRecords(kind, profile, entitiesOf(cmd), auth.ParseRights(cmd.List("AUTHRMV")), auth.ParseRights(cmd.List("AUTHADD"))))
	}
	result := done("AMQ8862I", "Ferry authority record set.")
	if !s.auth.HasUsers() {
		result.Warnings = []string{"the configuration file has no user, so applications on this machine are not checked; the record holds for an MCAUSER"}
		return result, err
	}
	for _, name := range cmd.List("PRINCIPAL") {
		if !s.auth.Knows(name) {
			result.Warnings = append(result.Warnings, "the configuration file has no user "+object.Quote(name)+", so the record holds only for an MCAUSER; MQSC keeps lower case only inside quotes")
		}
	}
	return result, err
}

func (s *Service) deleteRecords(ctx context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	kind, profile, err := subjectOf(cmd, "PROFILE")
	if err == nil {
		err = s.logDifference(ctx, cmd)(s.auth.DeleteRecords(kind, profile, entitiesOf(cmd)))
	}
	return done("AMQ8863I", "Ferry authority record deleted."), ignoringState(cmd, err, reason.UnknownObjectName)
}

func list(keyword string, items []string) mqsc.Field {
	return mqsc.Field{Keyword: keyword, Value: object.ListValue(items)}
}

func recordFields(nameKeyword string, r auth.Record) []mqsc.Field {
	entityType := "PRINCIPAL"
	if r.Entity.Group {
		entityType = "GROUP"
	}
	return []mqsc.Field{
		text(nameKeyword, r.Profile), text("ENTITY", r.Entity.Name), word("ENTTYPE", entityType), word("OBJTYPE", r.Kind), list("AUTHLIST", r.Rights.Words()),
	}
}

func (s *Service) displayRecords(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	entities, kind, profile := entitiesOf(cmd), auth.Kind(cmd.Option("OBJTYPE")), cmd.Option("PROFILE")
	if cmd.Option("MATCH") == "MEMBERSHIP" {
		for _, name := range cmd.List("PRINCIPAL") {
			entities = append(entities, s.auth.GroupsOf(name)...)
		}
	}
	var rows [][]mqsc.Field
	for _, r := range s.auth.Records() {
		fits := profile == "" || profile == r.Profile || kind != "" && kind.Normal(profile) == r.Profile || cmd.Option("MATCH") != "EXACT" && r.Covers(profile)
		if fits && (kind == "" || kind == r.Kind) && (entities == nil || slices.Contains(entities, r.Entity)) {
			rows = append(rows, recordFields("PROFILE", r))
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

func (s *Service) displayRights(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	kind, name, err := subjectOf(cmd, "OBJNAME")
	if err != nil {
		return mqsc.Result{}, err
	}
	var rows [][]mqsc.Field
	for _, entity := range entitiesOf(cmd) {
		rows = append(rows, recordFields("OBJNAME", auth.Record{Kind: kind, Profile: name, Entity: entity, Rights: s.auth.RightsOf(entity, kind, name)}))
	}
	return view{
		message: mqsc.Message{ID: "AMQ8866I", Text: "Display entity authority details."}, noun: "entity",
		identity: []string{"OBJNAME", "ENTITY", "ENTTYPE", "OBJTYPE", "AUTHLIST"},
	}.display(cmd, rows)
}

// refreshSecurity has only the certificates to read: records and CONNAUTH hold as soon as they are set.
func (s *Service) refreshSecurity(_ context.Context, cmd mqsc.Command) (mqsc.Result, error) {
	if store := s.auth.Certs(); store != nil && cmd.Option("TYPE") == "SSL" {
		if _, err := store.Reload(); err != nil {
			return mqsc.Result{}, reason.Errorf(reason.CommandFailed, "the old certificates stay in use: %v", err)
		}
	}
	return done("AMQ8560I", "Ferry security cache refreshed."), nil
}
