package config

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/xasql"
)

// readDatabase reads a database that takes part in units of work. It checks the connection string, and does not connect.
func (r *reader) readDatabase(block *hclsyntax.Block) {
	d := xa.Database{Name: block.Labels[0]}
	at, faults := placeOf(block.LabelRanges[0]), r.faultCount
	r.readRequiring(block, "type", `"postgres"`, map[string]setter{
		"type": func(v value) error {
			word, err := v.word("postgres", "postgresql", "mariadb", "mysql")
			d.Dialect = xasql.MySQL
			if word == "postgres" || word == "postgresql" {
				d.Dialect = xasql.Postgres
			}
			return err
		},
		"connection": r.secret(store(&d.Source, value.text)),
	})
	other, twice := r.firstPlace(r.block, at)
	switch {
	case r.faultCount > faults:
	case !xasql.IsName(d.Name):
		r.failf(at, "the name %s must have 1 to 64 letters, digits, dots, hyphens or underscores", object.Quote(d.Name))
	case twice:
		r.failf(at, "the database %s has a block %s already: remove one", d.Name, other.seenFrom(at))
	case d.Source == "":
		r.failf(at, `database needs a setting such as connection = env("DATABASE_URL")`)
	case r.source.Opens():
		if pool, err := d.Open(); r.check(at, err) {
			_ = pool.Close()
		}
	}
	r.file.Databases = append(r.file.Databases, d)
}
