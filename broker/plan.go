package broker

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/admin"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/broker/internal/config/reconcile"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// ReadCandidate reads a configuration file or directory for [client.Client.Plan], with the scripts, files and environment
// variables that it names, as far as this process can read them. It leaves the checks to the queue manager.
func ReadCandidate(path string) (client.Configuration, error) { return config.Gather(path) }

// plan shows what a reload would do: of the candidate or, if that is nil, of the node's own configuration.
func (b *Broker) plan(a *activeQMgr, sent *client.Configuration, options client.ReloadOptions) (plan client.Plan, _ error) {
	b.file.mu.Lock()
	defer b.file.mu.Unlock()
	candidate, err := b.readToPlan(a, sent)
	if err == nil {
		plan.Steps, err = b.settingSteps(candidate)
	}
	if err != nil {
		return plan, reason.Errorf(reason.CommandFailed, "a reload would refuse the configuration:\n%v", err)
	}
	file := candidate.File
	plan.NeedsRestart, plan.Warnings = b.startSettings().needsRestart(file), b.startSettings().warningsOf(file)
	cannotReload := b.file.current.Path == ""
	if cannotReload {
		plan.Warnings = append(plan.Warnings, "the queue manager was started without --config, so it cannot reload: these are the steps of a start with this configuration")
	}
	if b.certs != nil && file.TLS != nil && !candidate.OwnCertificates {
		plan.Warnings = append(plan.Warnings, "the files of the tls block are not checked, since the node's configuration names others")
	}
	shared := reconcile.PlanShared(a.shared, file, options.Force)
	return plan, a.admin.Exclusively(hclog.NewNullLogger(), func(commands *admin.Service) error {
		planned, err := reconcile.Plan(a.reconcileConfig(file, commands, options, cannotReload))
		if err == nil {
			plan.Steps = slices.Concat(plan.Steps, planned.Steps, shared.Steps())
			plan.Drift, plan.Unknown = append(planned.DriftBesideSteps(), shared.DriftBesideSteps()...), planned.Unknown()
		}
		return err
	})
}

func (b *Broker) readToPlan(a *activeQMgr, sent *client.Configuration) (config.Candidate, error) {
	if sent == nil {
		file, err := b.file.readAgain(b.settings.Name)
		return config.Candidate{File: file, OwnCertificates: true}, err
	}
	// A dump has variables in place of secrets, and has to plan as no change without them.
	dump := sync.OnceValue(func() config.Dump { return b.file.current.Dump(a.exporter().State(), b.settings.overrides) })
	candidate, err := b.file.current.ReadCandidate(*sent, func(s config.Setting, variable string) (string, bool) { return dump().Secret(s, variable) })
	if err != nil {
		return candidate, err
	}
	return candidate, b.file.checkSuccessor(candidate.File, b.settings.Name)
}

// settingSteps lists what a file changes outside the journal. It fails if the certificates would be refused.
func (b *Broker) settingSteps(next config.Candidate) (steps []client.Step, err error) {
	current := b.file.current
	if b.certs != nil && next.TLS != nil {
		renewed := false
		if next.OwnCertificates {
			if renewed, err = b.certs.Check(certificateSettings(next.File, b.settings.Name)); err != nil {
				return nil, err
			}
		}
		steps = reconcile.CertificateSteps(*cmp.Or(current.TLS, next.TLS), *next.TLS, renewed)
	}
	if next.LogLevel != current.LogLevel {
		was, is := b.settings.Logger.GetLevel(), cmp.Or(next.LogLevel, hclog.Info)
		steps = append(steps, reconcile.SettingStep(client.ActionChange, "log_level", strings.ToLower(was.String()), is.String())...)
	}
	return slices.Concat(steps, reconcile.SettingSteps(current, next.File), b.startSettings().steps(current, next.File)), nil
}
