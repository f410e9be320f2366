package tenant

import (
	"errors"
	"runtime"
	"slices"

	"cistern/engine"
	"cistern/internal/pause"
	"cistern/snapshot"
	"cistern/snapshot/record"
)

// attempt is one execution of batches on one head.
type attempt struct {
	draft   snapshot.Draft
	env     engine.Env
	changed bool // there is something to commit
	served  int  // other writers' rounds
	// ahead is the batches that are being executed, for prefetching.
	ahead   []*Batch
	foresee func(record.Addr)
	singles [][]string // for warm
	// wrote counts the attempt's write commands by their ID.
	wrote   []int64
	writers []*engine.Command
	// receipts are those of the rounds in this attempt.
	receipts []snapshot.Receipt
}

// execute starts an attempt from the cached head, and runs batches in it.
func (t *Tenant) execute(now moment, batches []*Batch) error {
	a := &t.round.attempt
	t.state.Abandon()
	t.state.Begin(&a.draft)
	a.changed, a.served, a.receipts = false, 0, a.receipts[:0]
	for _, cmd := range a.writers {
		a.wrote[cmd.ID] = 0
	}
	a.writers = a.writers[:0]
	settled := a.draft.Time
	if !t.frozen {
		a.draft.Time = max(settled, now.wall.Add(-t.clock.skew).UnixMilli())
	}
	a.env = engine.Env{Now: a.draft.Time, Settled: settled, Rand: t.rand}
	if t.options.Resident {
		a.env.Pause = yieldCore
	}
	return t.executeMore(batches)
}

// yieldCore lets other goroutines run, and other threads.
func yieldCore() {
	runtime.Gosched()
	pause.Thread()
}

// executeMore runs further batches in the attempt. It fails only if the store does.
func (t *Tenant) executeMore(batches []*Batch) error {
	t.lookAhead(batches)
	defer t.state.Foresee(nil)
	for i, b := range batches {
		if i%record.WarmRun == 0 {
			t.warm(batches[i:min(i+record.WarmRun, len(batches))])
		}
		if err := t.executeBatch(b); err != nil {
			return err
		}
	}
	return nil
}

// warm does for batches of one command what the engine does within a longer one.
func (t *Tenant) warm(batches []*Batch) {
	a := &t.round.attempt
	for _, b := range batches {
		if len(batches) > 1 && len(b.Commands) == 1 && b.Auth.Admitted(&a.draft.Head) {
			a.singles = append(a.singles, b.Commands[0])
		}
	}
	t.engine.Warm(a.singles)
	clear(a.singles)
	a.singles = a.singles[:0]
}

// lookAhead has the first fetch for any of batches fetch for them all.
func (t *Tenant) lookAhead(batches []*Batch) {
	a := &t.round.attempt
	if a.ahead = batches; a.foresee == nil {
		a.foresee = t.prefetch
	}
	t.state.Foresee(a.foresee)
}

func (t *Tenant) prefetch(missed record.Addr) {
	addrs := []record.Addr{missed}
	var batches []*engine.Batch
	for _, b := range t.round.ahead {
		if _, ok := b.Auth.check(&t.round.draft.Head); !ok {
			continue
		}
		if batches = append(batches, b.toRun()); b.IdempotencyKey != "" {
			addrs = t.state.DB.Missing(addrs, record.System, idempotencyRecord(b))
		}
	}
	// Damage under one batch's keys must fail only that batch, when it gets there.
	var err error
	func() {
		defer snapshot.Catch(&err)
		t.engine.Prefetch(batches, addrs)
	}()
	if err != nil && !isDamage(err) {
		panic(record.Failure{Err: err})
	}
}

func isDamage(err error) bool {
	return errors.Is(err, record.ErrCorrupt) || errors.Is(err, snapshot.ErrNewerFormat)
}

