package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// readUser never repeats a password or token in a fault, in case it is the secret itself.
func (r *reader) readUser(block *hclsyntax.Block) {
	policy, at := &r.file.Policy, placeOf(block.LabelRanges[0])
	u := auth.User{Name: block.Labels[0]}
	r.check(at, auth.CheckUserName(u.Name))
	if other, twice := r.firstPlace(r.block, at); twice {
		r.failf(at, "the user %s has a block %s already: make them one", object.Quote(u.Name), other.seenFrom(at))
	}
	r.users[u.Name] = true
	r.readSettings(block.Type, block.Body, map[string]setter{
		"password": r.secret(func(v value) (err error) {
			if u.Password, err = v.text(); err == nil && !auth.IsPasswordHash(u.Password) {
				return errors.New("password takes a bcrypt hash, and not the password: make one with `ferry password`")
			}
			return err
		}),
		"tokens": r.secret(listSetter(&u.Tokens, func(hash string) error {
			if !auth.IsTokenHash(hash) {
				return errors.New("tokens takes hashes that begin with sha256:, and not the tokens: make one with `ferry token`")
			}
			if other, twice := r.firstPlace(hash, at); twice {
				return fmt.Errorf("that token is in the file twice, also for the user %s: make another with `ferry token`", other.seenFrom(at))
			}
			return nil
		})),
		"groups": listSetter(&u.Groups, auth.CheckName),
		"role": func(v value) error {
			role, err := v.word(string(auth.Admin), string(auth.Reader), string(auth.Application))
			u.Role = auth.Role(role)
			return err
		},
	}, nil)
	policy.Users = append(policy.Users, u)
}

var grantable = strings.Fields("put get browse inq set dsp pub sub resume passid passall setid setall")

func (r *reader) readGrant(block *hclsyntax.Block) {
	var g auth.Grant
	var allowed []string
	faults, at := r.faultCount, placeOf(block.TypeRange)
	r.readRequiring(block, "allow", `["put", "get"]`, map[string]setter{
		"users": listSetter(&g.Users, auth.CheckName), "groups": listSetter(&g.Groups, auth.CheckName),
		"queues": listSetter(&g.Queues, auth.CheckProfile), "queue_managers": listSetter(&g.QMgrs, auth.CheckProfile),
		"topics": listSetter(&g.Topics, checkGrantedTopic),
		"allow": listSetter(&allowed, func(text string) error {
			word, err := value{name: "allow", texts: []string{text}}.word(grantable...)
			g.Rights |= auth.ParseRights([]string{strings.ToUpper(word)})
			return err
		}),
	})
	const onTopics = auth.Publish | auth.Subscribe | auth.Resume
	switch {
	case r.faultCount > faults:
	case len(g.Users)+len(g.Groups) == 0 || len(g.Queues)+len(g.Topics)+len(g.QMgrs) == 0:
		r.failf(at, "a grant needs users or groups, and queues, topics or queue_managers")
	case g.Topics != nil && g.Rights&onTopics == 0 || g.Queues != nil && g.Rights&^onTopics == 0:
		r.failf(at, `topics are granted with "pub" and "sub", and queues with "put", "get" and "browse"`)
	}
	for i, text := range g.Topics {
		g.Topics[i] = strings.TrimSuffix(strings.TrimSuffix(text, "#"), "/")
	}
	r.file.Policy.Grants = append(r.file.Policy.Grants, g)
}

func checkGrantedTopic(text string) error {
	if levels := strings.Split(text, "/"); slices.Contains(levels, "+") || slices.Contains(levels[:len(levels)-1], "#") {
		return fmt.Errorf("a granted topic stands for all below it, and has no wildcard within, as %s has", object.Quote(text))
	}
	return topic.Check(text)
}

// checkUsers warns of users and grants that are unsafe or have no effect, once every block has been read.
func (r *reader) checkUsers() {
	f, at := r.file, r.start()
	switch {
	case !f.Policy.HasUsers() || slices.ContainsFunc(f.Policy.Users, func(u auth.User) bool { return u.Role == auth.Admin }):
	case slices.ContainsFunc(f.Policy.Providers, func(p auth.ProviderBlock) bool { return len(p.Roles.Admin) > 0 }):
		r.warn(at, `no user block has role = "admin", so no administrator can log in while the login provider is unavailable`)
	default:
		r.warn(at, `no user has role = "admin", so only this file can administer the node`)
	}
	if f.Policy.HasUsers() && f.TLS == nil && (f.Insecure || !osuser.Supported) {
		r.warn(at, "without a tls block, passwords travel in the clear, and whoever reaches the listen address is taken for a queue manager")
	}
	for _, g := range f.Policy.Grants {
		for _, name := range g.Users {
			if !r.users[name] && !f.Policy.IsProvided(name) {
				r.warn(at, "a grant names "+object.Quote(name)+", who has no user block, so it holds only for a channel's MCAUSER")
			}
		}
	}
}
