package tenant

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/wire"
)

const (
	maxPins       = 100
	maxPinNameLen = 64
)

func codeCheckpoint(name *string, keep *time.Duration) func(*wire.Coder) {
	return func(c *wire.Coder) {
		wire.String(c, name)
		wire.Int(c, keep)
	}
}

var checkpointProcedure = Define("checkpoint", func(s *Scope, arg string) (string, error) {
	var name string
	var keep time.Duration
	if err := wire.Decode([]byte(arg), codeCheckpoint(&name, &keep)); err != nil {
		return "", err
	}
	switch {
	case s.Head().Pin(name) >= 0:
		return "", refused("there is already a checkpoint named %q", name)
	case len(s.Head().Pins) >= maxPins:
		return "", refused("a tenant may have %d checkpoints; delete one first", maxPins)
	}
	var expires int64
	if keep > 0 {
		expires = s.Now + keep.Milliseconds()
	}
	s.draft().Checkpoint(name, expires)
	return "", nil
})

// Checkpoint pins the tenant's present data under a name, for keep or, if that is 0, until it is deleted.
func (t *Tenant) Checkpoint(ctx context.Context, name string, keep time.Duration) error {
	if name == "" || len(name) > maxPinNameLen || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return refused("a checkpoint's name is 1 to %d bytes of text", maxPinNameLen)
	}
	_, err := t.administer(ctx, checkpointProcedure, encode(codeCheckpoint(&name, &keep)))
	return err
}

// findPin returns the index of a checkpoint that has been committed.
func findPin(h *snapshot.Head, name string) (int, error) {
	i := h.Pin(name)
	if i < 0 || h.Pins[i].Manifest == (snapshot.ObjectID{}) {
		return 0, refused("the tenant has no checkpoint named %q", name)
	}
	return i, nil
}

var (
	unpinProcedure = Define("checkpoint.delete", func(s *Scope, name string) (string, error) {
		i, err := findPin(s.Head(), name)
		if err == nil {
			s.draft().Unpin(i)
		}
		return "", err
	})
	restoreProcedure = Define("checkpoint.restore", func(s *Scope, name string) (string, error) {
		i, err := findPin(s.Head(), name)
		if err == nil {
			s.tenant.state.Restore(s.draft(), s.Head().Pins[i])
		}
		return "", err
	})
)

// DeleteCheckpoint drops a checkpoint. The next collection frees what only it held.
func (t *Tenant) DeleteCheckpoint(ctx context.Context, name string) error {
	_, err := t.administer(ctx, unpinProcedure, name)
	return err
}

// Restore replaces the tenant's keys, scripts and functions with a checkpoint's.
func (t *Tenant) Restore(ctx context.Context, name string) error {
	_, err := t.administer(ctx, restoreProcedure, name)
	return err
}

// sibling returns another writer for t's tenant, which shares nothing with t but its budget.
func (t *Tenant) sibling(ctx context.Context) (*Tenant, error) {
	o := t.options
	o.Resident, o.Observe = false, nil
	err := t.privately(ctx, func() error {
		o.Seed = t.rand.Uint64()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return Open(t.root, t.name, o)
}

// At returns a read-only view of a checkpoint, in which time stands still. The caller closes it.
func (t *Tenant) At(ctx context.Context, checkpoint string) (*Tenant, error) {
	h, err := t.Head(ctx)
	if err != nil {
		return nil, err
	}
	i, err := findPin(&h, checkpoint)
	if err != nil {
		return nil, err
	}
	view, err := t.sibling(ctx)
	if err != nil {
		return nil, err
	}
	view.frozen = true
	if err := view.privately(ctx, func() error { return view.state.Freeze(h.Pins[i]) }); err != nil {
		view.Close()
		return nil, err
	}
	return view, nil
}

// CloneTo creates another tenant with a copy of this one's data and settings, as of one moment, and no tokens.
func (t *Tenant) CloneTo(ctx context.Context, to *Tenant) (err error) {
	if _, err := to.Head(ctx); err == nil {
		return ErrExists
	} else if !errors.Is(err, ErrNoTenant) {
		return err
	}
	pin := fmt.Sprintf("clone-%08x", rand.Uint32())
	if err := t.Checkpoint(ctx, pin, 24*time.Hour); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.DeleteCheckpoint(context.WithoutCancel(ctx), pin)) }()
	view, err := t.At(ctx, pin)
	if err != nil {
		return err
	}
	defer view.Close()
	return to.privately(ctx, func() error {
		copied, err := view.state.CopyTo(to.state, renewing(ctx))
		if err != nil {
			return err
		}
		to.round.deadline = renewing(ctx)()
		to.state.SetDeadline(to.round.deadline)
		return to.adopt(copied)
	})
}

// renewing gives each step of a long task a deadline of its own, and one that has passed once ctx has ended.
func renewing(ctx context.Context) func() time.Time {
	return func() time.Time {
		deadline := time.Now().Add(time.Minute)
		if limit, ok := ctx.Deadline(); ok && limit.Before(deadline) {
			deadline = limit
		}
		if ctx.Err() != nil {
			deadline = time.Now()
		}
		return deadline
	}
}

// adopt creates the tenant from a copy that was written under its prefix.
func (t *Tenant) adopt(copied *snapshot.Copy) error {
	now := t.clock.moment()
	if err := t.execute(now, nil); err != nil {
		return err
	}
	d := &t.round.draft
	if d.Created != 0 && !d.Deleted || !d.Adopt(copied, t.state.DB) {
		return ErrExists
	}
	if t.clock.skew != 0 {
		return t.clock.errSkewed()
	}
	d.Created, d.Deleted = d.Time, false
	won, err := t.commitOwn(&t.round, t.company(now))
	if !won && err == nil {
		err = fmt.Errorf("the new tenant was changed while it was being copied: %w", store.ErrConflict)
	}
	return err
}
