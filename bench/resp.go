//go:build linux

package main

import (
	"fmt"
	"strconv"
	"time"

	"cistern/internal/testenv"
)

func resp(r *run) {
	keys := r.size(100_000)
	pair := r.startPair()
	for _, s := range pair { // so that every GET is a hit, and every run finds the data at its full size
		r.fill(s, dataSet{keys, func(i int) []string { return []string{"SET", fmt.Sprintf("key:%012d", i), noise(0, 100)} }})
		r.fill(s, collection(keys, "ZADD", "myzset", func(i int) []string { return []string{"0", fmt.Sprintf("element:%012d", i)} }))
	}
	for _, test := range []struct {
		name string
		goal float64
	}{{"SET", 2}, {"ZADD", 2}, {"GET", 1.5}} {
		for _, shape := range []struct {
			name           string
			clients, depth int
		}{{"1 client", 1, 1}, {"50 clients", 50, 1}, {"50 clients, pipelines of 16", 50, 16}} {
			least := shape.clients * shape.depth
			benchmark := func(s server, requests int) effort {
				return r.redisBenchmark(s, requests, "-t", test.name, "-d", "100", "-r", strconv.Itoa(keys),
					"-c", strconv.Itoa(shape.clients), "-P", strconv.Itoa(shape.depth))
			}
			// redis-benchmark takes a number of requests and not a time, so a first run finds the pace.
			var requests [2]int
			for side, s := range pair {
				pace := benchmark(s, max(r.trials(100*shape.clients*shape.depth+400), least)).rate()
				requests[side] = max(int(pace*r.seconds(0.6).Seconds()), least)
			}
			efforts := inTurn(2, 4, func(side int) effort { return benchmark(pair[side], requests[side]) })
			t := ratioAtLeast(1)
			if shape.depth > 1 {
				t = t.withGoal(ratioAtLeast(test.goal))
			}
			r.add(rates(test.name+", "+shape.name, efforts[0], efforts[1], t))
		}
	}
	for _, s := range pair {
		r.expect("DBSIZE", r.ask(s, "DBSIZE").Int, keys+1)
		r.expect("ZCARD", r.ask(s, "ZCARD", "myzset").Int, keys)
	}
	r.note("%s", durable)
	r.note("The load is redis-benchmark's, over %s keys or members; it writes one 100-byte value again and again.", count(keys))
}

// redisBenchmark relies on the tool's failing at an error reply.
func (r *run) redisBenchmark(s server, requests int, args ...string) effort {
	args = append(append(r.redisTool(s), "--csv", "-n", strconv.Itoa(requests)), args...)
	var out string
	e := r.watch([]int{s.pid}, func() float64 {
		out = r.output(r.command(testenv.Tool(r, "redis-benchmark"), args...))
		return float64(requests)
	})
	// Its own clock leaves out its start, but counts whole milliseconds.
	if e.took > 100*time.Millisecond {
		e.took = time.Duration(e.operations / r.scan(out, `(?m)^"[A-Z]+","([\d.]+)"`) * float64(time.Second))
	}
	return e
}
