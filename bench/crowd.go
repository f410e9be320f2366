//go:build linux

package main

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

const crowdP99 = 700 // milliseconds

func crowd(r *run) {
	program := r.build("functions/cache")
	for _, p := range profiles {
		for _, n := range []int{1, 4, 16, 64, 256} {
			if n > 64 && r.scale < 1 {
				continue
			}
			r.part(func(r *run) {
				c := newCounter(r, program, p, n)
				c.sustain()
				if p == standard && n == 64 {
					c.readBeside()
					c.alone("1 environment, just after 64 have left")
					c.bursts()
				}
				if p == standard && n == 4 {
					c.occasionally("3 occasional writers behind one that never pauses", 1, 800)
				}
				if p == standard && n == 16 {
					c.occasionally("16 occasional writers", 0, 3200)
				}
				c.verify()
			})
		}
	}
	r.part(residentCrowd)
	r.note("Each environment is a process of the function that is warm, sends INCR back to back unless the row says otherwise, and is stopped between events.")
	r.note("An occasional writer pauses at random before each write: for up to 0.8 s among 3, and 3.2 s among 16.")
	r.note("Every count was given out once, and the counter ended at the number acknowledged. %s", simulated)
}

// counter is environments that increment one key.
type counter struct {
	r       *run
	program string
	profile profile
	bucket  store.Store
	s3      *storetest.Server
	writers []*environment

	mu     sync.Mutex
	given  map[string]bool
	errors []error
}

func newCounter(r *run, program string, p profile, n int) *counter {
	c := &counter{r: r, program: program, profile: p, bucket: newBucket(), given: map[string]bool{}}
	r.create(c.bucket, mainTenant, sessions(r.size(10_000)))
	c.s3 = r.serveS3(p.wrap(c.bucket))
	for range n {
		c.writers = append(c.writers, r.launch(program, c.s3, mainTenant))
	}
	r.each(n, func(i int) { c.writers[i].do("GET", "counter") })
	return c
}

// increment adds its time to times, and reports whether it was acknowledged.
func (c *counter) increment(e *environment, times *samples) bool {
	results, took, err := e.try([]string{"INCR", "counter"})
	times.add(ms(took.reply))
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.errors = append(c.errors, err)
		return false
	}
	if c.given[results[0]] {
		c.r.Fatalf("two increments were answered %s", results[0])
	}
	c.given[results[0]] = true
	return true
}

// verify allows for the increments that were answered with an error, which the table shows.
func (c *counter) verify() {
	n, err := strconv.Atoi(c.r.open(c.bucket, mainTenant).do("GET", "counter").Str)
	c.r.must(err)
	if n < len(c.given) || n > len(c.given)+len(c.errors) {
		c.r.Fatalf("the counter is %d after %d increments and %d errors", n, len(c.given), len(c.errors))
	}
	if len(c.errors) > 0 {
		c.r.note("%d environments on `%s` met %d errors, the first of them: %v.", len(c.writers), c.profile.name, len(c.errors), c.errors[0])
	}
}

func (c *counter) sustain() {
	r, n := c.r, len(c.writers)
	var times, shares samples
	// The first moments are a burst from idle, which has rows of its own.
	leadIn, length := r.seconds(1.5), r.seconds(map[profile]float64{standard: 6, express: 3}[c.profile])
	gathering, going := r.during(leadIn), r.during(leadIn+length)
	var window effort
	var counts storetest.Counts
	r.each(n+1, func(i int) {
		if i == n {
			window, counts = c.count(leadIn, length)
			return
		}
		for gathering() {
			c.increment(c.writers[i], new(samples))
		}
		done := 0
		for first := true; first || going(); first = false {
			if c.increment(c.writers[i], &times) {
				done++
			}
		}
		shares.add(float64(done))
	})
	writes := window.operations

	var rate, p99, errors, price target
	if c.profile == standard && n == 64 {
		rate, errors, price = atLeast(200), atMost(0), atMost(12)
	}
	if c.profile == standard && n > 1 && n <= 64 {
		p99 = atMost(crowdP99)
	}
	work := fmt.Sprintf("%d on `%s`: ", n, c.profile.name)
	r.add(row{work: work + "writes", unit: perSecond, ours: window.rate(), target: rate,
		detail: fmt.Sprintf("%s to %s by each environment; CPU each: %s", number(shares.min()), number(shares.max()), micros(window.cpuEach()))})
	r.add(row{work: work + "p99", unit: millis, ours: times.p99(), target: p99, detail: times.spread()})
	r.add(c.price(work, counts, writes, price))
	if errors.text != nil || len(c.errors) > 0 {
		r.add(row{work: work + "errors", unit: number, ours: float64(len(c.errors)), target: errors})
	}
	if n == 1 && c.profile == standard {
		c.alone("1 environment")
	}
}

