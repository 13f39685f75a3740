package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/client"
)

// SharedPlan is what a file's blocks make of the clusters' shared definitions. Those are the Raft group's, so they are submitted
// apart from the other steps, and a start does not wait for them.
type SharedPlan struct {
	service   *shared.Service
	file      *config.File
	force     bool
	changes   []shared.BlockChange
	leftovers []shared.Block
}

// PlanShared changes nothing.
func PlanShared(service *shared.Service, file *config.File, force bool) *SharedPlan {
	return &SharedPlan{service, file, force, service.PlanFile(file.Shared, force), service.Leftovers(file.Shared)}
}

// Apply submits the blocks, and waits for their outcome for as long as ctx lasts. Those that have none by then have failed, and are
// submitted again in the background.
func (p *SharedPlan) Apply(ctx context.Context) error {
	if p.force {
		for _, left := range p.leftovers {
			if err := p.service.Forget(left); err != nil {
				return err
			}
		}
	}
	if len(p.changes) == 0 {
		p.service.SetFile(p.file.Path, p.file.Shared)
		return nil
	}
	failureOf := p.service.SubmitFile(ctx, p.file.Path, p.file.Shared, p.force)
	for i, change := range p.changes {
		p.changes[i].Refusal = failureOf(change.Block)
	}
	return nil
}

func (p *SharedPlan) Steps() (steps []client.Step) {
	for _, change := range p.changes {
		step := sharedStep(client.ActionChange, change.Block)
		if !change.Before.Exists() {
			step.Action = client.ActionCreate
		}
		step.Changes, step.Error = sharedChanges(change), change.Refusal
		if step.Error == "" && change.Edit.Kind != shared.Setting {
			step.Note = "it applies to each of its hosts"
		}
		steps = append(steps, step)
	}
	if p.force {
		for _, left := range p.leftovers {
			step := sharedStep(client.ActionForget, left)
			step.Note = "it stays in the cluster"
			steps = append(steps, step)
		}
	}
	return steps
}

func sharedStep(action client.Action, block shared.Block) client.Step {
	kind := "shared " + string(block.Edit.Kind)
	return client.Step{Action: action, Kind: kind, Name: block.Edit.Name, Subject: kind + " " + block.Edit.Name + " of cluster " + block.Cluster, At: block.At}
}

func sharedChanges(c shared.BlockChange) (changes []client.ValueChange) {
	var before shared.Content
	if c.Before.Exists() {
		before = c.Before.Content
	}
	if c.Edit.Kind == shared.Setting {
		return valueChange(c.Edit.Name, strings.Join(before.Values, ","), strings.Join(c.After.Values, ","))
	}
	after, err := c.After.Instance(c.Cluster, c.Edit.Name)
	if err != nil {
		return nil
	}
	if was, err := before.Instance(c.Cluster, c.Edit.Name); err == nil {
		changes = Differences(was, after)
	} else {
		changes = initialValues(after, func(keyword string) bool { return c.After.Attributes[keyword] != nil })
	}
	return append(changes, valueChange("HOSTS", strings.Join(before.HostPatterns(), ","), strings.Join(c.After.HostPatterns(), ","))...)
}

// DriftBesideSteps lists how the definitions that have no step differ from the file.
func (p *SharedPlan) DriftBesideSteps() []string {
	type key struct{ cluster, kind, name string }
	keyOf := func(b shared.Block) key { return key{b.Cluster, string(b.Edit.Kind), b.Edit.Name} }
	hasStep := make(map[key]bool)
	for _, change := range p.changes {
		hasStep[keyOf(change.Block)] = true
	}
	drift := p.service.DriftOf(slices.DeleteFunc(slices.Clone(p.file.Shared), func(b shared.Block) bool { return hasStep[keyOf(b)] }))
	if !p.force {
		for _, left := range p.leftovers {
			drift = append(drift, shared.LeftoverText(left))
		}
	}
	return drift
}
