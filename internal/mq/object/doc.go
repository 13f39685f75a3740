// Package object holds the definitions of a queue manager's objects.
//
// Attributes are data. The table files give each attribute's names, range, default and support
// level, and MQSC, JSON, HCL and the reference page all derive from them. schema.go compiles the
// tables, and attribute.go and value.go parse and hold one attribute.
//
// A Definition (definition.go) is an object's attributes. Code reads it through the typed keys in
// keys.go, and users' text goes in through Set. validate.go checks it as a whole, and json.go
// stores it. system.go has the SYSTEM objects, catalog.go looks objects up, and hints.go helps to
// write error messages. The other files each interpret one group of attributes: cluster, conname,
// dn, expirycap and topic.
package object
