package pubsub

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"cistern/engine"
)

// Limits on the topics of one tenant in one process.
const (
	MaxTopics    = 100_000
	MaxPatterns  = 10_000
	MaxNameBytes = 16 << 20
)

// registration is what a hub has told the registry and has still to tell it.
type registration struct {
	// changed holds the topics whose counts the registry may not have.
	changed map[engine.Topic]struct{}
	// version counts the reasons to register, and registered is the last that has been.
	version, registered uint64
	// last is the ID of the last message before that registration.
	last           uint64
	renewed, swept time.Time
}

// listen adds s to a topic's listeners, from no ID as yet. The caller holds mu.
func (h *Hub) listen(s *Subscription, key engine.Topic) (*topic, error) {
	t := h.topics[key]
	if t == nil {
		h.sweep(time.Now()) // with no listener left, nothing else would make room
		if err := h.admit(key); err != nil {
			return nil, err
		}
		t = &topic{Topic: engine.Topic{Kind: key.Kind, Name: strings.Clone(key.Name)}, listeners: map[*Subscription]uint64{}}
		h.topics[t.Topic] = t
		h.nameBytes += len(key.Name)
		if key.Kind == engine.Pattern {
			h.patterns[t] = engine.CompileGlob(t.Name)
		}
	}
	t.listeners[s], s.topics[t.Topic] = 0, t
	s.counts[key.Kind]++
	h.listening++
	h.change(t)
	return t, nil
}

func (h *Hub) admit(key engine.Topic) error {
	isPattern := key.Kind == engine.Pattern
	switch {
	case isPattern && len(key.Name) > engine.MaxChannelPattern:
		return limitError(fmt.Sprintf("pattern is longer than the limit of %d bytes", engine.MaxChannelPattern))
	case len(key.Name) > engine.MaxChannel:
		return limitError(fmt.Sprintf("channel is longer than the limit of %d bytes", engine.MaxChannel))
	case isPattern && len(h.patterns) >= MaxPatterns:
		return limitError(fmt.Sprintf("the tenant has reached its limit of %d patterns in this process", MaxPatterns))
	case len(h.topics) >= MaxTopics || h.nameBytes+len(key.Name) > MaxNameBytes:
		return limitError(fmt.Sprintf("the tenant has reached its limit of %d channels, or %d bytes of their names, in this process", MaxTopics, MaxNameBytes))
	}
	return nil
}

// leave undoes listen. The caller holds mu.
func (h *Hub) leave(s *Subscription, t *topic) {
	delete(t.listeners, s)
	delete(s.topics, t.Topic)
	s.counts[t.Kind]--
	if s.resumable {
		t.lingers = time.Now().Add(engine.Retention)
	}
	h.change(t)
	h.dropIfUnwanted(t, time.Now())
	if h.listening--; h.listening == 0 && h.stop != nil {
		h.stop()
		h.stop = nil
	}
}

// sweep drops the topics that have lingered long enough, unless it has lately.
func (h *Hub) sweep(now time.Time) {
	if now.Sub(h.swept) >= h.lease/3 {
		h.swept = now
		for _, t := range h.topics {
			h.dropIfUnwanted(t, now)
		}
	}
}

func (h *Hub) dropIfUnwanted(t *topic, now time.Time) {
	if len(t.listeners) == 0 && now.After(t.lingers) {
		delete(h.topics, t.Topic)
		delete(h.patterns, t)
		h.nameBytes -= len(t.Name)
		h.change(t)
	}
}

func (h *Hub) change(t *topic) {
	if h.changed == nil {
		h.changed = map[engine.Topic]struct{}{}
	}
	h.changed[t.Topic] = struct{}{}
	h.version++
}

// register commits every change made before the call, if another call has not,
// and returns the ID of the last message before they took effect.
func (h *Hub) register(ctx context.Context) (last uint64, err error) {
	h.mu.Lock()
	wanted := h.version
	h.mu.Unlock()
	select {
	case h.registering <- struct{}{}:
		defer func() { <-h.registering }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for complete := h.registered == 0; h.registered < wanted; complete = true {
		now := time.Now()
		news := h.news(complete, now)
		changed, version := h.changed, h.version
		h.changed = map[engine.Topic]struct{}{}
		h.mu.Unlock()
		reply, err := h.plumb(ctx, news.Command(), false)
		h.mu.Lock()
		if err != nil {
			maps.Copy(h.changed, changed)
			return 0, err
		}
		if reply.Kind == engine.KindInt {
			h.registered, h.last, h.renewed = version, uint64(reply.Int), now
			h.start(h.last)
		}
	}
	return h.last, nil
}

// news returns the counts that have changed, or all of them. The caller holds mu.
func (h *Hub) news(complete bool, now time.Time) *engine.Registration {
	h.sweep(now)
	if complete {
		for _, t := range h.topics {
			h.dropIfUnwanted(t, now)
			h.change(t)
		}
	}
	r := &engine.Registration{Process: h.process, Complete: complete, Counts: make(map[engine.Topic]int, len(h.changed))}
	if h.listening > 0 {
		r.Lease = h.lease
	}
	for key := range h.changed {
		r.Counts[key] = engine.Forget
		if t := h.topics[key]; t != nil {
			r.Counts[key] = len(t.listeners)
		}
	}
	return r
}
