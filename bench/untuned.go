//go:build linux

package main

import (
	"fmt"
	"math"
	"strconv"
)

// input is a kind of data, at any size n.
type input struct {
	name string
	// large is the size that is ten times the small one, which must itself be enough to flush and merge.
	large, depth int
	// phases returns the traffic, in order, and how many keys it leaves.
	phases func(n int) (phases []traffic, keys int)
}

var inputs = []input{
	{"Incompressible values of 1 KB, written and read", 500_000, 16, func(n int) ([]traffic, int) { return writeThenRead(n, sessionKey, noiseOf(1000)), n }},
	{"Incompressible values of 100 KB, written and read", 10_000, 1, func(n int) ([]traffic, int) { return writeThenRead(n, sessionKey, noiseOf(100_000)), n }},
	{"Keys with one hash tag, written and read", 2 * million, 16, func(n int) ([]traffic, int) {
		return writeThenRead(n, func(i int) string { return "{app}:" + sessionKey(i) }, sessionValue), n
	}},
	{"Skewed keys, written once and then overwritten and read", 2 * million, 16, skewed},
	{"Keys of which nine in ten expire, half of those at once", 2 * million, 16, mostlyExpiring},
	{"Tiny hashes, sets, lists and sorted sets, written and read", 2 * million, 16, tinyCollections},
	{"Items through a queue, ten a command", 10 * million, 16, queue},
}

func untuned(r *run) {
	for _, in := range inputs {
		var took, peak [2][2]float64 // by size, and by side
		sizes := [2]int{r.size(in.large) / 10, r.size(in.large)}
		for size, n := range sizes {
			var efforts [2]effort
			for side := range efforts {
				r.part(func(r *run) { efforts[side], peak[size][side] = in.measure(r, r.startSide(side), n) })
				took[size][side] = ms(efforts[side].took)
			}
			w := rates(fmt.Sprintf("%s: %s", in.name, count(n)), efforts[0], efforts[1], target{})
			w.detail += fmt.Sprintf("; peak %s beside %s", megabytes(peak[size][0]), megabytes(peak[size][1]))
			r.add(w)
		}
		r.add(row{work: "… growth in time", unit: number, ours: took[1][0] / took[0][0], peer: took[1][1] / took[0][1], target: atMost(10)})
		r.add(row{work: "… growth in memory", unit: number, ours: peak[1][0] / peak[0][0], peer: peak[1][1] / peak[0][1], target: atMost(10)})
	}
	r.note("%s Rates are of commands, from 16 connections with pipelines of 16, or of 1 for the largest values.", durable)
	r.note("Each server starts empty and runs alone, so that its merging or rewriting slows only itself. Growth is the larger size's figure over the smaller's.")
}

// measure returns the effort of all phases, and the server's peak memory.
func (in input) measure(r *run, s server, n int) (total effort, peak float64) {
	phases, keys := in.phases(n)
	for _, t := range phases {
		t.connections, t.depth = 16, in.depth
		total = total.plus(r.drive(s, t))
	}
	if keys >= 0 {
		r.expect(in.name+": DBSIZE", r.ask(s, "DBSIZE").Int, keys)
	}
	return total, r.memory(s.pid, residentPeak)
}

func noiseOf(length int) func(int) string { return func(i int) string { return noise(i, length) } }

// writeThenRead writes n strings, and reads as many at random.
func writeThenRead(n int, key, value func(int) string) []traffic {
	return []traffic{
		{end: n, command: encoded(func(i int) []string { return []string{"SET", key(i), value(i)} })},
		{end: n, command: encoded(func(i int) []string { return []string{"GET", key(pick(i, n))} }), want: func(i int) string { return value(pick(i, n)) }},
	}
}

// skewed follows Zipf's law: a key's share of the traffic is inverse to its rank.
func skewed(n int) ([]traffic, int) {
	return []traffic{
		{end: n, command: encoded(setSession)},
		{end: 2 * n, command: encoded(func(i int) []string {
			key := sessionKey(int(math.Pow(float64(n), float64(pick(i, million))/million)) - 1)
			if i%2 == 0 {
				return []string{"SET", key, sessionValue(i)}
			}
			return []string{"GET", key}
		})},
	}, n
}

// mostlyExpiring leaves a number of keys that depends on the time.
func mostlyExpiring(n int) ([]traffic, int) {
	return []traffic{
		{end: n, command: encoded(func(i int) []string {
			switch {
			case i%10 == 0:
				return setSession(i)
			case i%2 == 0:
				return append(setSession(i), "EX", strconv.Itoa(3600+pick(i, 3600)))
			}
			return append(setSession(i), "PX", strconv.Itoa(1+pick(i, 100)))
		})},
		{end: n, command: encoded(func(i int) []string { return []string{"GET", sessionKey(pick(i, n) &^ 1)} }),
			want: func(i int) string { return sessionValue(pick(i, n) &^ 1) }},
	}, -1
}

func tinyCollections(n int) ([]traffic, int) {
	return []traffic{
		{end: n, command: encoded(func(i int) []string {
			key, a, b := sessionKey(i), member(2*i), member(2*i+1)
			return [...][]string{{"HSET", key, "a", a, "b", b}, {"SADD", key, a, b}, {"RPUSH", key, a, b}, {"ZADD", key, "1", a, "2", b}}[i%4]
		})},
		{end: n, command: encoded(func(i int) []string {
			k := pick(i, n)
			key := sessionKey(k)
			return [...][]string{{"HGETALL", key}, {"SMEMBERS", key}, {"LRANGE", key, "0", "-1"}, {"ZRANGE", key, "0", "-1"}}[k%4]
		})},
	}, n
}

// queue keeps a backlog of a hundredth of its items, and ends empty.
func queue(n int) ([]traffic, int) {
	const each = 10
	pushes := max(n/each, 2)
	backlog := max(pushes/100, 1)
	push := func(i int) []string {
		args := []string{"RPUSH", "queue"}
		for k := range each {
			args = append(args, "job:"+strconv.FormatUint(scramble(i*each+k), 16))
		}
		return args
	}
	pop := func(int) []string { return []string{"LPOP", "queue", strconv.Itoa(each)} }
	return []traffic{
		{end: backlog, command: encoded(push)},
		{end: 2 * (pushes - backlog), command: encoded(alternate(push, pop))},
		{end: backlog, command: encoded(pop)},
	}, 0
}

// alternate has command 2i be first(i), and the next second(i). In pipelines of even depth, a pair stays together.
func alternate(first, second func(int) []string) func(int) []string {
	return func(i int) []string {
		if i%2 == 0 {
			return first(i / 2)
		}
		return second(i / 2)
	}
}
