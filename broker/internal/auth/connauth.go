package auth

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// ldapBlock is the name of the provider that AUTHINFO objects of the type IDPWLDAP are for.
const ldapBlock = "ldap"

// directoryProvider is what that provider does besides logins.
type directoryProvider interface {
	AllowsAuthInfo() bool
	CheckAuthInfo(object.Definition) error
	// Recheck has the users who are logged in read again soon.
	Recheck()
}

// ErrNoLDAPAuthInfo refuses an AUTHINFO object of the type IDPWLDAP that the file does not allow.
var ErrNoLDAPAuthInfo = reason.Errorf(reason.NotSupported, "AUTHTYPE(IDPWLDAP) is refused, since only the configuration file says which servers may receive passwords, "+
	"and who is an administrator: give it an ldap block with those servers and allow_authinfo = true")

// scriptedDirectory returns the provider that lets AUTHINFO objects configure it, or nil.
func (p *policy) scriptedDirectory() directoryProvider {
	if block := p.providers[ldapBlock]; block != nil {
		if directory, ok := block.Provider.(directoryProvider); ok && directory.AllowsAuthInfo() {
			return directory
		}
	}
	return nil
}

// authInfo returns the object that CONNAUTH names. If it is missing, or of a type that cannot be used, passwords are required.
func (a *Authority) authInfo() object.Definition {
	name := object.ConnectionAuth.Of(a.qm.Catalog.QMgrDefinition())
	def, _ := a.qm.Catalog.Definition(object.AuthInfos, name)
	if name == "" || object.AuthType.Of(def) == "IDPWOS" || object.AuthType.Of(def) == object.AuthTypeLDAP && a.policy.Load().scriptedDirectory() != nil {
		return def
	}
	return object.CheckClient.With(object.New(object.AuthInfo, name), "REQUIRED")
}

func (a *Authority) failureDelay() time.Duration {
	const least = 250 * time.Millisecond // It hides how the secret was checked.
	if a.qm == nil {
		return least
	}
	return max(time.Duration(object.FailureDelay.Of(a.authInfo()))*time.Second, least)
}

// followConnAuth refuses the AUTHINFO objects that the file does not allow, and ends the directory's logins when the
// object that they were made by changes.
func (a *Authority) followConnAuth() {
	a.qm.Catalog.GuardAmongOthers(func(before, after object.Definition) error {
		return checkConnAuth(a.policy.Load().scriptedDirectory(), a.qm.Catalog, before, after)
	})
	inUse := object.DirectorySettings(a.namedAuthInfo()) // The catalog calls one watcher at a time.
	a.qm.Catalog.Watch(func(before, after object.Definition) {
		if after.Type() != object.QMgr && after.Type() != object.AuthInfo && before.Type() != object.AuthInfo {
			return
		}
		was := inUse
		inUse = object.DirectorySettings(a.namedAuthInfo())
		if inUse != was && a.policy.Load().scriptedDirectory() != nil {
			a.EndLogins(ldapBlock)
		}
	})
}

// checkConnAuth checks an object of the type IDPWLDAP when it is defined, and when CONNAUTH comes to name it. IBM's
// dumps have a blank default object of that type, which is checked only if CONNAUTH names it.
func checkConnAuth(directory directoryProvider, defs Definitions, before, after object.Definition) error {
	def := after
	if name := object.ConnectionAuth.Of(after); name != object.ConnectionAuth.Of(before) {
		def, _ = defs.Definition(object.AuthInfos, name)
	} else if after.Name() == object.DefaultLDAPAuthInfo && object.ConnectionAuth.Of(defs.QMgrDefinition()) != after.Name() {
		return nil
	}
	if object.AuthType.Of(def) != object.AuthTypeLDAP {
		return nil
	}
	if directory != nil {
		return directory.CheckAuthInfo(def)
	}
	return ErrNoLDAPAuthInfo
}

// RefreshDirectory forgets the passwords that the directory has accepted, and has it asked again about the users who
// are logged in. It does not wait for the answers.
func (a *Authority) RefreshDirectory() {
	if block := a.policy.Load().providers[ldapBlock]; block != nil {
		block.recent.Purge()
		if directory, ok := block.Provider.(directoryProvider); ok {
			directory.Recheck()
		}
	}
}
