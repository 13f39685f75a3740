package raftfsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
)

// bbolt maps its file into memory and trusts it, in its own Check too: a file that is cut short or has a wrong page
// number makes it fault, panic or loop. So the file is first read here, with every offset checked.
//
// This is version 2 of its format, in the machine's byte order:
//
//	page            id (8) | kind (2) | count (2) | further pages (4) | elements
//	meta            magic (4) | version (4) | page size (4) | flags (4) | bucket | free list's page (8) | pages (8) | transaction (8) | FNV-1a (8)
//	branch element  offset of the key (4) | key size (4) | child's page (8)
//	leaf element    is a bucket (4) | offset of the key (4) | key size (4) | value size (4)
//	bucket          root page (8) | sequence (8) | its only page, if the root page is 0
//	free list       page numbers (8 each), after their count if that does not fit the page's
const (
	boltMagic, boltVersion              = 0xED0CDAED, 2
	pageHeader, elementSize, bucketSize = 16, 16, 16
	metaSize                            = 64
	branchPage, leafPage, freeListPage  = 0x01, 0x02, 0x10
	maxTreeDepth                        = 64
)

var native = binary.NativeEndian

type boltMeta struct{ pageSize, root, freeList, pages, transaction uint64 }

type boltFile struct {
	boltMeta
	file io.ReaderAt
	// used has the pages that have been found. Each must be found once: in a tree, or in the free list.
	used []bool
}

type pairVisitor func(key, value []byte, isBucket bool) error

// readBolt checks the structure of a bbolt file, and visits its buckets' keys in order. It returns the id of the last transaction.
func readBolt(file io.ReaderAt, size int64, visit func(bucket, key, value []byte) error) (transaction uint64, err error) {
	meta, err := readBoltMeta(file, 0)
	if err != nil {
		return 0, err
	}
	// bbolt would fall back on the older of the two, and so forget a vote.
	second, err := readBoltMeta(file, meta.pageSize)
	if err != nil {
		return 0, err
	}
	if second.transaction > meta.transaction {
		meta = second
	}
	if meta.pages < 2 || meta.pages > uint64(size)/meta.pageSize {
		return 0, fmt.Errorf("it has %d bytes, too few for its %d pages", size, meta.pages)
	}
	f := boltFile{boltMeta: meta, file: file, used: make([]bool, meta.pages)}
	f.used[0], f.used[1] = true, true
	err = f.walkTree(f.root, nil, func(name, bucket []byte, isBucket bool) error {
		if !isBucket || len(bucket) < bucketSize {
			return fmt.Errorf("%.20q is not a bucket", name)
		}
		return f.walkTree(native.Uint64(bucket), bucket[bucketSize:], func(key, value []byte, isBucket bool) error {
			if isBucket {
				return fmt.Errorf("bucket %.20q holds another", name)
			}
			return visit(name, key, value)
		})
	})
	if err != nil {
		return 0, err
	}
	return meta.transaction, f.checkFreeList()
}

func readBoltMeta(file io.ReaderAt, offset uint64) (boltMeta, error) {
	page := make([]byte, pageHeader+metaSize)
	if _, err := file.ReadAt(page, int64(offset)); err != nil {
		return boltMeta{}, fmt.Errorf("the header at offset %d cannot be read: %w", offset, err)
	}
	m, sum := page[pageHeader:], fnv.New64a()
	sum.Write(m[:metaSize-8])
	meta := boltMeta{uint64(native.Uint32(m[8:])), native.Uint64(m[16:]), native.Uint64(m[32:]), native.Uint64(m[40:]), native.Uint64(m[48:])}
	if native.Uint32(m) != boltMagic || native.Uint32(m[4:]) != boltVersion || native.Uint64(m[56:]) != sum.Sum64() || meta.pageSize < uint64(len(page)) {
		return boltMeta{}, fmt.Errorf("the header at offset %d fails its checksum", offset)
	}
	const metaPage = 0x04
	if native.Uint64(page) != offset/meta.pageSize || native.Uint16(page[8:]) != metaPage {
		return boltMeta{}, fmt.Errorf("the header at offset %d is malformed", offset)
	}
	return meta, nil
}

