package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/transport/certs"
)

// Login is a password or a token. A token needs no user.
type Login struct {
	User   string `json:"user,omitempty"`
	Secret string `json:"secret,omitempty"`
}

// Proof is what a relay sends, besides the user's name, to show whose request it is. Its JSON goes between queue managers.
type Proof struct {
	// Given is a login that the caller has given for the target. If there is one, nothing else counts.
	Given Login `json:"given,omitzero"`
	// Provided describes a provider's user, for a target that takes the relay's word.
	Provided *ProvidedUser `json:"provided,omitempty"`
	// Offered and Sealed are the caller's login at the relay, for a target that does not. At most one is set.
	Offered Login  `json:"offered,omitzero"`
	Sealed  []byte `json:"sealed,omitempty"`
}

type ProvidedUser struct {
	Provider string       `json:"provider"`
	Name     string       `json:"name"`
	Groups   packedGroups `json:"groups,omitempty"`
}

// Target is the queue manager to which this one relays a request.
type Target struct {
	Certificate *certs.Identity // Nil without TLS.
	// IsFull says that the directory lists it as a full repository of one of this node's clusters, and ServedHere that
	// this node is a full repository of one of its clusters.
	IsFull, ServedHere bool
}

// Prove makes the proof for a request of p's. own is the login that came with the request, if any, and given is one that
// the caller has given for the target.
//
// Whoever learns the caller's own secret could log in here with it, and any holder of a certificate may have joined a
// cluster. So that secret goes as it is only to a target whose word this node takes anyway. For any other it is sealed
// with its hash, and can be read only if the target's file has the same hash, which makes it the target's secret too.
func (a *Authority) Prove(p *Principal, own, given Login, to Target) (proof Proof) {
	if to.Certificate == nil {
		return Proof{}
	} else if given.Secret != "" {
		return Proof{Given: given}
	}
	if provider, identity := p.Provided(); provider != "" {
		proof.Provided = &ProvidedUser{provider, identity.Name, identity.Groups}
	}
	file, self := a.policy.Load(), a.qm.Name()
	switch hash := file.hashOf(own); {
	case own.Secret == "", to.ServedHere: // A member takes the word of its full repository.
	case file.takesWordOf(to.Certificate, to.IsFull):
		proof.Offered = own
	case hash != "":
		plain, _ := json.Marshal(own) // It holds only strings.
		proof.Sealed = loginSeal(hash, self, to.Certificate.Name).Seal(nil, nil, plain, nil)
	case !file.HasUsers(): // Nobody logs in here, so the caller can have meant it only for the target.
		proof.Offered = own
	}
	return proof
}

// hashOf returns the hash that a user block has for a login that has succeeded here, or "" for a provider's user.
func (p *policy) hashOf(login Login) string {
	if hash := HashToken(login.Secret); p.byToken[hash] != nil || !p.HasUsers() && strings.HasPrefix(login.Secret, tokenPrefix) {
		return hash
	} else if u := p.byName[login.User]; u != nil && p.providerFor(Caller{User: login.User, Secret: login.Secret}) == nil {
		return u.Password
	}
	return ""
}

// offeredLogin returns the caller's login at the relay, if this node can read it. The login has yet to be checked: a
// seal shows only that the relay knows a hash.
func (a *Authority) offeredLogin(file *policy, r Relayed) (login Login) {
	if r.Proof.Sealed == nil {
		return r.Proof.Offered
	}
	hashes := slices.Collect(maps.Keys(file.byToken))
	if u := file.byName[r.User]; u != nil && u.Password != "" {
		hashes = append(hashes, u.Password)
	}
	for _, hash := range hashes {
		plain, err := loginSeal(hash, r.Relay.Name, a.qm.Name()).Open(nil, nil, r.Proof.Sealed, nil)
		if err == nil && json.Unmarshal(plain, &login) == nil {
			return login
		}
	}
	return Login{}
}

// loginSeal returns the cipher for a login between two queue managers. The salt in a password's hash is known only to
// those who have the hash, so a target that lacks it cannot even test guesses.
func loginSeal(hash, relay, target string) cipher.AEAD {
	const keySize = 32 // None of these calls fails for that size.
	key, _ := hkdf.Key(sha256.New, []byte(hash), nil, "Ferry relayed login\x00"+relay+"\x00"+target, keySize)
	block, _ := aes.NewCipher(key)
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}
