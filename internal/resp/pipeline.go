package resp

import (
	"context"
	"errors"
	"slices"
	"time"

	"cistern/engine"
	"cistern/internal/fleet"
	"cistern/internal/tenant"
)

// pipeline is the requests that have been dispatched and not yet answered.
type pipeline struct {
	steps []step
	// batches are those of the steps, in order. Spare ones lie beyond its length.
	batches []*tenant.Batch
}

// step is a batch, whose replies are to come, or else one reply that is known.
type step struct {
	batch *tenant.Batch
	reply engine.Reply
	// For the statistics: the command that the reply or transaction answers, if
	// it counts as a call, and whether it was turned down before it ran.
	cmd      *engine.Command
	rejected bool
}

// keptBatches is how many batches a connection keeps for reuse.
const keptBatches = 64

// answer queues a command's reply behind those still to come.
func (c *conn) answer(cmd *engine.Command, r engine.Reply) {
	c.steps = append(c.steps, step{reply: r, cmd: cmd})
}

// reject queues the error of a command that did not run, which dooms a transaction.
func (c *conn) reject(cmd *engine.Command, why engine.Reply) {
	if c.tx.doomed = c.tx.open; c.tx.open && cmd != nil && cmd.Name == "exec" {
		c.endTransaction()
		why = engine.Error("EXECABORT Transaction discarded because of: " + why.Str[len("ERR "):])
	}
	c.steps = append(c.steps, step{reply: why, cmd: cmd, rejected: true})
}

// enqueue adds a data command to the pipeline.
func (c *conn) enqueue(args []string) {
	var b *tenant.Batch
	if n := len(c.steps); n > 0 {
		b = c.steps[n-1].batch
	}
	if b == nil || b.Atomic {
		b = c.newBatch(nil)
	}
	b.Commands = append(b.Commands, args)
}

// newBatch adds a step with an empty batch.
func (c *conn) newBatch(cmd *engine.Command) *tenant.Batch {
	n := len(c.batches)
	c.batches = slices.Grow(c.batches, 1)[:n+1]
	if c.batches[n] == nil {
		c.batches[n] = new(tenant.Batch)
	}
	b := c.batches[n]
	b.Auth, b.RESP3 = c.auth, c.profile.resp3
	c.steps = append(c.steps, step{batch: b, cmd: cmd})
	return b
}

// settle commits the pipeline's batches together, and encodes every step's reply.
func (c *conn) settle() {
	if len(c.batches) > 0 {
		c.complete(c.commit)
	} else if len(c.steps) > 0 {
		c.conclude(time.Now(), 0)
	}
}

// complete has the pipeline's batches run, and answers them.
// run reports whether it waited, so that its time is no latency.
func (c *conn) complete(run func(*fleet.Member) (waited bool)) {
	start := time.Now()
	m, err := c.server.fleet.Acquire(c.home.name)
	if err != nil {
		for _, b := range c.batches {
			if !c.ran {
				b.Err = err
			}
		}
		c.conclude(start, 0)
		return
	}
	defer m.Release()
	var took time.Duration
	if !run(m) {
		took = time.Since(start)
	}
	if !c.isSmall() {
		c.streak = 0
	}
	c.answerAll(m, start, took)
}

// answerAll concludes the pipeline's steps, and meters the answer if any was the tenant's.
func (c *conn) answerAll(m *fleet.Member, start time.Time, took time.Duration) {
	metered := len(c.batches) > 0 || !c.seated
	if c.conclude(start, took); metered {
		in, out := c.metered.advance(c)
		m.Meter.Served(took, in, out)
	}
}

func (c *conn) commit(m *fleet.Member) (waited bool) {
	if m.DoAll(context.Background(), c.batches...) != nil {
		c.splitRefused(m)
	}
	return false
}

// splitRefused runs the last batch's commands one by one if it was refused, and so not
// applied: commands that merely arrived together must not fail for their joint size.
func (c *conn) splitRefused(m *fleet.Member) {
	b := c.batches[len(c.batches)-1]
	if !errors.Is(b.Err, tenant.ErrRefused) || b.Atomic || len(b.Commands) == 1 {
		return
	}
	at := slices.IndexFunc(c.steps, func(s step) bool { return s.batch == b })
	commands, later := slices.Clone(b.Commands), slices.Clone(c.steps[at+1:])
	c.steps = c.steps[:at]
	c.conclude(time.Now(), 0)
	for i := 0; i < len(commands) && !c.broken; i++ {
		start := time.Now()
		c.enqueue(commands[i])
		_ = m.Do(context.Background(), c.batches[0]) // the batch keeps its error
		c.conclude(start, time.Since(start))
	}
	c.steps = append(c.steps, later...)
}

// conclude records and encodes steps whose batches have run, and forgets them.
func (c *conn) conclude(start time.Time, took time.Duration) {
	c.record(start, took)
	for i := range c.steps {
		switch b := c.steps[i].batch; {
		case b == nil:
			c.send(&c.steps[i].reply)
		case b.Atomic:
			reply := execReply(b)
			c.send(&reply)
		case b.Err != nil:
			reply := failure(b.Err)
			for range b.Commands {
				c.send(&reply)
			}
		default:
			for j := range b.Replies {
				c.send(&b.Replies[j])
			}
		}
	}
	for _, b := range c.batches {
		b.Recycle()
		b.Commands, b.Watches, b.Replies, b.Notes = emptied(b.Commands), emptied(b.Watches), emptied(b.Replies), emptied(b.Notes)
		b.Atomic, b.LimitStaleness, b.MayWait, b.OnWait = false, false, false, nil
	}
	if c.steps, c.batches = emptied(c.steps), c.batches[:0]; cap(c.batches) > keptBatches {
		c.batches = nil
	}
}
