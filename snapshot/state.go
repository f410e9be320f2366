package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"cistern/snapshot/record"
	"cistern/snapshot/store"
)

// Tuning sets sizes that change what things cost and never what they mean. Zero takes the default.
type Tuning struct {
	TailBytes            int   // past which the tail is written out as a run
	BlockBytes           int   // of a block before compression
	StepBytes            int64 // of stored input to a step of a small merge
	PageItems, PageBytes int
	// NoHedging keeps a slow request from being repeated, so that requests can be counted exactly.
	NoHedging bool
}

// remoteTail keeps a head cheap to send whole, as S3 needs it.
const remoteTail = 64 << 10

func (c *Config) tuning(local bool) Tuning {
	t, tail, block, step := c.Tuning, remoteTail, 60<<10, int64(1<<20)
	switch {
	case !local && c.Background == nil:
		tail /= 2 // a round is usually one small batch, so sending the tail costs more than flushing it
	case local:
		// Only the change is written, and reading a block costs mostly its decoding.
		tail, block, step = int(min(max(c.Budget.total/64, remoteTail), 8<<20)), 16<<10, 2<<20
	}
	t.TailBytes, t.BlockBytes, t.StepBytes = cmp.Or(t.TailBytes, tail), cmp.Or(t.BlockBytes, block), cmp.Or(t.StepBytes, step)
	return t
}

// Config is what a State needs. All but Background must be set.
type Config struct {
	Budget *Budget
	Tuning Tuning
	// Rand is used only within the State's methods.
	Rand   *rand.Rand
	Logger *slog.Logger
	// Background, if set, moves upkeep from commits to goroutines. One calls it
	// when it has a job for the next commit to install.
	Background func()
}

// State is one process's copy of a tenant. It is not safe for concurrent use.
type State struct {
	// DB is the head's data, plus the changes of a draft.
	DB *record.DB

	client     *Client
	fetcher    fetcher
	tuning     Tuning
	rand       *rand.Rand
	logger     *slog.Logger
	background func()

	head      Head
	etag      string      // empty until a head is adopted
	committed record.Mark // the DB as the head has it
	runs      []openRun
	handles   map[ObjectID]*handle
	held      int64 // the memory last reported to the budget
	foresee   func(record.Addr)
	scratch   []byte
	bodies    []byte // of the records that the DB last loaded
	warmth    byte   // see record.Touch

	jobs       []*Job // running, or finished and not yet installed
	goroutines sync.WaitGroup
}

// NewState returns an empty State for the tenant at the root of s. It makes no request.
func NewState(s store.Store, c Config) *State {
	client := newClient(s, c.Rand.Uint64(), !c.Tuning.NoHedging)
	state := &State{
		client: client, fetcher: fetcher{client: client, budget: c.Budget}, handles: map[ObjectID]*handle{},
		tuning: c.tuning(client.local), rand: c.Rand, logger: c.Logger, background: c.Background,
	}
	db := record.NewDB((*base)(state))
	db.PageItems, db.PageBytes = cmp.Or(c.Tuning.PageItems, db.PageItems), cmp.Or(c.Tuning.PageBytes, db.PageBytes)
	db.LogRoom = 2 * state.tuning.TailBytes
	db.Allowance = func() int { return int(c.Budget.allowance(state.held)) }
	state.DB = db
	return state
}

// Client returns the tenant's part of the store.
func (s *State) Client() *Client { return s.client }

// Head returns the adopted head, which must not be changed, or nil if there is none.
func (s *State) Head() *Head {
	if s.etag == "" {
		return nil
	}
	return &s.head
}

// SetDeadline bounds the requests of the calls that follow, the DB's included.
func (s *State) SetDeadline(t time.Time) { s.fetcher.deadline = t }

// Foresee has the DB's next fetch call f instead, which prefetches that address with whatever else will be needed.
func (s *State) Foresee(f func(record.Addr)) { s.foresee = f }

// Interrupt makes requests fail from now on. Any goroutine may call it.
func (s *State) Interrupt() { s.client.cancel() }

// Close waits for background work and gives back the State's memory.
func (s *State) Close() {
	s.Interrupt()
	s.goroutines.Wait()
	s.discardJobs()
	s.setRuns(nil)
	s.fetcher.budget.report(s.held, 0)
	s.held = 0
}

// Settle trims the DB to its allowance and tells the budget what it holds.
func (s *State) Settle() {
	s.DB.Trim()
	if now := int64(s.DB.Memory()); now != s.held {
		s.fetcher.budget.report(s.held, now)
		s.held = now
	}
}

// Abandon undoes every change that the head does not have.
func (s *State) Abandon() { s.DB.Rollback(&s.committed) }

// Refresh abandons any changes and adopts the store's head. It returns the
// store's clock, or zero. A tenant that never existed is no error; it has no Head.
func (s *State) Refresh() (changed bool, date time.Time, err error) {
	s.Abandon()
	v, err := s.client.load(s.fetcher.deadline, s.etag)
	switch {
	case errors.Is(err, store.ErrNotFound) && s.etag == "":
		return false, v.Date, nil
	case errors.Is(err, store.ErrNotFound):
		return false, v.Date, corrupt("the head has vanished from the store")
	case err != nil || v.Unchanged:
		return false, v.Date, err
	}
	if err := s.read(v); err != nil {
		return false, v.Date, err
	}
	return true, v.Date, nil
}

