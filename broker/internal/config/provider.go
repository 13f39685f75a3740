package config

import (
	"maps"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/auth"
)

// readProvider reads a login provider's block, which has the provider's own settings and those that all providers
// share. It reports whether the block has no fault. The caller completes the result, and adds it to the policy.
func (r *reader) readProvider(block *hclsyntax.Block, own map[string]setter) (p auth.ProviderBlock, ok bool) {
	p.Name = block.Type
	known := map[string]setter{
		"admin_groups": listSetter(&p.Roles.Admin, auth.CheckName), "application_groups": listSetter(&p.Roles.Application, auth.CheckName),
		"reader_groups": listSetter(&p.Roles.Reader, auth.CheckName), "no_role_groups": listSetter(&p.Roles.NoRole, auth.CheckName),
		"timeout": store(&p.Timeout, value.duration),
	}
	maps.Copy(known, own)
	faults := r.faultCount
	r.readSettings(block.Type, block.Body, known, nil)
	if roles := p.Roles; r.faultCount == faults && len(roles.Admin)+len(roles.Application)+len(roles.Reader)+len(roles.NoRole) == 0 {
		r.failf(placeOf(block.TypeRange), `%s lets nobody log in without admin_groups, application_groups, reader_groups or no_role_groups, as in admin_groups = ["mq-admins"]`, block.Type)
	}
	return p, r.faultCount == faults
}
