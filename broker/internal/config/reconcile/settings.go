package reconcile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/transport/certs"
)

// SettingSteps compares the users, grants, login providers and other settings that a reload replaces as a whole.
func SettingSteps(before, after *config.File) []client.Step {
	was, is := before.Policy, after.Policy
	return slices.Concat(
		userSteps(was.Users, is.Users), grantSteps(was.Grants, is.Grants), providerSteps(was.Providers, is.Providers),
		SettingStep(client.ActionChange, "http_channel", was.HTTPChannel, is.HTTPChannel),
		SettingStep(client.ActionChange, "amqp_channel", was.AMQPChannel, is.AMQPChannel),
		SettingStep(client.ActionChange, "remote_admin_from", listText(was.RemoteAdminFrom), listText(is.RemoteAdminFrom)),
		osUserSteps(before.OSUsers, after.OSUsers),
	)
}

// SettingStep returns the step for a setting, or none if its value stays.
func SettingStep(action client.Action, name, was, is string) []client.Step {
	if was == is {
		return nil
	}
	return []client.Step{{Action: action, Kind: "setting", Name: name, Subject: name, Changes: valueChange(name, was, is)}}
}

// valueChange returns the change, or none if the value stays.
func valueChange(name, was, is string) []client.ValueChange {
	if was == is {
		return nil
	}
	return []client.ValueChange{{Name: name, Old: was, New: is}}
}

func hiddenChange(name string, changed bool) []client.ValueChange {
	if !changed {
		return nil
	}
	return []client.ValueChange{{Name: name, Hidden: true}}
}

// listText is for lists whose order means nothing.
func listText(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), ",") }

// blockSteps compares the blocks of one kind by name. describe completes a step, with zero for a block that is not there. It
// returns false if the blocks say the same.
func blockSteps[T any](kind string, before, after []T, name func(T) string, describe func(step *client.Step, was, is T) bool) (steps []client.Step) {
	was, is := make(map[string]T), make(map[string]T)
	for _, block := range before {
		was[name(block)] = block
	}
	for _, block := range after {
		is[name(block)] = block
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		step := client.Step{Action: client.ActionChange, Kind: kind, Name: name, Subject: kind + " " + name}
		if _, existed := was[name]; !existed {
			step.Action = client.ActionCreate
		} else if _, stays := is[name]; !stays {
			step.Action = client.ActionDelete
		}
		if describe(&step, was[name], is[name]) || step.Action != client.ActionChange {
			steps = append(steps, step)
		}
	}
	return steps
}

func userSteps(before, after []auth.User) []client.Step {
	return blockSteps("user", before, after, func(u auth.User) string { return u.Name }, func(step *client.Step, was, is auth.User) bool {
		if step.Action != client.ActionDelete {
			step.Changes = slices.Concat(
				valueChange("role", string(was.Role), string(is.Role)), valueChange("groups", listText(was.Groups), listText(is.Groups)),
				hiddenChange("password", was.Password != is.Password), hiddenChange("tokens", listText(was.Tokens) != listText(is.Tokens)),
			)
		}
		switch {
		case step.Action == client.ActionDelete || is.EndsLoginsOf(was):
			step.Note = "the user's logins and connections end"
		case len(before) == 0 && is.Name == after[0].Name:
			step.Note = "every client must log in"
		}
		return step.Changes != nil
	})
}

func grantSteps(before, after []auth.Grant) []client.Step {
	return blockSteps("grant", before, after, auth.Grant.String, func(step *client.Step, _, _ auth.Grant) bool {
		if step.Action == client.ActionDelete {
			step.Note = "what is open by this grant alone is closed"
		}
		return false
	})
}

func providerSteps(before, after []auth.ProviderBlock) []client.Step {
	return blockSteps("login provider", before, after, func(p auth.ProviderBlock) string { return p.Name }, func(step *client.Step, was, is auth.ProviderBlock) bool {
		step.Changes = slices.Concat(
			valueChange("address", was.Address, is.Address),
			valueChange("admin_groups", listText(was.Roles.Admin), listText(is.Roles.Admin)),
			valueChange("application_groups", listText(was.Roles.Application), listText(is.Roles.Application)),
			valueChange("reader_groups", listText(was.Roles.Reader), listText(is.Roles.Reader)),
			valueChange("no_role_groups", listText(was.Roles.NoRole), listText(is.Roles.NoRole)),
			valueChange("timeout", was.Timeout.String(), is.Timeout.String()),
			hiddenChange("other settings", !reflect.DeepEqual(was.Settings, is.Settings)),
		)
		if step.Action != client.ActionCreate {
			step.Note = "the logins and connections of its users end"
		}
		return !was.Equal(is)
	})
}

func osUserSteps(before, after []uint32) []client.Step {
	text := func(ids []uint32) string {
		return strings.Trim(strings.ReplaceAll(fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(ids)))), " ", ","), "[]")
	}
	steps := SettingStep(client.ActionChange, "os_users", text(before), text(after))
	if slices.ContainsFunc(before, func(id uint32) bool { return !slices.Contains(after, id) }) {
		steps[0].Note = "the connections of the OS users who are left out end"
	}
	return steps
}

// CertificateSteps compares two tls blocks. renewed says that the files differ from what is in use.
func CertificateSteps(was, is certs.Settings, renewed bool) []client.Step {
	step := client.Step{Action: client.ActionChange, Kind: "setting", Name: "tls", Subject: "tls", Changes: slices.Concat(
		valueChange("directory", was.Directory, is.Directory), valueChange("ca", was.CA, is.CA),
		valueChange("certificate", was.Certificate, is.Certificate), valueChange("key", was.Key, is.Key),
		valueChange("gossip_keys", was.GossipKeys, is.GossipKeys),
		valueChange("revocation_lists", listText(was.RevocationLists), listText(is.RevocationLists)),
		valueChange("dropped_hosts", listText(was.DroppedHosts), listText(is.DroppedHosts)),
		valueChange("queue_managers", listText(was.Subjects.QMgrs), listText(is.Subjects.QMgrs)),
		valueChange("full_repositories", listText(was.Subjects.Fulls), listText(is.Subjects.Fulls)),
		valueChange("users", listText(was.Subjects.Users), listText(is.Subjects.Users)),
	)}
	if step.Changes == nil && !renewed {
		return nil
	}
	step.Note = "the certificates, keys and revocation lists are loaded again, and connections that they do not admit end"
	return []client.Step{step}
}
