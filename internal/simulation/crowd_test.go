package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/storetest"
)

// These run on a sound store with S3 Standard's delays. They are seeded and in virtual time,
// in which computing is free, so they measure the protocol alone. The benchmarks use real processes.

type crowd struct {
	*testing.T
	store   *storetest.Recorder
	network *network
	opened  uint64

	mu        sync.Mutex
	latencies []time.Duration
}

func inCrowd(t *testing.T, seed uint64, f func(*crowd)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{T: t, store: storetest.Record(store.Remote(store.NewMemory()))}
		c.network = &network{seed: seed, store: c.store, start: time.Now()}
		if err := c.process().Create(t.Context(), snapshot.Settings{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		c.store.Reset()
		f(c)
	})
}

func (c *crowd) process() *tenant.Tenant { return c.open(snapshot.Tuning{}) }

func (c *crowd) open(tuning snapshot.Tuning) *tenant.Tenant {
	c.opened++
	link := &link{network: c.network, process: fmt.Sprint(c.opened)}
	t, err := tenant.Open(link, "crowd", tenant.Options{Seed: c.network.seed<<32 | c.opened, Tuning: tuning})
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(t.Close)
	return t
}

func (c *crowd) do(t *tenant.Tenant, command ...string) *tenant.Batch {
	b, start := &tenant.Batch{Auth: tenant.Trusted}, time.Now()
	b.Commands = [][]string{command}
	if err := t.Do(context.Background(), b); err != nil {
		c.Error(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latencies = append(c.latencies, time.Since(start))
	return b
}

// increment has each process increment one key in a closed loop, at least once.
func (c *crowd) increment(processes []*tenant.Tenant, d time.Duration) {
	var wg sync.WaitGroup
	end := time.Now().Add(d)
	for _, t := range processes {
		wg.Go(func() {
			for c.do(t, "INCR", "n"); time.Now().Before(end); c.do(t, "INCR", "n") {
				time.Sleep(time.Millisecond)
			}
		})
	}
	wg.Wait()
}

func (c *crowd) processes(n int) []*tenant.Tenant {
	all := make([]*tenant.Tenant, n)
	for i := range all {
		all[i] = c.process()
	}
	return all
}

func (c *crowd) quantile(q float64) time.Duration {
	slices.Sort(c.latencies)
	return c.latencies[int(q*float64(len(c.latencies)-1))].Round(time.Millisecond)
}

func TestACrowdCombines(t *testing.T) {
	for _, row := range []struct {
		writers   int
		perSecond float64
	}{{2, 14}, {4, 16}, {16, 60}, {64, 200}, {256, 600}} {
		t.Run(fmt.Sprint(row.writers), func(t *testing.T) {
			inCrowd(t, 1, func(c *crowd) {
				seconds := min(60, 1280/row.writers)
				c.increment(c.processes(row.writers), time.Duration(seconds)*time.Second)
				writes, n := float64(len(c.latencies)), c.store.Counts()
				cost := (5*float64(n.Puts+n.Lists) + 0.4*float64(n.Gets)) / writes
				c.Logf("%.0f writes a second, p50 %v, p99 %v, max %v, $%.2f a million", writes/float64(seconds), c.quantile(0.5), c.quantile(0.99), c.quantile(1), cost)
				if writes/float64(seconds) < row.perSecond || row.writers <= 64 && c.quantile(0.99) > 700*time.Millisecond || row.writers == 64 && cost > 12 {
					c.Error("that misses a target")
				}
				if got := c.do(c.process(), "GET", "n").Replies[0].Str; got != fmt.Sprint(writes) {
					c.Errorf("the counter is %s after %v writes", got, writes)
				}
			})
		})
	}
}

func TestABurstIsAnsweredWithinASecond(t *testing.T) {
	for _, warm := range []bool{false, true} {
		var slowest []time.Duration
		for seed := range uint64(20) {
			inCrowd(t, seed, func(c *crowd) {
				processes := c.processes(64)
				if warm {
					c.increment(processes, 0)
					time.Sleep(time.Minute)
					c.latencies = nil
				}
				c.increment(processes, 0)
				slowest = append(slowest, c.quantile(1))
			})
		}
		slices.Sort(slowest)
		if t.Log("warm:", warm, slowest); slowest[len(slowest)-1] > time.Second {
			t.Error("a burst took longer")
		}
	}
}

// If every writer of a burst combined, each would read every other's entry.
func TestABurstMakesFewRequestsWhateverCameBefore(t *testing.T) {
	const writers = 128
	for _, lone := range []int{0, 1, 2} {
		for _, pause := range []time.Duration{0, 300 * time.Millisecond, time.Minute} {
			inCrowd(t, 1, func(c *crowd) {
				processes, last := c.processes(writers), c.processes(1)
				c.increment(processes, 0)
				for range lone {
					c.increment(last, 0)
				}
				time.Sleep(pause)
				c.store.Reset()
				c.increment(processes, 0)
				n := c.store.Counts()
				if c.Logf("%d lone writes and %v later: %+v", lone, pause, n); n.Gets > 16*writers || n.Lists > 2*writers {
					c.Error("those are too many")
				}
			})
		}
	}
}

func TestNobodyStarvesBehindABusyWriter(t *testing.T) {
	inCrowd(t, 1, func(c *crowd) {
		busy, hog, guest := &crowd{T: c.T}, c.processes(1), c.process()
		var wg sync.WaitGroup
		wg.Go(func() { busy.increment(hog, 200*time.Second) })
		for range 100 {
			time.Sleep(1500 * time.Millisecond)
			c.do(guest, "INCR", "n")
		}
		wg.Wait()
		if c.Log("p50", c.quantile(0.5), "p90", c.quantile(0.9), "max", c.quantile(1)); c.quantile(0.9) > 700*time.Millisecond || c.quantile(1) > 1500*time.Millisecond {
			c.Error("the guest waited too long")
		}
	})
}

// Such writers look in no inbox, and their commits keep it from seeming abandoned.
func TestNobodyStarvesAmongOccasionalWriters(t *testing.T) {
	inCrowd(t, 1, func(c *crowd) {
		var wg sync.WaitGroup
		for i, p := range c.processes(4) {
			wg.Go(func() {
				r := rand.New(rand.NewPCG(1, uint64(i)))
				for range 500 {
					time.Sleep(time.Duration(r.Int64N(int64(800 * time.Millisecond))))
					c.do(p, "INCR", "n")
				}
			})
		}
		wg.Wait()
		if c.Log("p50", c.quantile(0.5), "p99", c.quantile(0.99), "max", c.quantile(1)); c.quantile(0.99) > 700*time.Millisecond {
			c.Error("they waited too long")
		}
	})
}

func TestALoneWriterNeedsOnePutAfterACrowd(t *testing.T) {
	inCrowd(t, 1, func(c *crowd) {
		processes := c.processes(16)
		c.increment(processes, 3*time.Second)
		c.store.Reset()
		for range 20 {
			c.do(processes[7], "INCR", "n")
		}
		// Only its first batch can have gone through the inbox.
		if n := c.store.Counts(); n.Puts > 21 || n.Lists > 4 {
			c.Errorf("20 batches made %+v", n)
		}
	})
}

func TestReadersBesideACrowdTakeOneRequest(t *testing.T) {
	inCrowd(t, 1, func(c *crowd) {
		var wg sync.WaitGroup
		writers, reader := c.processes(16), c.open(snapshot.Tuning{NoHedging: true})
		wg.Go(func() { c.increment(writers, 3*time.Second) })
		for range 100 {
			if r := c.do(reader, "GET", "n").Requests; r.Gets != 1 || r.Puts+r.Lists != 0 {
				c.Fatalf("a read made %+v", r)
			}
		}
		wg.Wait()
	})
}