func (f *boltFile) use(id uint64) error {
	if id >= f.pages || f.used[id] {
		return fmt.Errorf("page %d is out of range, or used twice", id)
	}
	f.used[id] = true
	return nil
}

func (f *boltFile) readPage(id uint64) ([]byte, error) {
	if err := f.use(id); err != nil {
		return nil, err
	}
	header, offset := make([]byte, pageHeader), int64(id*f.pageSize)
	if _, err := f.file.ReadAt(header, offset); err != nil {
		return nil, err
	}
	if native.Uint64(header) != id {
		return nil, fmt.Errorf("the page at offset %d has the wrong number", offset)
	}
	further := uint64(native.Uint32(header[12:]))
	for i := range further {
		if err := f.use(id + 1 + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, (1+further)*f.pageSize)
	_, err := f.file.ReadAt(page, offset)
	return page, err
}

// walkTree visits the tree whose root is the page of that number or, if that is 0, the inline page.
func (f *boltFile) walkTree(root uint64, inline []byte, visit pairVisitor) (err error) {
	page := inline
	if root != 0 {
		if page, err = f.readPage(root); err != nil {
			return err
		}
	}
	var previous []byte
	_, err = f.walkPage(page, 0, func(key, value []byte, isBucket bool) error {
		if bytes.Compare(previous, key) >= 0 {
			return fmt.Errorf("key %.20q is out of order", key)
		}
		previous = key
		return visit(key, value, isBucket)
	})
	return err
}

var errMalformedPage = errors.New("a page is malformed")

// walkPage returns the page's first key, which its parent must repeat.
func (f *boltFile) walkPage(page []byte, depth int, visit pairVisitor) (first []byte, err error) {
	if len(page) < pageHeader || depth > maxTreeDepth {
		return nil, errMalformedPage
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || pageHeader+count*elementSize > len(page) {
		return nil, errMalformedPage
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:]
		var key []byte
		if kind == leafPage {
			key, err = walkLeafElement(element, visit)
		} else {
			key, err = f.walkBranchElement(element, depth, visit)
		}
		if err != nil {
			return nil, err
		}
		if i == 0 {
			first = key
		}
	}
	return first, nil
}

func walkLeafElement(element []byte, visit pairVisitor) (key []byte, err error) {
	field := func(i int) uint64 { return uint64(native.Uint32(element[4*i:])) }
	keyAt, valueAt, end := field(1), field(1)+field(2), field(1)+field(2)+field(3)
	if field(0) > 1 || end > uint64(len(element)) {
		return nil, errMalformedPage
	}
	return element[keyAt:valueAt], visit(element[keyAt:valueAt], element[valueAt:end], field(0) == 1)
}

func (f *boltFile) walkBranchElement(element []byte, depth int, visit pairVisitor) (key []byte, err error) {
	keyAt := uint64(native.Uint32(element))
	end := keyAt + uint64(native.Uint32(element[4:]))
	if end > uint64(len(element)) {
		return nil, errMalformedPage
	}
	child, err := f.readPage(native.Uint64(element[8:]))
	if err != nil {
		return nil, err
	}
	first, err := f.walkPage(child, depth+1, visit)
	if err == nil && !bytes.Equal(first, element[keyAt:end]) {
		err = errMalformedPage
	}
	return element[keyAt:end], err
}

func (f *boltFile) checkFreeList() error {
	page, err := f.readPage(f.freeList)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeader:]
	if count == 0xFFFF {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freeListPage || count > uint64(len(ids)/8) {
		return errors.New("the list of free pages is malformed")
	}
	for i := range count {
		if err := f.use(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	if lost := slices.Index(f.used, false); lost >= 0 {
		return fmt.Errorf("page %d is neither used nor free", lost)
	}
	return nil
}
