// Package ldap tests logins by a directory, with real ferry processes and Debian's slapd. Its tests have the build tag
// ldap: run `make test-ldap`.
package ldap
