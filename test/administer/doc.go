// Package administer tests an administrator's everyday tools through real processes. make test-administer runs it.
package administer
