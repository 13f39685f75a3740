// Package journal is a queue manager's one durable store: an append-only, segmented,
// checksummed log of opaque operations, with checkpoints and a table of stored bodies.
// docs/reference/journal.md gives the bytes; format.go and chunks.go encode them.
//
// An entry is reported done only after its frame has been written, synced and applied.
// Each frame is synced before the next is written, and says how far its segment was
// synced. So at recovery a bad frame is damage if any later frame exists, and otherwise a
// torn write, which was never acknowledged and which is cut. A seal is an empty frame whose
// only job is to be that later frame.
//
// There are three goroutines. The writer stores and applies entries. The reclaimer moves
// bodies, takes checkpoints and deletes files. The filler writes zeros into the next
// segment. Only the writer's lock is held across I/O, or while a Part or a callback runs,
// and neither Submit nor Read takes it.
//
// With a Replicator, the writer hands each group of entries to that as one record, and
// the Replicator says when to store a record and when to apply it. The writer's goroutine
// then leaves the disk alone, so that it can fail its entries while a write hangs.
//
// What must be durable before what:
//
//   - a segment's header, size and name, before the link to it is written;
//   - the link, before the segment's first frame is written;
//   - a file of moved bodies, before a checkpoint names it;
//   - a checkpoint, before a file that the one before it needed is deleted or reused.
//
// The files, by job:
//
//   - API: journal, entry, parts, errors, stats
//   - Format: format, chunks, directory, highwater
//   - Writing: inbox, writer, appender, spares
//   - Reading: bodytable, reader, readprefix
//   - Opening: recovery, scanner, inspect
//   - Freeing space: reclaimer, checkpoint, move, usage, cleanup, reserve, room
//   - Replication and backup: replicated, record, recordlog, snapshot
package journal
