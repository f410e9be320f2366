package tenant

import (
	"context"
	"errors"
	"strconv"
	"time"

	"cistern/snapshot"
	"cistern/snapshot/record"
)

// Maintenance is what Maintain did.
type Maintenance struct {
	Expired        int   `json:"expired"`
	MergeSteps     int   `json:"merge_steps"`
	ObjectsDeleted int   `json:"objects_deleted"`
	BytesFreed     int64 `json:"bytes_freed"`
	// More means that work is still owed.
	More bool `json:"more"`

	writes int // one more than the tenant's when merging began
}

// busyWrites is how many writes during maintenance show that a tenant is not idle.
const busyWrites = 100

// maintainMargin is the time that one more step of maintenance may need.
const maintainMargin = 3 * time.Second

// Maintain does what an idle tenant owes, until that is done or ctx's deadline
// is near: it removes expired keys, merges runs and deletes garbage. If nothing
// is owed, it writes nothing.
func (t *Tenant) Maintain(ctx context.Context) (m Maintenance, err error) {
	defer func() { t.maintained.Store(t.clock.now().UnixMilli()) }()
	for _, step := range []func(context.Context, *Maintenance) (more bool, err error){t.sweep, t.merge} {
		for more := true; more && !m.More; {
			if more, err = step(ctx, &m); errors.Is(err, ErrNoTenant) {
				break // a tombstone may still have garbage
			} else if err != nil {
				return m, err
			}
			if deadline, ok := ctx.Deadline(); ok && more && time.Until(deadline) < maintainMargin {
				m.More = true
			}
		}
	}
	if err = t.collect(ctx, &m); errors.Is(err, ErrNoTenant) {
		err = nil
	}
	return m, err
}

// NextMaintenance returns when the cached head will have work for Maintain, or zero if never. It makes no request.
func (t *Tenant) NextMaintenance() time.Time {
	c := t.cached.Load()
	if c == nil {
		return time.Time{}
	}
	// Writes keep runs in order by themselves, so the rest waits until they pause.
	const quiet = 5 * time.Second
	next, gap := c.nextSweep, 30*time.Second
	if c.owes {
		next = record.Earliest(next, c.head.Time+quiet.Milliseconds())
	}
	if next == 0 {
		return time.Time{}
	}
	// Each pass may cost a commit, which only a local store or an expiry event is worth every second.
	if t.client.Local() || c.head.Settings.Notify != 0 {
		gap = time.Second
	}
	return time.UnixMilli(max(next+1, t.maintained.Load()+gap.Milliseconds()))
}

// sweepProcedure removes a batch of expired keys. It returns how many, or nothing if it found none to look at.
var sweepProcedure = Define("sweep", func(s *Scope, _ string) (string, error) {
	t := s.tenant
	overdue, progressed := t.state.Sweep(&t.round.draft, s.Now)
	if s.edited = progressed; len(overdue) == 0 && !progressed {
		return "", nil
	}
	var missing []record.Addr
	for _, a := range overdue {
		missing = s.DB.Missing(missing, a.Space(), a.Key)
	}
	s.DB.Prefetch(missing)
	before, start := s.DB.Totals().Keys, s.DB.Mark()
	if t.engine.Expire(overdue, &t.round.env); !progressed && !s.DB.ChangedSince(&start) {
		return "", nil
	}
	more := ""
	if progressed || len(overdue) >= snapshot.SweepBatch {
		more = "+"
	}
	return more + strconv.FormatInt(before-s.DB.Totals().Keys, 10), nil
})

func (t *Tenant) sweep(ctx context.Context, m *Maintenance) (more bool, err error) {
	result, err := t.administer(ctx, sweepProcedure, "")
	expired, _ := strconv.Atoi(result)
	m.Expired += expired
	return result != "" && result[0] == '+', err
}

