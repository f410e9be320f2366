package tenant

import (
	"time"

	"cistern/engine"
	"cistern/snapshot"
	"cistern/snapshot/wire"
)

// Batch is a request to a tenant, and its Result. It may be reused once Do has
// returned, which saves all allocation; its replies may refer to its arguments.
// With neither commands nor a procedure, it only checks its Auth.
type Batch struct {
	engine.Batch
	Auth Auth
	// Form is how the replies will be sent. A batch whose replies could not be is refused before it commits.
	Form Form
	// IdempotencyKey makes a repeat of the batch, within IdempotencyLifetime, give the first one's replies.
	IdempotencyKey string
	// Unmetered keeps the batch's writes out of the head's tallies.
	Unmetered bool
	// Procedure, if set, is run with Arg instead of Commands.
	Procedure *Procedure
	Arg       string

	// A batch that only reads may be answered from a head as old as the tenant
	// allows, or MaxStaleness if LimitStaleness is set, that has reached MinSeq.
	LimitStaleness bool
	MaxStaleness   time.Duration
	MinSeq         uint64

	// With MayWait: WaitUntil, if set, ends a wait as the command's own time-out
	// would, and OnWait, if set, is called once if the command has to wait.
	WaitUntil time.Time
	OnWait    func()

	Result

	retry [][]string // replaces Commands once the batch has waited
	call  call
}

// Result is what became of a batch.
type Result struct {
	engine.Outcome
	// Seq is the sequence number that the batch saw or made, and Now its time.
	Seq uint64
	Now int64
	// ReadOnly is set if the batch's authority could not write.
	ReadOnly bool
	// Replayed is set if the replies are those stored under the IdempotencyKey.
	Replayed bool
	// Value is a procedure's result.
	Value string
	// Requests are those that this process made during the batch's round.
	Requests snapshot.Requests
	Err      error
}

// reset empties r, keeping the room in its slices.
func (r *Result) reset(err error) {
	r.Reset()
	*r = Result{Outcome: r.Outcome, Err: err}
}

// toRun returns what the engine should run.
func (b *Batch) toRun() *engine.Batch {
	if b.retry == nil {
		return &b.Batch
	}
	again := b.Batch
	again.Commands, again.Waited = b.retry, true
	return &again
}

func (b *Batch) mayWrite() bool { return b.Procedure != nil || b.MayWrite() }

func codeStrings(c *wire.Coder, s *[]string) { wire.Slice(c, s, wire.String) }

// codeRequest is the layout of a batch in the inbox.
func codeRequest(c *wire.Coder, p **Batch) {
	if *p == nil {
		*p = new(Batch)
	}
	b, run := *p, (*p).toRun()
	wire.Slice(c, &run.Commands, codeStrings)
	wire.Bool(c, &b.Atomic)
	wire.Slice(c, &b.Watches, func(c *wire.Coder, w *engine.Watch) {
		wire.String(c, &w.Key)
		wire.Uint(c, &w.Seq)
		wire.Int(c, &w.Now)
	})
	wire.Bool(c, &b.RESP3)
	wire.Bool(c, &b.MayWait)
	wire.Bool(c, &run.Waited)
	wire.Int(c, &b.MaxReply)
	wire.Uint(c, &b.Space)
	b.Auth.code(c)
	wire.Uint(c, &b.Form)
	wire.String(c, &b.IdempotencyKey)
	wire.Bool(c, &b.Unmetered)
	var name string
	if b.Procedure != nil {
		name = b.Procedure.name
	}
	if wire.String(c, &name); name != "" {
		b.Procedure = procedures[name]
		c.Require(b.Procedure != nil)
		wire.String(c, &b.Arg)
	}
}

// code is the layout of a result in a receipt. Notes lose their commands.
func (r *Result) code(c *wire.Coder) {
	codeError(c, &r.Err)
	wire.Slice(c, &r.Replies, engine.CodeReply)
	wire.Slice(c, &r.Notes, func(c *wire.Coder, n *engine.Note) { wire.Bool(c, &n.Wrote) })
	wire.Bool(c, &r.Aborted)
	wire.Int(c, &r.Hits)
	wire.Int(c, &r.Misses)
	wire.Uint(c, &r.Seq)
	wire.Int(c, &r.Now)
	wire.Bool(c, &r.ReadOnly)
	wire.Bool(c, &r.Replayed)
	wire.String(c, &r.Value)
	waits := r.Wait != nil
	if wire.Bool(c, &waits); waits {
		if r.Wait == nil {
			r.Wait = new(engine.Wait)
		}
		codeStrings(c, &r.Wait.Keys)
		wire.Int(c, &r.Wait.Timeout)
		codeStrings(c, &r.Wait.Retry)
		wire.Int(c, &r.Wait.Recheck)
	}
}
