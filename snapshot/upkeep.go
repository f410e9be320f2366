package snapshot

import (
	"errors"
	"slices"
	"time"
)

// Upkeep has two callers. Without Config.Background, commits run jobs as they
// earn credit for them, so nothing needs to happen between invocations. With
// it, goroutines run the same jobs, and commits only install them.

// backgroundTime bounds a job that no request is waiting for.
const backgroundTime = time.Minute

// mergeMargin is the time that a write keeps for itself rather than spend on merging.
const mergeMargin = 2 * time.Second

// flushesInBackground is true where a long tail is cheap, so it may grow while it is written out.
func (s *State) flushesInBackground() bool { return s.background != nil && s.client.local }

// policy is how writes merge. On a local store a run costs only a filter's test at
// each lookup, so where keys are few beside their bytes, more runs are the cheaper way.
func (s *State) policy(h *Head) policy {
	const bulkyKey = 512
	p := policy{tierBits: usualTierBits, slack: 4 * int64(s.tuning.TailBytes)}
	if live := h.Totals.Used(); s.client.local && live > bulkyKey*h.Totals.Keys {
		p.tierBits, p.slack = p.tierBits+1, p.slack+min(live, storedBytes(h.Runs))/2
	}
	return p
}

func (s *State) install(j *Job, d *Draft) bool {
	if !j.install(d) {
		return false
	}
	for _, h := range j.handles {
		s.handles[h.id] = h
	}
	if j.IsMerge() {
		d.Upkeep.Credit = max(d.Upkeep.Credit-1, 0)
	} else {
		// A record is rewritten several times on its way down, and steps must keep up.
		const rewrites = 8
		d.Upkeep.Credit += 1 + int(rewrites*storedBytes([]Run{{Segments: j.segments}})/s.tuning.StepBytes)
	}
	return true
}

// installJobs installs the finished jobs that still apply. They stay listed until a commit succeeds.
func (s *State) installJobs(d *Draft) {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *Job) bool {
		if !j.finished() {
			return false
		}
		if j.installed = s.install(j, d); !j.installed {
			s.discard(j)
		}
		return !j.installed
	})
}

func (s *State) discard(j *Job) {
	for _, h := range j.handles {
		if s.handles[h.id] != h {
			s.fetcher.release(h)
		}
	}
}

func (s *State) discardJobs() {
	for _, j := range s.jobs {
		if j.finished() {
			s.discard(j)
		}
	}
	s.jobs = nil
}

func (s *State) jobsRunning() bool {
	return slices.ContainsFunc(s.jobs, func(j *Job) bool { return !j.installed })
}

// HasFinishedJob reports whether a commit would have upkeep to install.
func (s *State) HasFinishedJob() bool {
	return slices.ContainsFunc(s.jobs, func(j *Job) bool { return j.finished() && j.err == nil })
}

// payMerges runs the merge steps that this commit owes. Failing at it does not fail the commit.
func (s *State) payMerges(d *Draft, flushed bool) {
	// A write that has flushed is slow enough: the next one takes the step, unless steps are falling behind.
	mayOwe := 0
	if flushed {
		mayOwe = 2
	}
	for len(d.Runs) > maxRuns || s.background == nil && d.Upkeep.Credit > mayOwe {
		if time.Until(s.fetcher.deadline) < mergeMargin {
			return
		}
		i := slices.IndexFunc(s.jobs, func(j *Job) bool { return j.IsMerge() && !j.installed })
		if i < 0 {
			at, n, ok := d.nextMerge(s.policy(&d.Head))
			if !ok {
				d.Upkeep.Credit = 0
				return
			}
			i, s.jobs = len(s.jobs), append(s.jobs, s.planStep(&d.Head, at, n))
			s.report("merge", s.jobs[i].Run(s.fetcher.deadline.Add(-mergeMargin/2)))
		}
		j := s.jobs[i]
		select {
		case <-j.done:
		case <-time.After(time.Until(s.fetcher.deadline) - mergeMargin):
		}
		if j.installed = j.finished() && s.install(j, d); !j.installed {
			d.Upkeep.Credit = 0
			return
		}
		mayOwe = 2
	}
}

// afterCommit drops the jobs that the new head has, collects if the commit
// raised the epoch for that, and starts what is owed in the background.
func (s *State) afterCommit(collect bool) {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *Job) bool { return j.installed })
	if s.background == nil {
		if collect {
			_, err := s.Collector().Collect(s.fetcher.deadline)
			s.report("collection", err)
		}
		return
	}
	if collect {
		c := s.Collector()
		s.goroutines.Go(func() {
			_, err := c.Collect(time.Now().Add(backgroundTime))
			s.report("collection", err)
		})
	}
	if s.head.Upkeep.Credit == 0 && s.head.Tail.Length <= s.tuning.TailBytes || s.head.owesCollection(8*s.tuning.StepBytes) && s.jobsRunning() {
		return // nothing is owed, or a collection is waiting for jobs to end: raising the epoch would waste them
	}
	if s.head.Tail.Length > s.tuning.TailBytes && !slices.ContainsFunc(s.jobs, func(j *Job) bool { return !j.IsMerge() }) {
		s.start(s.planFlush(&s.head, 0))
	}
	if slices.ContainsFunc(s.jobs, (*Job).IsMerge) {
		return
	}
	if at, n, ok := s.head.nextMerge(s.policy(&s.head)); ok {
		s.start(s.planStep(&s.head, at, n))
	} else {
		s.head.Upkeep.Credit = 0 // the next commit will say so
	}
}

func (s *State) start(j *Job) {
	s.jobs = append(s.jobs, j)
	// In a simulation, this keeps a job that needs no request from racing with its round, or with the other job.
	instant := time.Duration(len(s.jobs))
	s.goroutines.Go(func() {
		time.Sleep(instant)
		err := j.Run(time.Now().Add(backgroundTime))
		if s.report("merge", err); err == nil {
			s.background()
		}
	})
}

func (s *State) report(what string, err error) {
	// A missing input usually means that another process did the work first. Reads and checks tell damage.
	if err != nil && s.client.ctx.Err() == nil && !errors.Is(err, ErrGone) {
		s.logger.Warn("upkeep failed and will be tried again", "work", what, "error", err)
	}
}

// idle is how a tenant is merged when no write waits.
var idle = policy{tierBits: usualTierBits, slack: 4 << 10}

func (s *State) owesFlush() bool {
	return s.head.Tail.Length > min(remoteTail, s.tuning.TailBytes) || s.head.Tail.Length > 0 && s.head.hasShrunk(idle.slack)
}

// PlanJob returns the next job that an idle tenant owes, for the caller to Run
// and a commit to install, or nil. busy means that one is already under way.
func (s *State) PlanJob() (j *Job, busy bool) {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *Job) bool { return j.finished() && j.err != nil })
	if len(s.jobs) > 0 {
		return nil, true
	}
	if s.owesFlush() {
		j = s.planFlush(&s.head, 0)
	} else if at, n, ok := s.head.nextMerge(idle); ok {
		j = s.planStep(&s.head, at, n)
	} else {
		return nil, false
	}
	s.jobs = append(s.jobs, j)
	return j, false
}

// Owes reports whether PlanJob or a collection has anything to do.
func (s *State) Owes() bool {
	_, _, merge := s.head.nextMerge(idle)
	return merge || s.owesFlush() || s.head.Upkeep.Garbage > 0
}
