package engine

import (
	"errors"
	"math/rand/v2"

	"cistern/snapshot/record"
)

// Version changes when a command's meaning does. A process runs another's batch
// only if their versions are equal.
const Version = 1

// DefaultMaxReply bounds a batch's replies when the caller sets no limit.
const DefaultMaxReply = 512 << 20

// MaxChange bounds the bytes of effects that one batch may make.
const MaxChange = 256 << 20

// Env is everything outside the data that a batch may depend on.
type Env struct {
	// Now is the batch's one time and Settled the latest that was committed, in Unix milliseconds.
	Now, Settled int64
	Rand         *rand.Rand
	ReadOnly     bool
	// Quota bounds the tenant's logical bytes; 0 is no bound. Eviction says what happens there.
	Quota    int64
	Eviction Eviction
	Notify   NotifyFlags
	// Pause, if set, is called often during a long script, so that the caller can let others run.
	Pause func()
}

// Batch is commands that are run together and committed together.
type Batch struct {
	// Commands holds each command's arguments, its name first. Nothing keeps them after the run.
	Commands [][]string
	// Atomic makes the batch a transaction: it runs only if every command can be
	// queued and no watched key has changed.
	Atomic  bool
	Watches []Watch
	// RESP3 selects the reply shapes of that protocol.
	RESP3 bool
	// MayWait lets a batch that is one blocking command ask to wait.
	MayWait bool
	// Waited marks the batch as a Wait's Retry.
	Waited bool
	// MaxReply bounds the bytes of all replies together; 0 is DefaultMaxReply.
	MaxReply int
	// Space is the space of the commands' keys. Only Cistern's own code sets it.
	Space record.Space
}

// resolve is Resolve, with pub/sub's plumbing for a batch in record.System.
func (b *Batch) resolve(args []string) (*Command, Reply) {
	if b.Space == record.System && len(args) > 0 && plumbing[args[0]] != nil {
		return plumbing[args[0]], Reply{}
	}
	return Resolve(args)
}

// Watch is a key as WATCH saw it: at the Seq and Now of a batch that ran then.
type Watch struct {
	Key string
	Seq uint64
	Now int64
}

// Engine runs batches on one tenant's data, one at a time.
type Engine struct{ call Call }

// New returns an engine for db.
func New(db *record.DB) *Engine { return &Engine{Call{db: db}} }

// batchRefusal is the panic that undoes a whole batch. No script can catch it.
type batchRefusal struct{ reply Reply }

// Run runs a batch into out, reusing its slices. The changes stay in the DB's
// log, unsealed. If the DB's Base fails, Run panics with a record.Failure.
func (e *Engine) Run(b *Batch, env *Env, out *Outcome) {
	out.Reset()
	c := e.begin(env, out)
	c.space, c.resp3, c.maxReply = b.Space, b.RESP3, b.MaxReply
	c.mayWait = b.MayWait && !b.Atomic && len(b.Commands) == 1
	c.waited = b.Waited
	if c.maxReply == 0 {
		c.maxReply = DefaultMaxReply
	}
	start := c.db.Mark()
	defer func() {
		if refusal := refusalOf(recover()); refusal != "" {
			c.db.Rollback(&start)
			*out = Outcome{Refusal: refusal, PinsTime: out.PinsTime}
		}
	}()
	if b.Atomic && !c.admit(b) {
		return
	}
	left, items, warmed := c.maxReply, 0, 0
	for i, args := range b.Commands {
		if i == warmed {
			warmed += c.warm(b.Commands[i:])
		}
		cmd, reply := b.resolve(args)
		note := Note{Command: cmd}
		if cmd != nil {
			reply, note.Wrote = c.exec(cmd, args)
		}
		bytes, count := weight(reply.Items)
		if left -= len(reply.Str) + bytes; left < 0 {
			panic(batchRefusal{errReplyTooLarge(c.maxReply)})
		}
		if items += count; items > MaxReplyItems {
			panic(batchRefusal{errTooManyItems(MaxReplyItems)})
		}
		out.Replies, out.Notes = append(out.Replies, reply), append(out.Notes, note)
	}
}

func (e *Engine) begin(env *Env, out *Outcome) *Call {
	c := &e.call
	c.Env, c.out, c.cmd, c.depth, c.space = *env, out, nil, 0, record.Keys
	c.scriptSteps = 0
	c.db.LimitChanges(MaxChange)
	return c
}

// refusalOf returns the error text for a panic that refuses a batch, and passes on any other.
func refusalOf(p any) string {
	switch p := p.(type) {
	case nil:
		return ""
	case batchRefusal:
		return p.reply.Str
	case failure:
		return p.reply.Str
	case record.Failure:
		if errors.Is(p.Err, record.ErrTooLarge) {
			return Errorf("ERR the batch changes more than the limit of %d bytes; send less at a time", MaxChange).Str
		}
	}
	panic(p)
}

