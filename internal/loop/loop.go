// Package loop serves a tenant's busy connections from one goroutine.
//
// A goroutine for each connection is simple, and can wait for anything. But on a
// local store a small request costs less than waking that goroutine twice, once
// for the request and once for its commit. So a connection that keeps sending
// such requests becomes a guest of its tenant's loop, which goes round in turns:
// read every guest that is ready, run all their batches as one round, answer them.
//
// A guest never waits. When it would have to, or has been idle for a while, it
// leaves, and its own goroutine carries on from where it stopped. So only speed
// depends on a loop, and without one (off Linux, under TLS, on a remote store)
// nothing else differs. A loop waits only for its own tenant, which runs one
// round at a time in any case.
package loop

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"cistern/internal/fleet"
	"cistern/internal/pause"
	"cistern/internal/tenant"
)

// Guest is a connection, as its front serves it within a loop. Its methods must not wait.
type Guest interface {
	// Receive reads what has arrived, and returns the batches to run for it. If the guest stays, Answer follows.
	Receive(Socket) (batches []*tenant.Batch, stays bool)
	// Answer writes the replies.
	Answer(Socket, Turn) (stays bool)
}

// Turn is a round that has run.
type Turn struct {
	Member *fleet.Member
	Began  time.Time
	Took   time.Duration
}

const (
	// maxTurnCommands bounds a turn, so that the first guests' answers come in good time.
	maxTurnCommands = 1 << 14
	// A guest that sends no batch for one to two times idleAfter leaves.
	idleAfter = time.Second
	// maxSpin bounds each wait for which a loop keeps its core.
	maxSpin = 200 * time.Microsecond
)

// loop is one tenant's. It ends when its last guest has left.
type loop struct {
	set    *Set
	name   string
	poller *poller

	mu    sync.Mutex
	seats map[Socket]*seat

	// The rest belongs to the loop's goroutine.
	ready, served []*seat
	batches       []*tenant.Batch
	commands      int
	guests        int // at the last poll
	// committed means that the last turn did, and hurried that the last wait was short.
	committed, hurried bool
	// patience is how long the next commit waits for one more guest.
	patience time.Duration
}

type seat struct {
	guest  Guest
	socket Socket
	ctx    context.Context
	// left gets nil, or the description of the guest's panic.
	left chan error
	// served means that it is part of the present turn, and active that it has had one since the last sweep.
	served, active bool
}

func (l *loop) run() {
	defer l.poller.close()
	for sweepAt := time.Now().Add(idleAfter); ; {
		l.gather(sweepAt)
		now := time.Now()
		if len(l.served) > 0 {
			l.turn(now)
		}
		if now.After(sweepAt) {
			if sweepAt = now.Add(idleAfter); l.sweep() {
				return
			}
		}
	}
}

// gather receives from the guests that are ready, waiting for the first until a deadline.
func (l *loop) gather(deadline time.Time) {
	start := time.Now()
	l.poll()
	// Sleeping, and being woken, costs both sides more than a short gap between requests does.
	for len(l.served) == 0 && l.hurried && time.Since(start) < maxSpin {
		pause.Thread() // a client on this machine may be waiting for this very core
		l.poll()
	}
	if len(l.served) == 0 {
		l.poller.wait(deadline)
		l.poll()
		l.hurried = len(l.served) > 0 && l.set.hasSpareCores()
	}
	// This also ends spinning on a core that others want: giving way to them takes long.
	l.hurried = l.hurried && time.Since(start) < maxSpin
	// A commit costs much the same whatever it holds, so it waits while more keep coming.
	for last := time.Now(); l.committed && len(l.served) < l.guests && l.commands < maxTurnCommands; {
		switch {
		case l.poll():
			last = time.Now()
		case time.Since(last) >= l.patience:
			return
		default:
			pause.Thread()
		}
	}
}

// poll receives from the guests that are ready now, and reports whether any was new to the turn.
func (l *loop) poll() (more bool) {
	sockets := l.poller.ready()
	l.mu.Lock()
	l.ready, l.guests = l.ready[:0], len(l.seats)
	for _, socket := range sockets {
		if s := l.seats[socket]; s != nil && !s.served {
			l.ready = append(l.ready, s)
		}
	}
	l.mu.Unlock()
	for _, s := range l.ready {
		if l.commands < maxTurnCommands {
			l.receive(s)
		}
	}
	clear(l.ready)
	return len(l.ready) > 0
}

func (l *loop) receive(s *seat) {
	defer l.guard(s)
	if s.ctx.Err() != nil {
		l.dismiss(s, nil)
		return
	}
	batches, stays := s.guest.Receive(s.socket)
	if !stays {
		l.dismiss(s, nil)
		return
	}
	for _, b := range batches {
		l.commands += len(b.Commands)
	}
	s.served, s.active = true, s.active || len(batches) > 0
	l.served, l.batches = append(l.served, s), append(l.batches, batches...)
}

// turn runs the batches that were gathered, and has them answered.
func (l *loop) turn(now time.Time) {
	m, err := l.set.fleet.Acquire(l.name)
	if err != nil {
		for _, b := range l.batches {
			b.Err = err
		}
	} else {
		defer m.Release()
		m.DoGathered(l.batches)
	}
	t := Turn{m, now, time.Since(now)}
	paced := m != nil && m.IsPaced()
	for _, s := range l.served {
		l.answer(s, t, paced)
	}
	l.committed = len(l.batches) > 0 && l.batches[0].Requests.Puts > 0
	// The slower the disk, the longer a straggler is worth waiting for. Pipelines are slow for their own sake.
	l.patience = min(t.Took*time.Duration(len(l.batches))/time.Duration(32*l.commands+1), maxSpin)
	clear(l.served)
	clear(l.batches)
	l.served, l.batches, l.commands = l.served[:0], l.batches[:0], 0
}

func (l *loop) answer(s *seat, t Turn, last bool) {
	defer l.guard(s)
	if s.served = false; !s.guest.Answer(s.socket, t) || last {
		l.dismiss(s, nil)
	}
}

// guard, when deferred, passes a guest's panic on to its own goroutine.
func (l *loop) guard(s *seat) {
	if p := recover(); p != nil {
		l.dismiss(s, fmt.Errorf("%v\n%s", p, debug.Stack()))
	}
}

func (l *loop) dismiss(s *seat, panicked error) {
	l.mu.Lock()
	delete(l.seats, s.socket)
	l.mu.Unlock()
	l.poller.remove(s.socket)
	s.left <- panicked
}

// sweep dismisses idle guests, and reports whether the loop has ended for want of any.
func (l *loop) sweep() (ended bool) {
	var idle []*seat
	l.mu.Lock()
	for _, s := range l.seats {
		if !s.active {
			idle = append(idle, s)
		}
		s.active = false
	}
	l.mu.Unlock()
	for _, s := range idle {
		l.dismiss(s, nil)
	}
	return l.set.endIfEmpty(l)
}
