package route

import (
	"context"
	"slices"
)

// HasAbsentInstance reports whether another member's instance of a queue may take a message of that length once the member can be
// reached again. It is also true while no repository can say which instances there are.
func (r *Resolver) HasAbsentInstance(ctx context.Context, queue string, length int) bool {
	candidates, err := (*r.directory.Load()).Instances(ctx, queue)
	return err != nil || slices.ContainsFunc(withoutLocal(candidates), func(c Candidate) bool {
		return c.Health != Ready && !c.PutInhibited && !c.Indirect && (c.MaxLength == 0 || length <= c.MaxLength)
	})
}
