package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"cistern/engine"
	"cistern/internal/tenant"
)

// session is what exec has in place of a connection. It gathers commands into
// batches, keeps the state of a transaction, and prints the replies in order.
type session struct {
	tenant *tenant.Tenant
	out    *bufio.Writer
	format func(*bufio.Writer, *engine.Reply)
	failed bool

	// waiting are the commands of the next batch, or of the open transaction.
	waiting [][]string
	inMulti bool
	watches []engine.Watch
}

func (s *session) show(replies ...engine.Reply) {
	for i := range replies {
		s.failed = s.failed || hasError(replies[i])
		s.format(s.out, &replies[i])
	}
}

func hasError(r engine.Reply) bool {
	return r.Kind == engine.KindError || slices.ContainsFunc(r.Items, hasError)
}

// send takes a command. Its reply is printed by the next flush at the latest.
func (s *session) send(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return nil
	}
	name := strings.ToLower(args[0])
	switch cmd := engine.Named(name); {
	case len(args) == 1 && (name == "multi" || name == "exec" || name == "discard" || name == "unwatch"), len(args) > 1 && name == "watch":
		if err := s.flush(ctx); err != nil {
			return err
		}
		return s.transact(ctx, name, args[1:])
	case s.inMulti:
		s.show(engine.Status("QUEUED"))
	case cmd != nil && cmd.Flags&engine.Blocking != 0:
		if err := s.flush(ctx); err != nil {
			return err
		}
		s.waiting = [][]string{args}
		return s.flush(ctx)
	}
	s.waiting = append(s.waiting, args)
	return nil
}

func (s *session) flush(ctx context.Context) error {
	if len(s.waiting) > 0 && !s.inMulti {
		b := tenant.Batch{Batch: engine.Batch{Commands: s.waiting, MayWait: len(s.waiting) == 1}, Auth: tenant.Trusted}
		s.waiting = nil
		if err := s.tenant.Do(ctx, &b); err != nil {
			return cmp.Or(s.out.Flush(), err)
		}
		s.show(b.Replies...)
	}
	return s.out.Flush()
}

// finish is the last flush.
func (s *session) finish(ctx context.Context) error {
	if err := s.flush(ctx); err != nil || !s.inMulti {
		return err
	}
	return errors.New("MULTI had no EXEC, so its commands were not run")
}

func (s *session) transact(ctx context.Context, name string, keys []string) error {
	switch {
	case s.inMulti && name == "multi":
		s.show(engine.Error("ERR MULTI calls can not be nested"))
		return nil
	case s.inMulti && name != "exec" && name != "discard":
		s.show(engine.Errorf("ERR %s inside MULTI is not allowed", strings.ToUpper(name)))
		return nil
	case !s.inMulti && (name == "exec" || name == "discard"):
		s.show(engine.Errorf("ERR %s without MULTI", strings.ToUpper(name)))
		return nil
	case name == "exec":
		return s.commit(ctx)
	case name == "multi":
		s.inMulti = true
	case name == "watch":
		b := tenant.Batch{Auth: tenant.Trusted, LimitStaleness: true}
		if err := s.tenant.Do(ctx, &b); err != nil {
			return err
		}
		for _, key := range keys {
			s.watches = append(s.watches, engine.Watch{Key: key, Seq: b.Seq, Now: b.Now})
		}
	default:
		s.waiting, s.inMulti, s.watches = nil, false, nil
	}
	s.show(engine.OK)
	return nil
}

func (s *session) commit(ctx context.Context) error {
	b := tenant.Batch{Batch: engine.Batch{Commands: s.waiting, Atomic: true, Watches: s.watches}, Auth: tenant.Trusted}
	s.waiting, s.inMulti, s.watches = nil, false, nil
	switch err := s.tenant.Do(ctx, &b); {
	case errors.Is(err, tenant.ErrRefused):
		s.show(engine.Error(err.Error()))
	case err != nil:
		return err
	case b.Aborted:
		s.show(engine.NilArray)
	default:
		s.show(engine.Array(b.Replies...))
	}
	return nil
}
