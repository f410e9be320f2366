//go:build linux

package main

import (
	"fmt"
	"strconv"
	"time"

	"cistern/internal/localtest"
	"cistern/snapshot/store/dirstore"
)

// slowScript keeps a core busy for some tenths of a second.
const slowScript = `local x = 0 for i = 1, 3000000 do x = x + i % 7 end return x`

func fleetTenant(i int) string { return "tenant-" + strconv.Itoa(i) }

func (l local) siteOf(tenant string) site {
	return site{l.URL + "/t/" + tenant, localtest.Writer(tenant), []int{l.pid}}
}

func fleet(r *run) {
	const active, keysEach, workers = 100, 1000, 16
	tenants, dir := r.size(10_000), r.TempDir()
	root, err := dirstore.Open(dir)
	r.must(err)
	r.each(workers, func(worker int) {
		for i := worker; i < tenants; i += workers {
			keys := 1
			if i < active {
				keys = r.size(keysEach)
			}
			r.part(func(r *run) { r.create(root, fleetTenant(i), sessions(keys)) })
		}
	})
	cistern := r.startLocal(localtest.Options{Store: dir})
	get := func(tenant, key int) {
		body := r.fetch(cistern.siteOf(fleetTenant(tenant)), "/pipeline", r.encode([][]string{{"GET", sessionKey(key)}}))
		r.expect("GET", r.results(body, 1)[0], sessionValue(key))
	}
	r.each(workers, func(worker int) {
		for i := worker; i < tenants; i += workers {
			get(i, 0)
		}
	})
	var shares samples
	began, going := time.Now(), r.during(r.seconds(8))
	r.each(active, func(i int) {
		turn := 0
		for ; going(); turn++ {
			key := pick(turn, r.size(keysEach))
			r.results(r.fetch(cistern.siteOf(fleetTenant(i)), "/pipeline", r.encode([][]string{setSession(key)})), 1)
			get(i, key)
		}
		shares.add(float64(2 * turn))
	})
	r.add(row{work: fmt.Sprintf("Peak memory: %s tenants each read once, then %d busy", count(tenants), active), unit: megabytes,
		ours: r.memory(cistern.pid, residentPeak), target: atMost(512e6), detail: "requests: " + perSecond(shares.mean()*active/time.Since(began).Seconds())})
	neighbours(r, cistern.siteOf(fleetTenant(0)), cistern.siteOf(fleetTenant(1)))
	r.note("Cistern is cmd/local on a directory. The neighbour sends a GET or a SET over HTTP every 2 ms, and its peer is itself on a quiet server.")
}

func neighbours(r *run, neighbour, noisy site) {
	length := max(r.seconds(3), time.Second) // wrk runs for no less
	flood := make([][]string, pipelineLength)
	for i := range flood {
		flood[i] = setSession(i)
	}
	noises := []struct {
		name string
		make func()
	}{
		{"quiet", func() { r.sleep(length) }},
		{"a flood of single writes", func() { r.wrk(noisy, "/INCR/flood", "", length) }},
		{"a flood of pipelines", func() { r.wrk(noisy, "/pipeline", r.encode(flood), length) }},
		{"a slow script", func() {
			for going := r.during(length); going(); {
				r.results(r.fetch(noisy, "/pipeline", r.encode([][]string{{"EVAL", slowScript, "0"}})), 1)
			}
		}},
	}
	times := make([]samples, len(noises))
	inTurn(len(noises), 1, func(side int) effort {
		going := r.during(length)
		r.each(2, func(role int) {
			if role == 0 {
				noises[side].make()
				return
			}
			for turn := 0; going(); turn++ {
				began := time.Now()
				r.fetch(neighbour, [...]string{"/SET/key/value", "/GET/key"}[turn%2], "")
				times[side].add(ms(time.Since(began)))
				r.sleep(2 * time.Millisecond)
			}
		})
		return effort{}
	})
	for side := 1; side < len(noises); side++ {
		r.add(row{work: "A neighbour's p99 under " + noises[side].name, unit: millis, ours: times[side].p99(), peer: times[0].p99(),
			target: ratioAtMost(3), detail: times[side].spread()})
	}
}
