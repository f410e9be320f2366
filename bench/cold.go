//go:build linux

package main

import (
	"fmt"
	"strconv"
	"time"

	"cistern/snapshot/store"
)

// question returns a trial's command, and its right answer.
type question func(trial int) (args []string, want any)

func cold(r *run) {
	program := r.build("functions/cache")
	for _, n := range []int{r.size(10_000), r.size(million), r.size(10 * million)} {
		r.part(func(r *run) {
			bucket := newBucket()
			r.create(bucket, mainTenant, sessions(n))
			c := coldTenant{r, program, bucket}
			c.ask(fmt.Sprintf("GET, %s keys", count(n)), atMost(3), atMost(2e6), atMost(160), func(trial int) ([]string, any) {
				i := pick(trial, n)
				return []string{"GET", sessionKey(i)}, sessionValue(i)
			})
			c.ask(fmt.Sprintf("MGET of 100, %s keys", count(n)), atMost(3), target{}, target{}, func(trial int) ([]string, any) {
				args, want := []string{"MGET"}, []string{}
				for k := range 100 {
					i := pick(100*trial+k, n)
					args, want = append(args, sessionKey(i)), append(want, sessionValue(i))
				}
				return args, want
			})
		})
	}
	coldCollections(r, program)
	r.note("Each trial is the first event of a new process, on the `standard` profile. %s", simulated)
	r.note("Round trips and bytes are the worst of the trials, and times the median. Tenants are as batched writes left them.")
}

func coldCollections(r *run, program string) {
	n, bucket := r.size(million), newBucket()
	r.create(bucket, mainTenant, sortedSet(n), hash(n), list(n), set(n), bitmap(n))
	var topTen []string
	for i := range 10 {
		topTen = append(topTen, member(n-1-i))
	}
	ask := func(name string, q question) {
		coldTenant{r, program, bucket}.ask(fmt.Sprintf("%s, %s elements", name, count(n)), atMost(5), atMost(2e6), target{}, q)
	}
	lookUp := func(command, key string) question {
		return func(trial int) ([]string, any) { return []string{command, key, member(pick(trial, n))}, pick(trial, n) }
	}
	ask("ZSCORE", lookUp("ZSCORE", "zset"))
	ask("Top ten", func(int) ([]string, any) { return []string{"ZRANGE", "zset", "0", "9", "REV"}, topTen })
	ask("ZRANK", lookUp("ZRANK", "zset"))
	ask("HGET", lookUp("HGET", "hash"))
	ask("SISMEMBER", func(trial int) ([]string, any) { return []string{"SISMEMBER", "set", member(pick(trial, n))}, 1 })
	ask("GETBIT", func(trial int) ([]string, any) {
		return []string{"GETBIT", "bitmap", strconv.Itoa(bit(pick(trial, n)))}, 1
	})
	ask("LPOP", func(trial int) ([]string, any) { return []string{"LPOP", "list"}, member(trial) })
}

type coldTenant struct {
	r       *run
	program string
	bucket  store.Store
}

// ask counts round trips on a store whose latency is even, and then takes times on one like S3.
func (c coldTenant) ask(work string, maxTrips, maxBytes, maxTime target, q question) {
	var trips, moved, requests, times samples
	trial := 0
	once := func(s store.Store, record func(took timing, bytes int64, requests int)) {
		c.r.part(func(r *run) {
			s3 := r.serveS3(s)
			args, want := q(trial)
			got, took := r.launch(c.program, s3, mainTenant).do(args...)
			r.expect(work, got, want)
			counts := s3.Counts()
			record(took, counts.BytesRead+counts.BytesWritten, counts.Requests())
		})
		trial++
	}
	for range c.r.trials(3) {
		t := &trace{latency: 200 * time.Millisecond}
		once(t.wrap(c.bucket), func(timing, int64, int) {
			n, _ := t.take()
			trips.add(float64(n))
		})
	}
	for range c.r.trials(11) {
		once(standard.wrap(c.bucket), func(took timing, bytes int64, n int) {
			times.add(ms(took.reply))
			moved.add(float64(bytes))
			requests.add(float64(n))
		})
	}
	c.r.add(row{work: work + ": round trips", unit: number, ours: trips.max(), target: maxTrips, detail: number(requests.median()) + " requests"})
	c.r.add(row{work: work + ": bytes", unit: megabytes, ours: moved.max(), target: maxBytes, detail: "median " + megabytes(moved.median())})
	c.r.add(row{work: work + ": time", unit: millis, ours: times.median(), target: maxTime, detail: "worst " + millis(times.max())})
}
