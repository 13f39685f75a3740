// Package amqpcodec encodes and decodes AMQP 1.0: its types, message sections and frames. It holds
// no protocol state.
//
// Encoders append to a slice and choose the shortest encoding. Decoders return views: slices of
// their input, which are valid for as long as that is unchanged. Bytes from a peer go through
// ParseMessage or Frame.Performative, which validate all of them. Read and SplitMessage are the
// cheap forms, for bytes that were validated before. None of them panics on any input, and every
// error is an *Error that can be sent to the peer as it is.
//
// Each composite type has a Decode and an Append method. Decode copies what it keeps, unless its
// comment or its type's says that the result is a view.
//
// The files follow the parts of the specification:
//
//   - Types: kind, value, compound, descriptor, append, fields
//   - Transport: frame, connection, link, transfer, error
//   - Messaging: sections, properties, terminus, state
//   - Transactions and security: transaction, sasl
package amqpcodec