// admit checks a transaction's commands and watches before any of it runs.
func (c *Call) admit(b *Batch) bool {
	for _, args := range b.Commands {
		cmd, why := Resolve(args)
		if cmd != nil {
			why = c.denial(cmd)
		}
		if why.Kind == KindError {
			fail(Error(ErrExecAbort.Str + " " + why.Str))
		}
	}
	for _, w := range b.Watches {
		e := c.db.Lookup(c.space, w.Key)
		lapsed := func(deadline int64) bool { return deadline >= w.Now && c.expired(deadline) }
		if e.ChangedAfter(w.Seq) || lapsed(e.Expiry()) || lapsed(e.Due()) {
			c.out.Aborted = true
			return false
		}
	}
	return true
}

// denial returns the error for a command that this caller may not run, or else Nil.
func (c *Call) denial(cmd *Command) Reply {
	switch {
	case c.ReadOnly && cmd.Flags&(Write|Enumerates) != 0:
		return ErrNoPermission(cmd.Name)
	case cmd.Run == nil:
		return Errorf("ERR the '%s' command needs a Redis connection of its own, and cannot be part of a batch", cmd.Name)
	}
	return Nil
}

// exec runs one resolved command, for a batch or for a script, and reports
// whether it wrote. Entries looked up before it are no longer good after it.
func (c *Call) exec(cmd *Command, args []string) (reply Reply, wrote bool) {
	if why := c.denial(cmd); why.Kind == KindError {
		return why, false
	}
	start, used, outer := c.db.Mark(), c.db.Totals().Used(), c.cmd
	c.cmd = cmd
	c.depth++
	defer func() {
		c.cmd = outer
		c.depth--
		switch p := recover().(type) {
		case nil:
		case failure:
			c.db.Rollback(&start)
			reply = p.reply
		default:
			panic(p)
		}
		c.db.Trim()
	}()
	reply = cmd.Run(c, args)
	if cmd.Flags&(Write|Scripted) == 0 || !c.db.ChangedSince(&start) {
		return reply, false
	}
	if now := c.db.Totals().Used(); cmd.Flags&Grows != 0 && c.Quota > 0 && now > c.Quota && now > used {
		c.makeRoom(cmd.KeysOf(args))
	}
	return reply, true
}

// Prefetch loads, side by side, the keys that batches name, and then the pages
// of the members that they name, and then those that these lead to. Whatever
// else they need loads on demand.
func (e *Engine) Prefetch(batches []*Batch, also []record.Addr) {
	db := e.call.db
	each := func(visit func(*Batch, *Command, []string)) {
		for _, b := range batches {
			for _, args := range b.Commands {
				if cmd, _ := b.resolve(args); cmd != nil {
					visit(b, cmd, args)
				}
			}
		}
	}
	addrs := also
	each(func(b *Batch, cmd *Command, args []string) {
		for _, key := range cmd.KeysOf(args) {
			addrs = db.Missing(addrs, b.Space, key)
		}
		if cmd.Code != nil {
			addrs = db.Missing(addrs, record.Code, cmd.Code(args))
		}
		for _, key := range cmd.Hidden {
			addrs = db.Missing(addrs, record.System, key)
		}
	})
	db.Prefetch(addrs)
	addrs = nil
	var later []func()
	each(func(b *Batch, cmd *Command, args []string) {
		if cmd.Pages != nil {
			if e := db.Lookup(b.Space, args[cmd.Keys.First]); e.Tree(0).Paged() {
				later = append(later, func() { addrs = cmd.Pages(addrs, e, args) })
			}
		}
		for _, member := range cmd.Members.appendTo(nil, args) {
			addrs = db.Lookup(b.Space, args[cmd.Keys.First]).Tree(0).Missing(addrs, member)
		}
	})
	db.Prefetch(addrs)
	addrs = nil
	for _, hint := range later {
		hint()
	}
	db.Prefetch(addrs)
}

// Expire removes whatever has expired of the keys at addrs.
func (e *Engine) Expire(addrs []record.Addr, env *Env) {
	c := e.begin(env, &Outcome{})
	for _, a := range addrs {
		c.lookupIn(a.Space(), a.Key)
		c.db.Trim()
	}
}

// MayWrite reports whether any of b's commands could change data.
func (b *Batch) MayWrite() bool {
	for _, args := range b.Commands {
		if cmd, _ := b.resolve(args); cmd != nil && cmd.Flags&(Write|Scripted) != 0 {
			return true
		}
	}
	return false
}