// merge does one job outside any round, so that batches go on meanwhile, and then commits it.
func (t *Tenant) merge(ctx context.Context, m *Maintenance) (more bool, err error) {
	var job *snapshot.Job
	var busy bool
	err = t.privately(ctx, func() error {
		h := t.state.Head()
		if h == nil || h.Deleted {
			return ErrNoTenant
		}
		// If users are writing meanwhile, their writes see to the runs, and there would be no end.
		if m.writes == 0 {
			m.writes = t.writes + 1
		}
		if m.More = t.writes+1-m.writes > busyWrites; !m.More {
			job, busy = t.state.PlanJob()
		}
		return nil
	})
	if err != nil || job == nil && !busy {
		return false, err
	}
	if job == nil {
		t.sleep(10 * time.Millisecond)
	} else if err := job.Run(renewing(ctx)()); errors.Is(err, snapshot.ErrGone) {
		return true, t.privately(ctx, func() error { return t.outrun(err) })
	} else if err != nil {
		return false, notApplied(err)
	} else {
		m.MergeSteps++
	}
	installed, err := t.install(ctx)
	m.More = !installed
	return installed, err
}

// install commits finished jobs, if there are any. It gives up if other writers
// keep winning: they are doing the same upkeep.
func (t *Tenant) install(ctx context.Context) (done bool, err error) {
	err = t.privately(ctx, func() error {
		for range 3 {
			if done = !t.state.HasFinishedJob() || t.state.Head().Deleted; done {
				return nil
			}
			now := t.clock.moment()
			if t.clock.unsure(now) || t.clock.skew != 0 {
				_, err := t.refresh(now)
				if err == nil && t.clock.skew != 0 {
					err = t.clock.errSkewed()
				}
				if err != nil {
					return err
				}
			}
			if err := t.execute(now, nil); err != nil {
				return err
			}
			if done, err = t.commitOwn(&t.round, t.company(now)); done || err != nil {
				return err
			}
		}
		return nil
	})
	return done, err
}

// installSoon installs a background job, unless a write does so first.
func (t *Tenant) installSoon() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	t.goroutines.Go(func() {
		if t.sleep(3*t.pace() + 20*time.Millisecond) {
			_, _ = t.install(context.Background()) // the next commit tries again
		}
	})
}

var raiseEpochProcedure = withoutTenant(Define("collect", func(s *Scope, _ string) (string, error) {
	if s.Head().Created == 0 {
		return "", ErrNoTenant
	}
	s.draft().Collect = true
	return "", nil
}))

// collect deletes all garbage, raising the epoch only if there is any that needs it.
func (t *Tenant) collect(ctx context.Context, m *Maintenance) error {
	var head snapshot.Head
	for raised := false; ; {
		var collector *snapshot.Collector
		previous := head.Commit
		err := t.withAnyHead(ctx, func(h *snapshot.Head) error {
			collector, head = t.state.Collector(), *h
			return nil
		})
		if err != nil {
			return err
		}
		done, err := collector.Collect(renewing(ctx)())
		m.ObjectsDeleted, m.BytesFreed = m.ObjectsDeleted+done.Objects, m.BytesFreed+done.Bytes
		if errors.Is(err, snapshot.ErrGone) && head.Commit != previous {
			continue // a checkpoint may have been deleted meanwhile
		} else if err != nil {
			return notApplied(err)
		}
		if raised || done.Deferred == 0 && head.Upkeep.Garbage == 0 && !head.HasLapsedPin(t.clock.now().UnixMilli()) {
			return t.clearInbox(ctx, &head, m)
		}
		if _, err := t.administer(ctx, raiseEpochProcedure, ""); err != nil {
			return err
		}
		raised = true
	}
}

// clearInbox deletes the entries that the last combiner left behind. A tombstone keeps none, nor its bell.
func (t *Tenant) clearInbox(ctx context.Context, h *snapshot.Head, m *Maintenance) error {
	deadline := renewing(ctx)()
	pending, dead, err := t.readInbox(h, deadline)
	if err != nil {
		return notApplied(err)
	}
	m.ObjectsDeleted += len(dead)
	if h.Deleted {
		for _, e := range pending {
			dead = append(dead, e.name())
		}
		dead = append(dead, bellName)
	}
	if err := t.client.Delete(deadline, dead); err != nil {
		return notApplied(err)
	}
	return nil
}
