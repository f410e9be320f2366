package tenant

import (
	"context"
	"errors"

	"cistern/snapshot"
	"cistern/snapshot/store"
)

// inspect runs f on the current head outside any round, and again on a newer head for as long as f finds objects missing.
func (t *Tenant) inspect(ctx context.Context, f func(in *snapshot.Inspector) (missing bool, err error)) error {
	const maxTries = 8 // a busy tenant always has a newer head
	var inspected uint64
	var err error
	for missing, try := true, 0; missing && try < maxTries; try++ {
		var in *snapshot.Inspector
		if err := t.withHead(ctx, func(h *snapshot.Head) error {
			if h.Commit != inspected || try == 0 {
				in, inspected = t.state.Inspector(renewing(ctx)), h.Commit
			}
			return nil
		}); err != nil {
			return err
		}
		if in == nil {
			break
		}
		missing, err = f(in)
	}
	return err
}

// Check reads and verifies every object of the tenant and its checkpoints. Damage is in the report, not an error.
func (t *Tenant) Check(ctx context.Context) (report snapshot.Report, err error) {
	sound := map[snapshot.ObjectID]bool{}
	err = t.inspect(ctx, func(in *snapshot.Inspector) (bool, error) {
		err := in.Check(&report, sound)
		return report.Missing, err
	})
	if isDamage(err) || errors.Is(err, store.ErrDamaged) {
		report.Damaged, err = append(report.Damaged, snapshot.Damage{Object: "head", Problem: errors.Unwrap(err).Error()}), nil
	}
	return report, err
}

// TryCodecs compresses a bounded sample of the tenant's data with each codec.
func (t *Tenant) TryCodecs(ctx context.Context) (trials []snapshot.Trial, err error) {
	err = t.inspect(ctx, func(in *snapshot.Inspector) (_ bool, err error) {
		trials, err = in.TryCodecs()
		return errors.Is(err, snapshot.ErrGone), err
	})
	return trials, err
}

// Hydrate loads every block into memory, as far as the budget keeps them.
func (t *Tenant) Hydrate(ctx context.Context) error {
	return t.inspect(ctx, func(in *snapshot.Inspector) (bool, error) {
		err := in.Hydrate()
		return errors.Is(err, snapshot.ErrGone), err
	})
}
