//go:build linux

package main

import (
	"fmt"

	"cistern/internal/localtest"
	"cistern/snapshot/store/dirstore"
)

func memory(r *run) {
	r.part(sessionMemory)
	r.part(largeTenantMemory)
	r.note("Memory is the process's peak resident size. %s", durable)
}

func sessionMemory(r *run) {
	n, dir := r.size(million), r.TempDir()
	// Each key is read in turn, and then four times as many at random, so that any cache has filled. It stops early if the server is slow.
	key := func(i int) int {
		if i < n {
			return i
		}
		return pick(i, n)
	}
	readAll := func(s server) effort {
		return r.drive(s, traffic{connections: 8, depth: 64, end: 5 * n, length: r.seconds(12),
			want:    func(i int) string { return sessionValue(key(i)) },
			command: encoded(func(i int) []string { return []string{"GET", sessionKey(key(i))} })})
	}
	redis := r.startDurableRedis()
	r.fill(redis, sessions(n))
	redisReads := readAll(redis)
	peer := r.memory(redis.pid, residentPeak)

	for i, c := range []struct {
		work string
		args []string
	}{
		{"written and then read, default budget", nil},
		{"read after a restart, default budget", nil},
		{"read after a restart, `--memory 32MB`", []string{"--memory", "32MB"}},
	} {
		cistern := r.startLocal(localtest.Options{Store: dir, Args: c.args})
		if i == 0 {
			r.fill(cistern.server, sessions(n))
		}
		reads := readAll(cistern.server)
		r.add(row{work: count(n) + " sessions " + c.work, unit: megabytes, ours: r.memory(cistern.pid, residentPeak), peer: peer,
			target: ratioAtMost(1).withGoal(ratioAtMost(0.5)),
			detail: fmt.Sprintf("%s at the end; %s reads at %s beside %s", megabytes(r.memory(cistern.pid, residentNow)),
				number(reads.operations), perSecond(reads.rate()), perSecond(redisReads.rate()))})
		r.must(cistern.Stop())
	}
}

func largeTenantMemory(r *run) {
	const valueBytes = 1000
	n, dir := r.size(million), r.TempDir()
	write := func(i int) []string { return []string{"SET", sessionKey(i), noise(i, valueBytes)} }
	root, err := dirstore.Open(dir)
	r.must(err)
	r.create(root, mainTenant, dataSet{n, write})

	s := r.startLocal(localtest.Options{Store: dir, Args: []string{"--memory", "128MB"}}).server
	e := r.drive(s, traffic{connections: 16, depth: 16, length: r.seconds(15),
		command: encoded(func(i int) []string {
			if i%2 == 0 {
				return write(pick(i, n))
			}
			return []string{"GET", sessionKey(pick(i, n))}
		}),
		want: func(i int) string {
			if i%2 == 0 {
				return "OK"
			}
			return noise(pick(i, n), valueBytes)
		}})
	r.add(row{work: fmt.Sprintf("%s that does not compress, read and written all over, `--memory 128MB`", megabytes(float64(n*valueBytes))),
		unit: megabytes, ours: r.memory(s.pid, residentPeak), target: atMost(256e6), detail: fmt.Sprintf("%s commands at %s", number(e.operations), perSecond(e.rate()))})
	r.expect("DBSIZE", r.ask(s, "DBSIZE").Int, n)
}
