package journal

// Size returns the length of a body to which the caller holds a reference. It reads nothing from the disk.
func (j *Journal) Size(ref BodyRef) int64 {
	if ref == 0 {
		return 0
	}
	t := j.table
	t.mu.Lock()
	defer t.mu.Unlock()
	return int64(t.held(ref).size) - checksumSize
}
