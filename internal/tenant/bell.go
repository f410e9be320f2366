package tenant

import (
	"strconv"
	"sync/atomic"
	"time"

	"cistern/engine"
	"cistern/snapshot/store"
)

// A writer that commits back to back never loses a race, so it would never learn
// that others are starving. They ring a bell, an object that holds the time, and
// it reads that object beside every few of its puts; after a ring, beside each for a while.

const bellName = "bell"

type bell struct {
	lastCommit, lastListened time.Time
	commits                  int // since it last listened
	// heard is the latest ring that a listener found, and heeded the latest that was acted on.
	heard  atomic.Int64
	heeded int64
	again  bool
}

func (t *Tenant) ringBell(deadline time.Time) {
	now := strconv.AppendInt(nil, t.clock.now().UnixMicro(), 10)
	_ = t.client.Put(deadline, bellName, now) // a writer that is not heard rings again
}

// listenForBell reads the bell beside the put that is about to be sent, if this writer is busy and has not lately.
func (t *Tenant) listenForBell(now moment) {
	const everyCommits, atMost = 4, 10 * time.Millisecond
	b, pace := &t.bell, t.pace()
	if now.monotonic.Sub(b.lastCommit) > 8*pace {
		b.commits = 0
	}
	recent := now.wall.Add(-2*engine.ClockSkew - defaultTimeout).UnixMicro()
	due := b.commits >= everyCommits || b.commits > 0 && b.heard.Load() > recent
	if !due || now.monotonic.Sub(b.lastListened) < atMost {
		return
	}
	b.commits, b.lastListened = 0, now.monotonic
	t.goroutines.Go(func() {
		body, _ := t.client.Get(time.Now().Add(defaultTimeout), bellName, store.Range{})
		if rung, err := strconv.ParseInt(string(body), 10, 64); err == nil && rung > recent {
			b.heard.Store(rung)
		}
	})
}

// rang reports a ring that has not been acted on. It reports one made since
// recent twice: the ringer's entry is sent beside it, and may land later.
func (b *bell) rang(recent time.Time) bool {
	heard, again := b.heard.Load(), b.again
	fresh := heard != b.heeded
	b.heeded, b.again = heard, fresh && heard > recent.UnixMicro()
	return fresh || again
}

func (b *bell) committed() {
	b.lastCommit = time.Now()
	b.commits++
}