// executeBatch runs one batch. Whatever goes wrong with that batch alone, a panic included, undoes it and is its Err.
func (t *Tenant) executeBatch(b *Batch) (storeErr error) {
	a, db := &t.round.attempt, t.state.DB
	start := db.Mark()
	defer func() {
		switch p := recover().(type) {
		case nil:
		case record.Failure:
			if b.Err = p.Err; !isDamage(p.Err) && !errors.Is(p.Err, record.ErrTooLarge) {
				storeErr = p.Err
			}
		default:
			b.Err = t.bug(p)
		}
		a.changed = a.changed || b.PinsTime
		if b.Err != nil {
			db.Rollback(&start)
			b.reset(notApplied(b.Err))
		} else if db.ChangedSince(&start) {
			a.changed = true
			a.tally(b)
			t.writes++
		}
		db.Seal()
		b.Seq, b.Now, b.ReadOnly = db.Totals().Seq, a.env.Now, a.env.ReadOnly
	}()
	b.reset(nil)
	b.Err = t.dispatch(b)
	return nil
}

func (t *Tenant) dispatch(b *Batch) error {
	a := &t.round.attempt
	h := &a.draft.Head
	exists := h.Created != 0 && !h.Deleted
	readOnly, known := b.Auth.check(h)
	if !known || !exists && (b.Procedure == nil || !b.Procedure.needsNoTenant) {
		return refusalOf(b, exists)
	}
	a.env.ReadOnly, a.env.Quota = readOnly, h.Settings.Quota
	a.env.Eviction, a.env.Notify = engine.Eviction(h.Settings.Eviction), engine.NotifyFlags(h.Settings.Notify)
	if b.Procedure != nil {
		return t.runProcedure(b)
	}
	if b.IdempotencyKey != "" && !readOnly && b.MayWrite() {
		return t.runOnce(b)
	}
	return t.runCommands(b)
}

// refusalOf is the error for a batch that may not run.
func refusalOf(b *Batch, tenantExists bool) error {
	switch {
	case tenantExists:
		return ErrWrongToken
	case b.Auth.trusted:
		return ErrNoTenant
	}
	return errHiddenTenant
}

func (t *Tenant) runCommands(b *Batch) error {
	if t.engine.Run(b.toRun(), &t.round.env, &b.Outcome); b.Refusal != "" {
		return &Error{class: classRefused, text: b.Refusal}
	}
	return b.Form.check(b.Replies, b.MaxReply)
}

func (a *attempt) tally(b *Batch) {
	if b.Unmetered {
		return
	}
	for _, note := range b.Notes {
		if !note.Wrote {
			continue
		}
		if a.wrote == nil {
			a.wrote = make([]int64, len(engine.Commands()))
		}
		if a.wrote[note.Command.ID]++; a.wrote[note.Command.ID] == 1 {
			a.writers = append(a.writers, note.Command)
		}
	}
}

// maxTallies bounds the head when nothing collects them; past it, the oldest minutes are counted together.
const maxTallies = 32

// addTallies adds the attempt's writes to the draft's count for its minute.
func (a *attempt) addTallies() {
	if len(a.writers) == 0 {
		return
	}
	tallies, minute := slices.Clone(a.draft.Tallies), a.draft.Time/60_000
	if len(tallies) == 0 || tallies[len(tallies)-1].Minute != minute {
		tallies = append(tallies, snapshot.Tally{Minute: minute})
	}
	add := func(to *snapshot.Tally, counts []snapshot.Count) {
		to.Counts = slices.Clone(to.Counts)
		for _, c := range counts {
			if i := slices.IndexFunc(to.Counts, func(have snapshot.Count) bool { return have.Name == c.Name }); i >= 0 {
				to.Counts[i].N += c.N
			} else {
				to.Counts = append(to.Counts, c)
			}
		}
	}
	counts := make([]snapshot.Count, len(a.writers))
	for i, cmd := range a.writers {
		counts[i] = snapshot.Count{Name: cmd.Name, N: a.wrote[cmd.ID]}
	}
	add(&tallies[len(tallies)-1], counts)
	if len(tallies) > maxTallies {
		add(&tallies[1], tallies[0].Counts)
		tallies = tallies[1:]
	}
	a.draft.Tallies = tallies
}
