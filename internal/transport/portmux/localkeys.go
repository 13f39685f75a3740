package portmux

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ferrymq/ferry/internal/background"
)

const (
	localKeySize = 32
	keyIDSize    = 8
	maxPartners  = 4096
	maxWaiting   = 64 // Datagrams that wait for one partner's answer.
	// A port without a key is believed to be there for this long, and is asked again after half that time.
	keylessLifetime = 4 * time.Second
	// Anybody can send a datagram that makes this port ask its source. These bound the questions about one address, and
	// about all unknown addresses.
	askPause     = time.Second
	maxStrangers = 64
)

// localKeys keeps other OS users out of the datagrams of a port from [ListenLocal]. A datagram does not tell its user,
// and any user can give one the source address of a partner on loopback.
//
// So each port makes a random key, and hands it out on streams, whose OS users are checked at both ends. A datagram is
// sealed with its receiver's key. It names its sender's key, from which the receiver learns that the sender has restarted.
//
// A port that does not check OS users, such as one of an older version, has no key. Datagrams to and from it are plain,
// for as long as streams show that an admitted user runs it.
type localKeys struct {
	mux     *Mux
	fetches *background.Group

	mu            sync.Mutex
	own           *localKey
	partners      map[netip.AddrPort]*partner
	strangers     int // The fetches under way that only an unproven datagram has asked for.
	strangersRate *rate.Limiter
}

type localKey struct {
	cipher.AEAD
	secret [localKeySize]byte
	id     [keyIDSize]byte
}

func newLocalKey(secret [localKeySize]byte) *localKey {
	block, _ := aes.NewCipher(secret[:]) // These fail only for a key of another size.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	digest := sha256.Sum256(secret[:])
	return &localKey{AEAD: aead, secret: secret, id: [keyIDSize]byte(digest[:])}
}

// partner is what is known of the port at one address. With no key and no keyless time, nothing is.
type partner struct {
	key      *localKey
	keyless  time.Time // When it last said that it has no key.
	asked    time.Time
	fetching bool
	waiting  []func(key *localKey) // Each is called with the answer, which is nil for a port without a key.
}

func (p *partner) wait(then func(*localKey)) {
	if p.fetching && len(p.waiting) < maxWaiting {
		p.waiting = append(p.waiting, then)
	}
}

func newLocalKeys(m *Mux) *localKeys {
	k := &localKeys{mux: m, fetches: background.Start(), strangersRate: rate.NewLimiter(maxStrangers, maxStrangers)}
	k.renew()
	m.services[serviceKey{protocol: DatagramKey}] = &Service{Protocol: DatagramKey, MinVersion: 1, MaxVersion: 1, Serve: func(conn *Conn) {
		defer conn.Close()
		_, _ = conn.Write(k.ownKey().secret[:]) // A caller that gets no key asks again.
	}}
	return k
}

// RenewDatagramKey shuts the OS users who have lost their admission out of the datagrams of a port from [ListenLocal].
func (m *Mux) RenewDatagramKey() {
	if m.localKeys != nil {
		m.localKeys.renew()
	}
}

func (k *localKeys) renew() {
	var secret [localKeySize]byte
	rand.Read(secret[:])
	k.mu.Lock()
	defer k.mu.Unlock()
	k.own, k.partners = newLocalKey(secret), make(map[netip.AddrPort]*partner)
}

func (k *localKeys) ownKey() *localKey {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.own
}

// send sends a datagram at once if the receiver's key is known, and otherwise when it has been fetched.
func (k *localKeys) send(to netip.AddrPort, cluster string, payload []byte) error {
	k.mu.Lock()
	p, ownID := k.partnerAt(to), k.own.id
	write := func(key *localKey, payload []byte) error {
		if key == nil {
			return k.mux.writeDatagram(to, append(datagramHeader(frameFormat, cluster), payload...))
		}
		header := append(datagramHeader(localFormat, cluster), ownID[:]...)
		return k.mux.writeDatagram(to, append(header, key.Seal(nil, nil, payload, header)...))
	}
	key := p.key
	known := key != nil || k.isKeyless(to, p)
	if !known {
		kept := append([]byte(nil), payload...)
		k.fetch(to, p, false)
		p.wait(func(key *localKey) { _ = write(key, kept) }) // Datagrams may be lost.
	}
	k.mu.Unlock()
	if !known {
		return nil
	}
	return write(key, payload)
}

