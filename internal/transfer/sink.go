package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/internal/transfer/piece"
	"cistern/snapshot/record"
)

const (
	// draftPrefix starts the names under which keys are built.
	draftPrefix = "cistern-import:"
	// draftLife is how long, in milliseconds, a draft outlives an import that was killed.
	draftLife = "900000"
	// smallValue is a weight under which values have no pages, and so share one draft.
	smallValue = 8 << 10
	// commitLimit bounds one commit, and attempts its tries when the store is busy.
	commitLimit = 5 * time.Minute
	attempts    = 5
)

// sink writes pieces to a tenant.
//
// A batch goes on after a command fails, so a key is published, by RENAME, in
// the batch that builds its draft only if one command does all the building:
// then a failure leaves nothing to rename. Other drafts wait for the next batch.
type sink struct {
	Importer
	ctx    context.Context
	prefix string
	// now is the time of the last commit.
	now int64
	// err is the first failure. After it, pieces are only reported.
	err error

	batch  tenant.Batch
	weight int
	owners []*job // of each command
	// ending are the jobs that the batch completes, and waiting the drafts that it leaves ready.
	ending, waiting []*job
	// open is the key of which more is to come.
	open   *job
	named  int64           // drafts so far
	drafts map[string]bool // that may exist

	total  int64
	report Report
}

// job is a key, script or library on its way in.
type job struct {
	Place
	draft   string
	expires int64
	// lapses is when all that is in the draft will have expired, and lapsedBy the same before this batch.
	lapses, lapsedBy int64
	// vanished means that the key expired before it was stored.
	vanished bool
	problem  string
}

func newSink(ctx context.Context, im Importer, total int64, omitted omissions) *sink {
	return &sink{
		Importer: im, ctx: ctx, prefix: draftPrefix + rand.Text()[:10] + ":", now: time.Now().UnixMilli(),
		batch: tenant.Batch{Auth: tenant.Trusted, Unmetered: true}, drafts: map[string]bool{}, total: total, report: Report{Omitted: omitted},
	}
}

func (s *sink) put(p *piece.Piece) {
	// A key that comes again must not be overtaken by its earlier draft.
	again := len(s.waiting) > 0 && s.waiting[len(s.waiting)-1].Key == p.Key
	if s.err == nil && (again || s.weight >= cmp.Or(s.batchWeight, committedTogether)) {
		s.err = s.flush()
	}
	if s.err == nil {
		s.weight += p.Weight()
		s.plan(p)
	} else if !p.More {
		s.miss(Miss{Place: Place{p.Key, p.Type, p.Line}})
	}
}

// finish stores what is left, given why the pieces ended, and removes the drafts that were never published.
func (s *sink) finish(err error) (Report, error) {
	if s.err == nil {
		s.err = s.flush()
	}
	for draft := range s.drafts {
		s.batch.Commands = append(s.batch.Commands, []string{"DEL", draft})
	}
	if len(s.drafts) > 0 && s.do() != nil {
		err = errors.Join(err, fmt.Errorf("any temporary keys named %s* could not be removed, and will expire in 15 minutes", s.prefix))
	}
	return s.report, errors.Join(s.err, err)
}

func (s *sink) add(j *job, commands ...[]string) {
	for _, args := range commands {
		s.batch.Commands, s.owners = append(s.batch.Commands, args), append(s.owners, j)
	}
}

func (s *sink) plan(p *piece.Piece) {
	j, first := s.open, s.open == nil
	if first {
		j = &job{Place: Place{Key: p.Key, Type: p.Type}}
	}
	if j.Line, j.expires, s.open = p.Line, p.Expires, nil; p.More {
		s.open = j
	}
	if j.vanished = !p.More && p.Expires != 0 && p.Expires < s.now; j.vanished {
		if s.ending = append(s.ending, j); !first {
			s.add(j, []string{"DEL", j.draft})
		}
		return
	}
	if args := direct(p); args != nil && first {
		s.add(j, args)
		s.ending = append(s.ending, j)
		return
	}
	atOnce := first && !p.More && takesOneCommand(p)
	switch {
	case atOnce && p.Weight() < smallValue:
		j.draft = s.prefix + "small"
		s.add(j, []string{"DEL", j.draft})
	case first:
		j.draft = s.nameBeside(string(p.Key))
	case len(s.owners) == 0:
		s.expect(j)
	}
	s.add(j, fill(j.draft, p, first)...)
	if j.lapses = max(j.lapses, lastDeadline(p)); atOnce {
		s.publish(j)
		return
	}
	s.drafts[j.draft] = true
	if s.add(j, []string{"PEXPIRE", j.draft, draftLife}); !p.More {
		s.waiting = append(s.waiting, j)
	}
}

