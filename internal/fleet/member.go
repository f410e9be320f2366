package fleet

import (
	"context"
	"strings"
	"sync/atomic"

	"cistern/internal/pubsub"
	"cistern/internal/tenant"
	"cistern/internal/usage"
)

// Member is an open tenant with the companions that live and die with it.
// Fronts send their clients' batches through its Do and DoAll.
type Member struct {
	Tenant *tenant.Tenant
	Hub    *pubsub.Hub
	Meter  *usage.Meter

	fleet   *Fleet
	holders atomic.Int64 // raised only under the fleet's lock
	usedAt  atomic.Int64 // the fleet's tick at the last batch with a good token
	proven  atomic.Bool  // there has been such a batch
	load    load
}

// newMember runs under the fleet's lock, so it must make no request.
func (f *Fleet) newMember(name string) (*Member, error) {
	m := &Member{fleet: f}
	var err error
	// The name may be part of a request's buffer.
	m.Meter, err = usage.Open(f.root, strings.Clone(name), tenant.Options{
		Budget: f.options.Budget, Resident: f.options.Resident, Logger: f.options.Logger,
	}, f.options.Usage)
	if err != nil {
		return nil, err
	}
	m.Tenant = m.Meter.Tenant
	m.Hub = pubsub.New(m.Tenant, pubsub.Options{})
	return m, nil
}

// Do is the tenant's Do, for a client's batch. It may hold the answer back, to pace a flood.
func (m *Member) Do(ctx context.Context, b *tenant.Batch) error {
	err := m.Meter.Do(ctx, b)
	m.account(ctx, 1, err, b)
	return err
}

// DoAll is the tenant's DoAll, for a client's batches, paced as Do is.
func (m *Member) DoAll(ctx context.Context, bs ...*tenant.Batch) error {
	err := m.Tenant.DoAll(ctx, bs...)
	m.account(ctx, 1, err, bs...)
	return err
}

// DoGathered is the tenant's DoGathered, for the batches of clients that have shown good tokens.
// All are charged to the tenant: a wrong token among them must not make the rest wait for strangers.
func (m *Member) DoGathered(bs []*tenant.Batch) {
	m.Tenant.DoGathered(bs)
	m.account(context.Background(), len(bs), nil, bs...)
}

// flush stores what the companions hold only in memory.
func (m *Member) flush(ctx context.Context) {
	m.Hub.Close(ctx)
	if err := m.Meter.Shutdown(ctx); err != nil {
		m.fleet.options.Logger.Warn("the last minute's reads may not have been metered", "tenant", m.Tenant.Name(), "error", err)
	}
}

func (m *Member) close() {
	m.Tenant.Close()
}

// Release ends one Acquire. The member must not be used after it.
func (m *Member) Release() {
	f := m.fleet
	m.holders.Add(-1)
	if f.open.Load() > 1 && f.options.Budget.Exceeded() {
		select {
		case f.crowded <- struct{}{}:
		default:
		}
	}
}

// worth orders idle members: those that never saw a good token go first, then the longest unused.
func (m *Member) worth() int64 {
	if !m.proven.Load() {
		return -1
	}
	return m.usedAt.Load()
}