// count returns the writes and the requests in a window of time.
func (c *counter) count(after, length time.Duration) (effort, storetest.Counts) {
	var pids []int
	for _, e := range c.writers {
		pids = append(pids, e.cmd.Process.Pid)
	}
	c.r.sleep(after)
	var counts storetest.Counts
	window := c.r.watch(pids, func() float64 {
		before := c.acknowledged()
		c.s3.Reset()
		c.r.sleep(length)
		counts = c.s3.Counts()
		return float64(c.acknowledged() - before)
	})
	return window, counts
}

func (c *counter) acknowledged() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.given)
}

// alone has one environment write, and counts its PUTs.
func (c *counter) alone(work string) {
	var times, puts samples
	for range max(c.r.trials(30), 5) {
		c.s3.Reset()
		c.increment(c.writers[0], &times)
		puts.add(float64(c.s3.Counts().Puts))
	}
	c.r.add(row{work: work + ": PUTs a batch", unit: number, ours: puts.mean(), target: atMost(1),
		detail: fmt.Sprintf("most %s; %s", number(puts.max()), times.spread())})
}

// occasionally has all environments but the hogs pause, for up to some milliseconds, before each write.
func (c *counter) occasionally(work string, hogs, longestPause int) {
	var hog, others samples
	going := c.r.during(c.r.seconds(30))
	c.s3.Reset()
	c.r.each(len(c.writers), func(i int) {
		for turn := 0; going(); turn++ {
			if i < hogs {
				c.increment(c.writers[i], &hog)
				continue
			}
			c.r.sleep(c.r.seconds(float64(pick(turn<<8|i, longestPause)) / 1000))
			c.increment(c.writers[i], &others)
		}
	})
	c.r.add(row{work: work + ": p99", unit: millis, ours: others.p99(), target: atMost(crowdP99), detail: others.spread()})
	c.r.add(c.price(work+": ", c.s3.Counts(), float64(hog.len()+others.len()), target{}))
}

func (c *counter) price(work string, counts storetest.Counts, writes float64, t target) row {
	return row{work: work + "S3's price for a million", unit: dollars, ours: c.profile.resources(counts).Bill().Total / writes * million, target: t,
		detail: fmt.Sprintf("%.2f PUTs, %.2f GETs and %.2f LISTs a write", float64(counts.Puts)/writes, float64(counts.Gets)/writes, float64(counts.Lists)/writes)}
}

func (c *counter) readBeside() {
	r, t := c.r, &trace{}
	reader := r.launch(c.program, r.serveS3(t.wrap(c.profile.wrap(c.bucket))), mainTenant)
	reader.do("GET", "counter")
	t.take()
	var writes, reads, trips samples
	going := r.during(r.seconds(3))
	r.each(len(c.writers)+1, func(i int) {
		for going() {
			if i < len(c.writers) {
				c.increment(c.writers[i], &writes)
				continue
			}
			acknowledged := c.acknowledged()
			got, took := reader.do("GET", "counter")
			if n, _ := strconv.Atoi(got); n < acknowledged {
				r.Fatalf("a reader saw %s after %d increments", got, acknowledged)
			}
			reads.add(ms(took.reply))
			if n, readBlocks := t.take(); !readBlocks {
				trips.add(float64(n))
			}
		}
	})
	// Not the worst, since a hedge that crosses its original's reply looks like a second trip.
	r.add(row{work: "A reader beside 64: p95 of round trips, without new blocks", unit: number, ours: trips.quantile(0.95), target: atMost(1),
		detail: fmt.Sprintf("most %s; %d needed blocks; %s", number(trips.max()), reads.len()-trips.len(), reads.spread())})
}

// bursts has every environment write once, at one moment: first those that are warm, and then new ones.
func (c *counter) bursts() {
	for _, kind := range []string{"warm", "cold"} {
		var times samples
		failed := len(c.errors)
		for range c.r.trials(2) {
			if kind == "cold" {
				for i, e := range c.writers {
					e.kill()
					c.writers[i] = c.r.launch(c.program, c.s3, mainTenant)
				}
			}
			// Lone writes and a pause leave no sign of the last crowd in the head.
			for range c.r.trials(10) {
				c.r.open(c.bucket, mainTenant).do("INCR", "lone")
			}
			c.r.sleep(c.r.seconds(1))
			c.r.each(len(c.writers), func(i int) { c.increment(c.writers[i], &times) })
		}
		c.r.expect("errors in a burst", len(c.errors)-failed, 0)
		c.r.add(row{work: "A burst of 64 " + kind + " environments from idle: the last answer", unit: millis, ours: times.max(), target: atMost(1000), detail: times.spread()})
	}
}
