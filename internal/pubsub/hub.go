// Package pubsub is one process's side of a tenant's publish and subscribe.
//
// PUBLISH is an ordinary command, which appends to a short log in the tenant's
// data. A Hub follows that log with one blocking read, however many
// subscriptions it has, and hands each message to those that want it. It also
// keeps one entry in the tenant's registry, which gives its count of
// subscriptions to each topic under a lease. The registry is how PUBLISH counts
// its receivers, and how it knows that a message is not worth storing.
//
// Subscribing commits the new count, and the subscription gets exactly the
// messages committed after that, in the log's order. A hub with no subscription
// has no goroutine and makes no request.
package pubsub

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"cistern/engine"
	"cistern/internal/pause"
	"cistern/internal/tenant"
	"cistern/snapshot/record"
)

const (
	// DefaultLease is how long a dead or frozen process goes on being counted.
	// A live one renews its lease, with one write, three times in that time.
	DefaultLease = 45 * time.Second
	// tick is how often a hub looks for revoked tokens and unsent counts, and retries a failed read.
	tick = 500 * time.Millisecond
)

// Options configure a Hub.
type Options struct {
	Lease time.Duration // 0 is DefaultLease
}

// Hub serves one tenant's subscriptions in this process. It is safe for concurrent use.
type Hub struct {
	tenant  *tenant.Tenant
	process uint64
	lease   time.Duration
	// registering is held for the length of a registration; those who wait for it share the next.
	registering chan struct{}

	mu sync.Mutex
	// byAuth holds the subscriptions whose token has been accepted and that have not ended.
	byAuth    map[tenant.Auth]map[*Subscription]struct{}
	topics    map[engine.Topic]*topic
	patterns  map[*topic]*engine.Glob
	nameBytes int // of all topics
	listening int // pairs of a subscription and a topic
	cursor    uint64
	registration
	stop   context.CancelFunc // set while the goroutines run
	closed bool
}

// topic is this process's interest in one topic.
type topic struct {
	engine.Topic
	// listeners gives each one the ID after which its messages begin.
	listeners map[*Subscription]uint64
	// lingers is until when a subscriber that has left may come back and resume.
	lingers time.Time
}

// New returns a hub for a tenant. It makes no request.
func New(t *tenant.Tenant, o Options) *Hub {
	return &Hub{
		tenant: t, process: rand.Uint64(), lease: cmp.Or(o.Lease, DefaultLease),
		registering: make(chan struct{}, 1),
		byAuth:      map[tenant.Auth]map[*Subscription]struct{}{},
		topics:      map[engine.Topic]*topic{},
		patterns:    map[*topic]*engine.Glob{},
	}
}

// Close ends every subscription with ErrClosed and, if there were any, tells the
// registry within ctx. Call it before closing the tenant.
func (h *Hub) Close(ctx context.Context) {
	h.mu.Lock()
	h.closed = true
	for s := range h.subscriptions {
		s.end(ErrClosed)
	}
	h.mu.Unlock()
	_, _ = h.register(ctx) // failing that, the lease runs out
}

// subscriptions yields those in byAuth. The caller holds mu.
func (h *Hub) subscriptions(yield func(*Subscription) bool) {
	for _, holders := range h.byAuth {
		for s := range holders {
			if !yield(s) {
				return
			}
		}
	}
}

// start has the goroutines follow the log from an ID, unless they are running or
// nobody listens. The caller holds mu.
func (h *Hub) start(from uint64) {
	if h.listening > 0 && h.stop == nil {
		var ctx context.Context
		ctx, h.stop = context.WithCancel(context.Background())
		h.cursor = from
		go h.follow(ctx)
		go h.keep(ctx)
	}
}

// follow delivers messages as they are committed.
func (h *Hub) follow(ctx context.Context) {
	for ctx.Err() == nil {
		if err := h.advance(ctx, true); err != nil {
			pause.For(ctx, tick)
		}
	}
}

// keep renews the lease, sends counts that could not be sent, and notices revocations.
func (h *Hub) keep(ctx context.Context) {
	for pause.For(ctx, min(tick, h.lease/3)) {
		h.mu.Lock()
		h.expel()
		if time.Since(h.renewed) >= h.lease/3 {
			h.version++
		}
		h.mu.Unlock()
		_, _ = h.register(ctx) // tried again on the next tick
	}
}

// advance reads the log from the cursor and delivers what it finds.
func (h *Hub) advance(ctx context.Context, wait bool) error {
	h.mu.Lock()
	after := h.cursor
	h.mu.Unlock()
	messages, last, err := h.read(ctx, after, wait)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.expel()
	if err != nil || after != h.cursor && last <= h.cursor {
		return err
	}
	// The log is behind the cursor only if the tenant was deleted and made anew.
	if first := last + 1 - uint64(len(messages)); first > h.cursor+1 || last < h.cursor {
		for s := range h.subscriptions {
			s.lost(min(first-1, last))
		}
	}
	for i := range messages {
		if m := &messages[i]; m.ID > h.cursor {
			h.match(m, func(t *topic) {
				for s, since := range t.listeners {
					if m.ID > since {
						s.push(Message{m, &t.Topic})
					}
				}
			})
		}
	}
	h.cursor = last
	return nil
}

// match visits the topics that m belongs to. The caller holds mu.
func (h *Hub) match(m *engine.Message, visit func(*topic)) {
	if t := h.topics[m.Topic]; t != nil {
		visit(t)
	}
	if m.Kind == engine.Channel && !m.Gap {
		for t, glob := range h.patterns {
			if glob.Match(m.Name) {
				visit(t)
			}
		}
	}
}

func (h *Hub) read(ctx context.Context, after uint64, wait bool) ([]engine.Message, uint64, error) {
	reply, err := h.plumb(ctx, engine.MessagesAfter(after), wait)
	if err != nil {
		return nil, 0, err
	}
	messages, last := engine.ParseMessages(reply)
	return messages, last, nil
}

// plumb runs one of the engine's plumbing commands on current data.
func (h *Hub) plumb(ctx context.Context, command []string, wait bool) (engine.Reply, error) {
	b := tenant.Batch{
		Batch: engine.Batch{Commands: [][]string{command}, Space: record.System, MayWait: wait},
		Auth:  tenant.Trusted, Unmetered: true, LimitStaleness: true,
	}
	if err := h.tenant.Do(ctx, &b); err != nil {
		return engine.Nil, err
	}
	if b.Replies[0].Kind == engine.KindError {
		return engine.Nil, errors.New(b.Replies[0].Str)
	}
	return b.Replies[0], nil
}

// expel ends the subscriptions whose token the cached head refuses. That head is
// never older than a message that has been read. The caller holds mu.
func (h *Hub) expel() {
	head, exists := h.tenant.Cached()
	for auth, holders := range h.byAuth {
		if !exists || !auth.Admitted(&head) {
			for s := range holders {
				s.end(tenant.ErrWrongToken)
			}
		}
	}
}