// open returns the payload of a sealed datagram, which does not share memory with it. header is what precedes the key's id.
func (k *localKeys) open(from netip.AddrPort, packet []byte, header int) (payload []byte, ok bool) {
	if len(packet) < header+keyIDSize {
		return nil, false
	}
	payload, err := k.ownKey().Open(nil, nil, packet[header+keyIDSize:], packet[:header+keyIDSize])
	if err != nil { // If it is a partner with an old key, the next datagram from here tells it so.
		return nil, false
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if p := k.partners[from]; p != nil && (p.key == nil || p.key.id != [keyIDSize]byte(packet[header:])) {
		p.key, p.keyless = nil, time.Time{}
	}
	return payload, true
}

// admitPlain calls deliver, now or later, if the source of a plain datagram is an admitted port that has no key.
func (k *localKeys) admitPlain(from netip.AddrPort, deliver func()) {
	k.mu.Lock()
	p := k.partners[from]
	admitted := p != nil && k.isKeyless(from, p)
	switch {
	case admitted:
	case p == nil && (!from.Addr().IsLoopback() || k.strangers == maxStrangers || !k.strangersRate.Allow()):
	default:
		isStranger := p == nil
		if p = k.partnerAt(from); time.Since(p.asked) > askPause {
			k.fetch(from, p, isStranger)
		}
		p.wait(func(key *localKey) {
			if key == nil {
				deliver()
			}
		})
	}
	k.mu.Unlock()
	if admitted {
		deliver()
	}
}

// partnerAt, isKeyless and fetch are called with mu held.
func (k *localKeys) partnerAt(address netip.AddrPort) *partner {
	if k.partners[address] == nil {
		if len(k.partners) >= maxPartners {
			clear(k.partners)
		}
		k.partners[address] = new(partner)
	}
	return k.partners[address]
}

func (k *localKeys) isKeyless(address netip.AddrPort, p *partner) bool {
	age := time.Since(p.keyless)
	if age > keylessLifetime/2 && age < keylessLifetime {
		k.fetch(address, p, false)
	}
	return age < keylessLifetime
}

// fetch starts to ask a port for its key, unless that is under way.
func (k *localKeys) fetch(address netip.AddrPort, p *partner, isStranger bool) {
	if p.fetching {
		return
	}
	p.fetching, p.asked = true, time.Now()
	if isStranger {
		k.strangers++
	}
	k.fetches.Go(func(ctx context.Context) {
		key, err := k.ask(ctx, address)
		k.mu.Lock()
		waiting := p.waiting
		*p = partner{key: key, asked: p.asked}
		if err == nil && key == nil {
			p.keyless = time.Now()
		}
		if isStranger {
			k.strangers--
			if err != nil && k.partners[address] == p {
				delete(k.partners, address)
			}
		}
		k.mu.Unlock()
		if err != nil {
			k.mux.log.logger.Debug("dropped gossip, since no admitted queue manager answers at the other address", "error", err)
			return
		}
		for _, then := range waiting {
			then(key)
		}
	})
}

// ask returns nil for an admitted port that has no key.
func (k *localKeys) ask(ctx context.Context, address netip.AddrPort) (*localKey, error) {
	conn, err := k.mux.Dial(ctx, address.String(), Preamble{Protocol: DatagramKey})
	if refusal, ok := errors.AsType[*RefusedError](err); ok && refusal.Cause == NotServed {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stream := CloseWith(ctx, conn)
	defer stream.Close()
	_ = stream.SetReadDeadline(time.Now().Add(preambleTimeout)) // It fails only if the read will.
	var secret [localKeySize]byte
	if _, err := io.ReadFull(stream, secret[:]); err != nil {
		return nil, err
	}
	return newLocalKey(secret), nil
}