// nameBeside returns a new name for a draft, in key's slot if it can. A value's
// pages stay where it was built, and are found sooner near their key.
func (s *sink) nameBeside(key string) string {
	s.named++
	name := s.prefix + itoa(s.named)
	for _, near := range []string{name + "{" + key + "}", name + ":" + key} {
		if len(near) <= engine.MaxKey && record.Slot(near) == record.Slot(key) {
			return near
		}
	}
	return name
}

// lastDeadline returns when the last of a piece's elements expires.
func lastDeadline(p *piece.Piece) (last int64) {
	if p.Type != piece.Hash {
		return math.MaxInt64
	}
	for _, f := range p.Fields {
		last = max(last, cmp.Or(f.Expires, math.MaxInt64))
	}
	return last
}

// expect checks that a draft from an earlier batch was not evicted or flushed since.
func (s *sink) expect(j *job) {
	j.lapsedBy = j.lapses
	s.add(j, []string{"RENAME", j.draft, j.draft}) // fails only if there is no such key
}

func (s *sink) publish(j *job) {
	if j.expires != 0 {
		s.add(j, []string{"PEXPIREAT", j.draft, itoa(j.expires)})
	} else if s.drafts[j.draft] { // it was given draftLife
		s.add(j, []string{"PERSIST", j.draft})
	}
	s.add(j, []string{"RENAME", j.draft, string(j.Key)})
	s.ending = append(s.ending, j)
}

// flush commits the batch, and then another that publishes its drafts.
func (s *sink) flush() error {
	refusal, err := s.commit(context.Cause(s.ctx))
	for _, j := range s.waiting {
		if j.problem == "" {
			s.publish(j)
		} else {
			s.ending = append(s.ending, j)
		}
	}
	s.waiting, s.weight = nil, 0
	second, errSecond := s.commit(err)
	s.Storing.tell(s.report.Keys+s.report.Expired, s.total)
	return cmp.Or(errSecond, refusal, second)
}

// commit runs the batch, unless there is a reason not to, and enters the outcome in the
// report. Refusal is the first command's error, and err means that the batch as a whole failed.
func (s *sink) commit(reason error) (refusal, err error) {
	if err = reason; err == nil && len(s.owners) > 0 {
		err = s.do()
	}
	for i := 0; i < len(s.owners) && err == nil; i++ {
		j := s.owners[i]
		if s.judge(j, s.batch.Commands[i], &s.batch.Replies[i]); j.problem != "" && refusal == nil {
			refusal = fmt.Errorf("%s was refused: %s", j.Place, j.problem)
		}
	}
	for _, j := range s.ending {
		switch {
		case err != nil:
			s.miss(Miss{j.Place, reason == nil && errors.Is(err, tenant.ErrUnknown)})
			continue
		case j.problem != "":
			if s.miss(Miss{Place: j.Place}); j.draft != "" {
				s.drafts[j.draft] = true
			}
			continue
		case j.vanished:
			s.report.Expired++
		default:
			s.report.add(j.Type)
		}
		delete(s.drafts, j.draft)
	}
	clear(s.batch.Commands)
	s.batch.Commands, s.owners, s.ending = s.batch.Commands[:0], s.owners[:0], s.ending[:0]
	return refusal, err
}

func (s *sink) miss(m Miss) {
	if m.Unsure {
		s.report.Unsure++
	} else {
		s.report.NotStored++
	}
	if s.Missed != nil {
		s.Missed(m)
	}
}

func (s *sink) do() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), commitLimit)
	defer cancel()
	for try := 1; ; try++ {
		err := s.Tenant.Do(ctx, &s.batch)
		if err == nil {
			s.now = s.batch.Now
		}
		if !errors.Is(err, tenant.ErrTryAgain) || try == attempts || ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Duration(try) * 50 * time.Millisecond)
	}
}

// judge notes what the reply to one of a job's commands means for it.
func (s *sink) judge(j *job, args []string, reply *engine.Reply) {
	switch {
	case j.problem != "", reply.Kind != engine.KindError:
	case args[0] != "RENAME" || reply.Str != "ERR no such key":
		j.problem = reply.Str
	case args[2] == j.draft && j.lapsedBy <= s.now: // only fields that have expired are missing
	case args[2] != j.draft && min(j.lapses, cmp.Or(j.expires, math.MaxInt64)) <= s.now:
		j.vanished = true
	default:
		j.problem = "its temporary key was evicted, deleted or left to expire before it was complete"
	}
}
