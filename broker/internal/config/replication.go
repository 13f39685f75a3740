package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/internal/mq/object"
)

const instancesExample = `{ a = "host1:1414", b = "host2:1414", c = "host3:1414" }`

var isInstanceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,31}$`).MatchString

func (r *reader) readReplication(block *hclsyntax.Block) {
	const shortest, longest = 50 * time.Millisecond, time.Minute
	s := &replication.Settings{ElectionTimeout: replication.DefaultElectionTimeout}
	faults, at := r.faultCount, placeOf(block.TypeRange)
	if attribute := block.Body.Attributes["instances"]; attribute != nil {
		s.Instances = r.readInstances(attribute)
		if e, ok := r.analyse(attribute.Expr, nil); ok {
			r.written.settings = append(r.written.settings, &written{name: attribute.Name, writtenExpression: writtenOf(e), reads: e.reads, literal: quoteMap(s.Instances)})
		}
		delete(block.Body.Attributes, attribute.Name)
	}
	r.readRequiring(block, "instance", `"a"`, map[string]setter{
		"instances":        nil, // It has been read above, and is listed only for hints.
		"election_timeout": store(&s.ElectionTimeout, value.duration),
		"instance": func(v value) (err error) {
			s.Instance, err = v.text()
			at = v.at
			return err
		},
	})
	r.file.Replication = s
	switch {
	case r.faultCount > faults:
	case s.Instances == nil:
		r.failf(placeOf(block.TypeRange), "replication needs a setting such as instances = %s", instancesExample)
	case s.Instances[s.Instance] == "":
		r.failf(at, "instances has no %s: name %s", object.Quote(s.Instance), object.OneOf(slices.Sorted(maps.Keys(s.Instances))))
	case s.ElectionTimeout < shortest || s.ElectionTimeout > longest:
		r.failf(placeOf(block.TypeRange), "election_timeout takes from %v to %v", shortest, longest)
	}
}

// readInstances walks the syntax tree, since evaluating the object would silently keep the last of two equal names.
func (r *reader) readInstances(attribute *hclsyntax.Attribute) map[string]string {
	listed, isObject := r.followLocals(attribute.Expr).(*hclsyntax.ObjectConsExpr)
	if at := placeOf(attribute.Expr.Range()); !isObject {
		r.failf(at, "write instances as %s", instancesExample)
		return nil
	} else if count := len(listed.Items); count != 3 && count != 5 {
		r.failf(at, "name three instances or five, not %d: a majority of them must be up", count)
		return nil
	}
	instances := make(map[string]string)
	for _, item := range listed.Items {
		name, named := r.evaluate(&hclsyntax.Attribute{Name: "an instance's name", Expr: item.KeyExpr})
		address, given := r.evaluate(&hclsyntax.Attribute{Name: "an instance's address", Expr: item.ValueExpr})
		if named {
			r.check(name.at, addInstance(instances, name, address, given))
		}
	}
	return instances
}

func addInstance(to map[string]string, key, given value, hasAddress bool) error {
	name, err := key.text()
	address, blank := given.text()
	switch {
	case err != nil:
		return err
	case !hasAddress || blank != nil:
		return errors.New(`give each instance the address of its listen port, as in a = "host1:1414"`)
	case !isInstanceName(name):
		return fmt.Errorf("the name %s must have 1 to 32 letters, digits, hyphens or underscores", object.Quote(name))
	case to[name] != "":
		return fmt.Errorf("two instances are named %s: rename one", name)
	case !IsDialable(address):
		return fmt.Errorf("%s must be the HOST:PORT at which the others reach instance %s", object.Quote(address), name)
	case slices.Contains(slices.Collect(maps.Values(to)), address):
		return fmt.Errorf("two instances have the address %s: give each its own", address)
	}
	to[name] = address
	return nil
}

// IsDialable reports whether an address is a HOST:PORT to which another queue manager could connect.
func IsDialable(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	_, err := object.ParseConnName(object.FormatConnName(address))
	return err == nil && host != "" && !net.ParseIP(host).IsUnspecified()
}
