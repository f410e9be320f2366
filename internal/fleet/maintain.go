package fleet

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"cistern/internal/pause"
)

const (
	tick = 250 * time.Millisecond
	// maintainEvery is how often the fleet looks, without a request, for tenants that owe maintenance.
	maintainEvery = time.Second
	maintainers   = 4
	maintainFor   = 10 * time.Second
	retryAfter    = time.Minute
	// A new process does not know what the store's tenants owe. After surveyAfter
	// it reads the head of each that it has not met, one every surveyStep.
	surveyAfter = 5 * time.Minute
	surveyStep  = 100 * time.Millisecond
)

// maintain does the maintenance that falls due, until ctx ends.
func (f *Fleet) maintain(ctx context.Context) {
	f.background.Go(func() {
		for pause.For(ctx, tick) {
			f.ticks.Add(1)
		}
	})
	f.background.Go(func() {
		for pause.For(ctx, surveyAfter) && !f.survey(ctx) {
		}
	})
	for pause.For(ctx, maintainEvery) {
		var workers errgroup.Group
		workers.SetLimit(maintainers)
		for _, name := range f.owing() {
			workers.Go(func() error { return f.maintainOne(ctx, name) })
		}
		if err := workers.Wait(); err != nil && ctx.Err() == nil {
			f.options.Logger.Warn("maintenance failed, and will be tried again", "error", err)
		}
	}
}

// survey visits the tenants that this process has not met, and reports whether it could list them.
func (f *Fleet) survey(ctx context.Context) bool {
	names, err := f.list(ctx)
	if err != nil {
		f.options.Logger.Warn("listing the tenants for maintenance failed", "error", err)
		return false
	}
	next := time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range names {
		if s := f.roster[name]; !s.met && f.members[name] == nil {
			s.due, next = next, next.Add(surveyStep)
		}
	}
	return true
}

// owing returns the tenants whose maintenance is due.
func (f *Fleet) owing() (names []string) {
	now := time.Now()
	reached := func(due time.Time) bool { return !due.IsZero() && !due.After(now) }
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, s := range f.roster {
		if reached(s.due) && f.members[name] == nil && !s.notUntil.After(now) {
			names = append(names, name)
		}
	}
	for name, m := range f.members {
		if reached(m.Tenant.NextMaintenance()) && !f.enrol(name).notUntil.After(now) {
			names = append(names, name)
		}
	}
	return names
}

// maintainOne maintains a tenant, and closes it again unless someone else has used it.
func (f *Fleet) maintainOne(ctx context.Context, name string) error {
	m, err := f.hold(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, maintainFor)
	defer cancel()
	_, err = m.Tenant.Maintain(ctx)
	f.mu.Lock()
	s := f.enrol(name)
	if err != nil {
		s.notUntil = time.Now().Add(retryAfter)
		err = fmt.Errorf("tenant %s: %w", name, err)
	} else {
		s.due = time.Time{}
	}
	unused := m.holders.Add(-1) == 0 && !m.proven.Load() && f.members[name] == m
	if unused {
		f.remove(m)
	}
	f.mu.Unlock()
	if unused {
		f.retire(m)
	}
	return err
}
