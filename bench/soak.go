//go:build linux

package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

const (
	soakSamples = 30
	soakKeys    = 100_000
	// Each kind of process has this many writers, and each writer a counter of its own.
	lastingWriters, restartedWriters, functionWriters = 8, 4, 2
)

// soaking is three kinds of process on one tenant: a server that lasts, a server that is restarted, and functions.
type soaking struct {
	r         *run
	bucket    store.Store
	s3        *storetest.Server
	going     func() bool
	lasting   local
	restarted atomic.Pointer[local]
	// A writer's counter must end between its acknowledged increments and all that it sent.
	sent, acknowledged [lastingWriters + restartedWriters + functionWriters]atomic.Int64
}

// level is what a soak samples, in the order of its gauges.
type level [5]float64

var gauges = []struct {
	name string
	unit unit
}{{"Resident memory", megabytes}, {"Goroutines", number}, {"Head", kibibytes}, {"Live runs", megabytes}, {"Garbage", megabytes}}

func soak(r *run) {
	length, program := r.seconds(20*60), r.build("functions/cache")
	s := &soaking{r: r, bucket: newBucket()}
	r.create(s.bucket, mainTenant, sessions(r.size(soakKeys)))
	s.s3 = r.serveS3(express.wrap(s.bucket))
	o := onS3(s.s3)
	o.Args = []string{"--memory", "64MB"}
	// The scheduler's trace lists the goroutines of a program that has no profiling endpoint.
	o.Env = append(o.Env, fmt.Sprintf("GODEBUG=scheddetail=1,schedtrace=%d", max((length/soakSamples/2).Milliseconds(), 1)))
	s.lasting = r.startLocal(o)
	s.restart(0)
	s.going = r.during(length)

	var levels []level
	r.each(len(s.sent)+1, func(w int) {
		switch {
		case w < lastingWriters:
			s.writeToServer(w, func() server { return s.lasting.server })
		case w < lastingWriters+restartedWriters:
			s.writeToServer(w, func() server { return s.restarted.Load().server })
		case w < len(s.sent):
			s.writeToFunction(w, program)
		default:
			levels = s.observe(length)
		}
	})
	acknowledged, unsure := s.verify()

	// The first third is for caches to fill.
	for g, gauge := range gauges {
		var thirds [3]samples
		for i, l := range levels {
			thirds[3*i/len(levels)].add(l[g])
		}
		r.add(row{work: gauge.name + ": the most in the last third, beside the middle third", unit: gauge.unit, ours: thirds[2].max(), peer: thirds[1].max(),
			target: ratioAtMost(1.25), detail: "first third " + gauge.unit(thirds[0].max())})
	}
	r.add(row{work: "Acknowledged batches, none lost or applied twice", unit: number, ours: acknowledged, detail: number(unsure) + " more met an error or a killed server"})
	r.note("Sizes are read four times a second, and goroutines %d times in all.", soakSamples)
	r.note("Memory and goroutines are those of a cmd/local with `--memory 64MB` that ran throughout. Beside it, another was killed or stopped %d times,", soakSamples)
	r.note("and %d functions were replaced every %d events. The profile is `express`. %s", functionWriters, functionLife, simulated)
}

// mix returns a batch that keeps the data at one size, and ends with the writer's increment.
func (s *soaking) mix(w, turn int) [][]string {
	n := turn*len(s.sent) + w
	i := pick(n, s.r.size(soakKeys))
	return [][]string{
		{"GET", sessionKey(pick(n+1<<32, s.r.size(soakKeys)))}, {"SET", sessionKey(i), sessionValue(n)},
		{"SET", "brief:" + strconv.Itoa(n), member(n), "EX", "5"},
		{"ZINCRBY", "board", "1", member(i % 2000)}, {"ZRANGE", "board", "0", "9", "REV"}, {"HSET", "profiles", member(i % 2000), member(n)},
		{"LPUSH", "recent", member(n)}, {"LTRIM", "recent", "0", "999"}, {"XADD", "events", "MAXLEN", "1000", "*", "user", member(n)},
		{"EVAL", limiter, "2", "rate:" + strconv.Itoa(i%100), "rate:none", "1000000000", "0", "1000", "1"},
		{"INCR", "counter:" + strconv.Itoa(w)},
	}
}

