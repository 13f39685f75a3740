// Package portmux shares one TCP port, and the UDP port of the same number, among everything that queue managers
// say to each other.
//
// A stream starts with one frame from the caller, the [Preamble], and one frame in reply, which holds the agreed
// version or a refusal. After that the stream belongs to its protocol. A frame is:
//
//	"FERRY" | format (1) | length (2, big-endian) | a JSON object of that length
//
// A datagram is:
//
//	"FERRY" | format (1) | length (1) | a cluster name of that length | payload
//
// With certificates, all of a stream is inside TLS 1.3, and a payload is sealed together with what comes before it.
// Without them, a port may check OS users instead (osusers.go). Its datagrams then have format 2, and after the cluster's
// name come the id of the sender's key (8) and the payload, sealed with the receiver's key (localkeys.go).
//
// mux.go binds the port and registers services. accept.go and dial.go are the two ends of a stream,
// preamble.go is what they exchange, and gate.go lets a cluster refuse a stream.
// datagram.go handles UDP, tls.go certificates and
// encryption, extraport.go additional listeners, and identify.go clients that reach the wrong port.
package portmux
