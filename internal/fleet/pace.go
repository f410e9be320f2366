package fleet

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"cistern/internal/pause"
	"cistern/internal/tenant"
)

// A tenant runs one round at a time, so a slow script takes one core at most.
// A flood of requests could take them all, since each is parsed and answered on
// its own goroutine. So each batch is charged an estimate of its processor time,
// and while a light tenant is active, the replies of one that is over its share
// are held back. Nothing is held back for a tenant that is alone, or among
// others as heavy. Wrong tokens are charged to one account of their own.
const (
	requestCost = 25 * time.Microsecond
	commandCost = time.Microsecond
	byteCost    = time.Nanosecond
	// itemBytes is what an element of a reply counts as.
	itemBytes = 100
	// shareDivisor makes a tenant's share this fraction of all cores.
	shareDivisor = 8
	// credit is how far a tenant may run ahead of its share.
	credit = 2 * time.Millisecond
	// activeFor is how long a light tenant counts as active after a batch.
	activeFor = 2 * time.Second
	// heavyFor is how long a tenant that outran its credit does not count as light.
	heavyFor = 100 * time.Millisecond
	maxHold  = time.Second
	// Holds end on a beat, so that the next requests share commits instead of making one each.
	beat = 2 * time.Millisecond
)

var cores = time.Duration(runtime.GOMAXPROCS(0))

// load is one account. Its times count from the fleet's start.
type load struct {
	mu sync.Mutex
	// paidAt is when its share will have covered what it has used.
	paidAt     time.Duration
	heavyUntil time.Duration
	// lightUntil is when it stops counting as a light tenant that is active.
	lightUntil atomic.Int64
	pacedUntil atomic.Int64
}

type pacing struct {
	wrongTokens load
	// light holds the last two accounts that were charged within their share, so
	// that any account can find the latest one other than itself.
	light [2]atomic.Pointer[load]
}

// account notes what the outcome of some requests says of the member, and charges for their batches. It may sleep.
func (m *Member) account(ctx context.Context, requests int, err error, bs ...*tenant.Batch) {
	f, l := m.fleet, &m.load
	if !f.options.Resident || len(bs) == 0 {
		return
	}
	switch {
	case err == nil:
		if now := f.ticks.Load(); m.usedAt.Load() != now || !m.proven.Load() {
			m.usedAt.Store(now)
			m.proven.Store(true)
		}
	case errors.Is(err, tenant.ErrWrongToken):
		l = &f.pacing.wrongTokens
	}
	if f.open.Load() == 1 {
		return
	}
	now := time.Since(f.started)
	if hold := f.pacing.charge(l, cost(requests, bs), now); hold > 0 {
		until := (now + hold + beat).Truncate(beat)
		l.pacedUntil.Store(int64(until + activeFor))
		pause.For(ctx, until-now)
	}
}

// IsPaced reports whether the tenant's replies have lately been held back.
func (m *Member) IsPaced() bool {
	until := m.load.pacedUntil.Load()
	return until != 0 && until > int64(time.Since(m.fleet.started))
}

func cost(requests int, bs []*tenant.Batch) time.Duration {
	commands, bytes := 0, 0
	for _, b := range bs {
		commands += len(b.Commands)
		for _, args := range b.Commands {
			for _, arg := range args {
				bytes += len(arg)
			}
		}
		for i := range b.Replies {
			bytes += len(b.Replies[i].Str) + len(b.Replies[i].Items)*itemBytes
		}
	}
	return time.Duration(requests)*requestCost + time.Duration(commands)*commandCost + time.Duration(bytes)*byteCost
}

// charge adds cost to an account, and returns how long to hold its reply. A batch
// waits only for those before it, so one large batch is never held.
func (p *pacing) charge(l *load, cost, now time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	owed := l.paidAt - now - credit
	switch {
	case owed > 0:
		l.heavyUntil = now + heavyFor
		l.lightUntil.Store(0)
		if !p.othersActive(l, now) {
			owed, l.paidAt = 0, now+credit
		}
	case now >= l.heavyUntil && l != &p.wrongTokens:
		l.lightUntil.Store(int64(now + activeFor))
		if last := p.light[0].Load(); last != l {
			p.light[1].Store(last)
			p.light[0].Store(l)
		}
	}
	l.paidAt = min(max(l.paidAt, now)+cost*shareDivisor/cores, now+credit+maxHold)
	return max(owed, 0)
}

func (p *pacing) othersActive(self *load, now time.Duration) bool {
	for i := range p.light {
		if l := p.light[i].Load(); l != nil && l != self && l.lightUntil.Load() > int64(now) {
			return true
		}
	}
	return false
}