// writeToServer dials again after any error, which only a server that is restarted may cause.
func (s *soaking) writeToServer(w int, current func() server) {
	var c *client
	for turn := 0; s.going(); turn++ {
		var err error
		if c == nil {
			if c, err = dial(s.r.ctx, current()); err != nil {
				s.r.sleep(20 * time.Millisecond)
				continue
			}
		}
		batch := s.mix(w, turn)
		command, out := encoded(func(i int) []string { return batch[i] }), []byte(nil)
		for i := range batch {
			out = command(out, i)
		}
		s.sent[w].Add(1)
		_, err = c.Write(out)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = c.skip(false)
		}
		if err == nil {
			s.acknowledged[w].Add(1)
			continue
		}
		if w < lastingWriters {
			s.r.must(err)
		}
		c.Close()
		c = nil
	}
	if c != nil {
		c.Close()
	}
}

const functionLife = 200

func (s *soaking) writeToFunction(w int, program string) {
	for turn := 0; s.going(); {
		s.r.part(func(r *run) {
			e := r.launch(program, s.s3, mainTenant)
			for end := turn + functionLife; turn < end && s.going(); turn++ {
				s.sent[w].Add(1)
				_, _, err := e.try(s.mix(w, turn)...)
				r.must(err)
				s.acknowledged[w].Add(1)
			}
		})
	}
}

// restart ends the last server, by kill -9 and by SIGTERM in turn.
func (s *soaking) restart(n int) {
	if last := s.restarted.Load(); last != nil && n%2 == 0 {
		last.Kill()
	} else if last != nil {
		s.r.must(last.Stop())
	}
	next := s.r.startLocal(onS3(s.s3))
	s.restarted.Store(&next)
}

// observe prints a table of levels over time.
func (s *soaking) observe(length time.Duration) (levels []level) {
	r, began := s.r, time.Now()
	fmt.Fprint(r.out, "| Time | Batches |")
	for _, g := range gauges {
		fmt.Fprintf(r.out, " %s |", g.name)
	}
	fmt.Fprintf(r.out, "\n|%s\n", strings.Repeat("--:|", 2+len(gauges)))
	t := r.open(s.bucket, mainTenant)
	for n := range soakSamples {
		l := s.peaks(t, began.Add(length*time.Duration(2*n+1)/(2*soakSamples)))
		levels = append(levels, l)
		var batches int64
		for w := range s.acknowledged {
			batches += s.acknowledged[w].Load()
		}
		fmt.Fprintf(r.out, "| %v | %s |", time.Since(began).Round(time.Second), count(int(batches)))
		for g, gauge := range gauges {
			fmt.Fprintf(r.out, " %s |", gauge.unit(l[g]))
		}
		fmt.Fprintln(r.out)
		s.restart(n)
	}
	fmt.Fprintln(r.out)
	return levels
}

// peaks returns the most of each gauge from now until a time. What is stored rises
// and falls with every merge and collection, so one look would show mostly chance.
func (s *soaking) peaks(t direct, until time.Time) (most level) {
	r, dir := s.r, "tenants/"+mainTenant+"/"
	for first := true; first || time.Now().Before(until); first = false {
		r.sleep(min(time.Until(until), 250*time.Millisecond))
		head := t.head()
		object, err := s.bucket.Load(r.ctx, dir+"head", "")
		r.must(err)
		runs := float64(head.StoredBytes() - int64(head.Tail.Length))
		for g, now := range (level{r.memory(s.lasting.pid, residentNow), 0, float64(len(object.Body)), runs, r.storedBytes(s.bucket, dir+"data/") - runs}) {
			most[g] = max(most[g], now)
		}
	}
	most[1] = goroutines(s.lasting.Output())
	return most
}

// liveGoroutine matches a line of the scheduler's trace, unless its status is 6: dead.
var liveGoroutine = regexp.MustCompile(`(?m)^ +G\d+: status=[^6]`)

// goroutines counts those in the last trace that is surely complete.
func goroutines(output string) float64 {
	traces := strings.Split(output, "SCHED ")
	return float64(len(liveGoroutine.FindAllString(traces[max(len(traces)-2, 0)], -1)))
}

func (s *soaking) verify() (acknowledged, unsure float64) {
	s.restarted.Load().Kill()
	s.lasting.Kill()
	t := s.r.open(s.bucket, mainTenant)
	for w := range s.sent {
		got, least, most := t.do("INCRBY", "counter:"+strconv.Itoa(w), "0").Int, s.acknowledged[w].Load(), s.sent[w].Load()
		if got < least || got > most || least == 0 {
			s.r.Fatalf("writer %d's counter is %d, after %d increments of which %d were acknowledged", w, got, most, least)
		}
		acknowledged, unsure = acknowledged+float64(least), unsure+float64(most-least)
	}
	report, err := t.Check(s.r.ctx)
	s.r.must(err)
	s.r.expect("damaged objects", report.Damaged, "[]")
	return acknowledged, unsure
}