// read adopts a head that another process wrote, at the cost of what changed.
func (s *State) read(v store.Version) error {
	log, old := s.DB.Log(), s.head
	if known := preambleLen + len(log); s.etag != "" && v.Keep <= known && known-v.Keep <= len(v.Body) &&
		(v.Keep > 0 || bytes.HasPrefix(v.Body, preamble)) {
		h, more, err := decodeAfter(old.Tail, v.Body[known-v.Keep:])
		if err == nil && h.Tail.Base == old.Tail.Base && h.follows(&old) {
			return s.catchUp(h, v.ETag, 0, more)
		}
	}
	object := v.Body
	if v.Keep > 0 {
		object = slices.Concat(slices.Concat(preamble, log)[:min(v.Keep, preambleLen+len(log))], v.Body)
	}
	h, tail, err := decodeHead(object)
	if err != nil {
		return err
	}
	return s.catchUp(h, v.ETag, len(log), tail)
}

// follows reports whether h descends from old, rather than from a store that was wiped or rewound.
func (h *Head) follows(old *Head) bool {
	return h.Created == old.Created && h.Totals.Seq > old.Totals.Seq
}

// catchUp adopts h, whose tail is the DB's log less its first drop bytes, plus more.
func (s *State) catchUp(h Head, etag string, drop int, more []byte) error {
	old, hydrated := s.head, s.DB.Hydrated()
	seen := old.Totals.Seq
	if drop > 0 {
		s.dropLog(drop)
	}
	if err := s.DB.Extend(more, seen); err != nil {
		s.dropLog(len(s.DB.Log()))
		s.DB.ForgetAll()
		s.adopt(&Head{}, "")
		return err
	}
	s.adopt(&h, etag)
	if hydrated && (!h.follows(&old) || h.Totals.Cleared != old.Totals.Cleared || h.Totals.Purged > seen ||
		h.Tail.Base > seen && !s.forgetChanged(seen)) {
		s.DB.ForgetAll()
	}
	return nil
}

func (s *State) dropLog(n int) {
	s.DB.DropLog(n, slices.ContainsFunc(s.jobs, func(j *Job) bool { return !j.IsMerge() && !j.finished() }))
}

// maxCatchUp bounds the stored bytes that are read to keep hydrated values.
// Past it, hydrating them again from the cached blocks is the cheaper way.
const maxCatchUp = 256 << 10

// forgetChanged forgets the values that runs say changed after seq, and reports whether it could tell.
func (s *State) forgetChanged(seq uint64) bool {
	newer := slices.DeleteFunc(slices.Clone(s.runs), func(r openRun) bool { return r.MaxSeq <= seq })
	var size int64
	for _, r := range newer {
		size += storedBytes([]Run{r.Run})
	}
	return size <= maxCatchUp && s.eachRecord(newer, func(r record.Record) {
		if r.Seq > seq {
			s.DB.Forget(r.Addr)
		}
	}) == nil
}

// eachRecord visits all records of some small runs, which it brings into the cache.
func (s *State) eachRecord(runs []openRun, visit func(record.Record)) (err error) {
	defer Catch(&err)
	refs, _ := window(&s.fetcher, runs, record.Addr{}, record.End, maxCatchUp+1)
	if !s.client.local {
		s.fetcher.warm(slices.Clone(refs), toRead)
	}
	for _, ref := range refs {
		b := s.fetcher.block(ref)
		for i := range b.orders {
			visit(b.record(i))
		}
	}
	return nil
}

// adopt makes h the State's head. The DB's log must already be its tail.
func (s *State) adopt(h *Head, etag string) {
	if len(h.Runs) != len(s.head.Runs) || len(h.Runs) > 0 && &h.Runs[0] != &s.head.Runs[0] {
		s.setRuns(h.Runs)
	}
	s.head, s.etag = *h, etag
	s.DB.SetTotals(h.Totals)
	s.committed = s.DB.Mark()
}

// open gives runs their handles, which are new unless the head or a job has them.
func (s *State) open(runs []Run) []openRun {
	opened := make([]openRun, len(runs))
	for i, r := range runs {
		opened[i] = openRun{r, make([]*handle, len(r.Segments)), newFences(len(r.Segments), func(i int) record.Addr { return r.Segments[i].First })}
		for k, segment := range r.Segments {
			if s.handles[segment.ID] == nil {
				s.handles[segment.ID] = newHandle(segment)
			}
			opened[i].handles[k] = s.handles[segment.ID]
		}
	}
	return opened
}

func (s *State) setRuns(runs []Run) {
	s.runs = s.open(runs)
	unwanted := s.handles
	s.handles = make(map[ObjectID]*handle, len(unwanted))
	for _, r := range s.runs {
		for _, h := range r.handles {
			s.handles[h.id] = h
			delete(unwanted, h.id)
		}
	}
	for _, h := range unwanted {
		s.fetcher.release(h)
	}
}
